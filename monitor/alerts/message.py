"""What is said about an alert, and what a channel needs to know to say it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import uuid4

MAX_MEMBERS = 20
_MOST_CLASSES_SENT = 50
_MEMBER_FIELDS = ("id", "model", "segment", "rule", "severity", "state", "summary")


def new_key() -> str:
    """Random, because row ids repeat in another installation and in a restored or recreated database."""
    return uuid4().hex


def _bounded(measure: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """The matrix of a thousand classes is megabytes, which receivers refuse."""
    if measure and len(measure["labels"]) > _MOST_CLASSES_SENT:
        return {**measure, "labels": [], "matrix": None, "per_class": {}}
    return measure


@dataclass(frozen=True)
class Notice:
    """One transition of one alert."""

    alert: Mapping[str, Any]  # the alert's JSON
    incident: str  # the same from the first page to the resolve
    page: bool = True  # False: this only updates what was said
    key: str = field(default_factory=new_key)  # the same on every try, so a receiver can drop a repeat

    @classmethod
    def of(
        cls,
        alert: Mapping[str, Any],
        incident: str,
        *,
        page: bool = True,
        members: Sequence[Mapping[str, Any]] = (),
    ) -> Self:
        """A notice of bounded size for an alert and those grouped under it, the worst first."""
        listed = [{name: member.get(name) for name in _MEMBER_FIELDS} for member in members[:MAX_MEMBERS]]
        measures = {name: _bounded(alert.get(name)) for name in ("before", "since")}
        return cls({**alert, **measures, "members": listed, "member_count": len(members)}, incident, page)

    @property
    def firing(self) -> bool:
        return bool(self.alert["state"] != "resolved")

    @property
    def urgent(self) -> bool:
        return bool(self.alert["severity"] == "page")


@dataclass(frozen=True)
class Message:
    """A notice on its way through one channel."""

    notice: Notice
    earlier: tuple[Notice, ...] = ()  # what this channel has been told of the incident, oldest first
    at: float = 0  # when it is sent

    @property
    def pages(self) -> list[Notice]:
        """The incident's notices, up to this one, that call for someone's attention.

        An update does so too if it is the first that the channel hears, or turns a ticket into a page.
        """
        told = [*self.earlier, self.notice]
        return [
            notice
            for before, notice in zip([None, *told], told, strict=False)
            if notice.firing and (before is None or notice.page or notice.urgent > before.urgent)
        ]

    @property
    def is_update(self) -> bool:
        return self.notice.firing and self.pages[-1] is not self.notice
