"""Where events come from, and where their fields are."""

from typing import Any

from monitor.config.values import Settings


class Source(Settings):
    topic: str | None = None
    topic_pattern: str | None = None
    file: str | None = None
    format: str = "json"
    fields: dict[str, Any] = {}  # noqa: RUF012
    where: dict[str, Any] = {}  # noqa: RUF012
    applies_to: str = "*"
    timezone: str = "UTC"
    date_format: str | None = None
