"""When a model raises an alert, and who hears of it."""

from pydantic import Field

from monitor.config.values import Duration, Settings, WindowSetting


class Floor(Settings):
    mcc: float = Field(ge=-1, le=1)
    window: WindowSetting | None = None  # the model's first, unless stated
    segments: bool = True


class Alerting(Settings):
    """The part of a model's entry that the rules read."""

    floor: Floor | None = None
    retire_after: Duration | None = None
    tags: dict[str, str] = Field(default_factory=dict)
    runbook: str | None = None
