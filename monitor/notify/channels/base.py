"""What every channel offers, and how a send can fail."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from monitor.core.notification import Notification


@dataclass(frozen=True)
class Message:
    """A notification on its way through its channel."""

    notification: Notification
    held: Notification | None  # the last that the channel accepted of this incident
    at: float  # when it is sent

    @property
    def is_update(self) -> bool:
        """Whether it only changes the text of a page that the channel holds."""
        held, new = self.held, self.notification
        return bool(held and held.firing and new.firing and held.page == new.page)

    @property
    def body(self) -> dict[str, Any]:
        """What a program is sent."""
        return {**self.notification.alert, "update": self.is_update}


class NotSent(Exception):
    """Its text is stored and shown, so it never quotes an address, a key or what the receiver echoed."""

    def __init__(self, reason: str, *, refused: bool = False, retry_after: float = 0) -> None:
        """A receiver that `refused` is there, and would not take the message. Any other is unavailable."""
        super().__init__(reason)
        self.refused = refused
        self.retry_after = retry_after


class Channel(ABC):
    interval = 0.0  # the least seconds between messages, on average
    timeout = 15.0  # how many seconds a receiver may be silent
    burst = 1  # how many may go at once
    takes_updates = True  # It is sent changes of text, which should wake nobody.
    forgets = False  # The receiver must be reminded of what is still firing.
    resolves_since = 0.0  # It must also be reminded of the resolves that were sent from this time on.
    warning: str | None = None  # what went wrong with the last send, though it arrived

    @abstractmethod
    def send(self, message: Message) -> None:
        """Returns once the receiver has the message, or raises NotSent."""

    def remind(self, sent: Collection[Message], now: float) -> None:  # noqa: B027
        """Repeats the last message of each incident to a receiver that forgets."""


def mute_logs(*libraries: str) -> None:
    """Mutes libraries that log the addresses which they call, since those are secrets here."""
    for library in libraries:
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
