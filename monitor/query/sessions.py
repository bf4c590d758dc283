"""A browser's session. Its cookie is signed, so only its end is stored, where every worker sees it."""

import hmac
from typing import NamedTuple

from monitor.query.view import View
from monitor.store import sessions


class Session(NamedTuple):
    id: str
    until: int

    def cookie(self, token: str) -> str:
        """Returns a cookie for any worker. It does not hold the token, and is void once that is."""
        signed = f"{self.until}.{self.id}"
        signature = hmac.new(token.strip().encode(), f"session {signed}".encode(), "sha256").hexdigest()
        return f"{signed}.{signature}"

    def end(self, view: View) -> None:
        sessions.end(view.db, self.id, self.until, view.now)

    def has_ended(self, view: View) -> bool:
        return sessions.has_ended(view.db, self.id)
