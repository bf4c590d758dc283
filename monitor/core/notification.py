"""What a channel is told about an incident."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

LOG = "log"  # The channel that is always there.


def new_key() -> str:
    """Returns a random key, because row ids repeat in another installation and in a restored database."""
    return uuid4().hex


@dataclass(frozen=True)
class Notification:
    channel: str
    incident: str  # It is the same from the first page to the resolve.
    alert: dict[str, Any]  # The JSON of the alert that speaks for the incident.
    # How often the incident has called for this channel's attention. An update repeats the last number.
    page: int = 1
    # The alerts that spoke for the incident before, in outline, for a receiver that must end each of them.
    earlier: list[dict[str, Any]] = field(default_factory=list)
    key: str = field(default_factory=new_key)  # It is the same on every try, so a receiver can drop a repeat.

    @property
    def firing(self) -> bool:
        return bool(self.alert["state"] != "resolved")

    @property
    def urgent(self) -> bool:
        return bool(self.alert["severity"] == "page")
