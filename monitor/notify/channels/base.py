"""What every channel offers, and how a send can fail."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection
from enum import Enum, auto

from monitor.alerts.message import Message
from monitor.core.times import MINUTE

# How long a channel that forgets is asked to hold an alert, and for how long a resolve is repeated to it.
HOLD = 15 * MINUTE


class Fault(Enum):
    AWAY = auto()  # the receiver cannot take anything now
    DENIED = auto()  # a wrong address or credential, which a deployment can cause for a moment
    REFUSED = auto()  # this message will never be taken


class NotSent(Exception):
    """Its text is stored and shown, so it never quotes an address, a key or what the receiver echoed."""

    def __init__(self, reason: str, fault: Fault = Fault.AWAY, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.fault = fault
        self.retry_after = retry_after


class Channel(ABC):
    interval = 0.0  # the least seconds between messages, on average
    burst = 1  # how many may go at once
    forgets = False  # the receiver must be reminded of what is still firing
    warning: str | None = None  # what went wrong with the last send, though it arrived

    @abstractmethod
    def send(self, message: Message) -> None:
        """Returns once the receiver has the message, or raises NotSent."""

    def remind(self, sent: Collection[Message], now: float) -> None:  # noqa: B027
        """Repeat the last word on each incident, to a receiver that forgets."""


def silence(*libraries: str) -> None:
    """These libraries log the addresses that they call, which are secrets here."""
    for library in libraries:
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
