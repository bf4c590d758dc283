"""When a model raises an alert, and who hears of it."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from monitor.core.settings import Duration, Settings, WindowSetting
from monitor.core.times import DAY, MINUTE, YEAR

_PERIODS = {"year": YEAR, "quarter": YEAR / 4, "month": YEAR / 12, "week": 7 * DAY, "day": DAY}


def _severity(value: object) -> object:
    """Most YAML readers take a bare `off` for false."""
    word = str(value).strip().lower()
    return "off" if word in ("false", "no") else word if value is not None else None


def _a_year(value: object) -> float:
    number, _, period = str(value).lower().partition("/")
    try:
        return float(number) * YEAR / _PERIODS[period.strip() or "year"]
    except (KeyError, ValueError):
        raise ValueError(f"{value!r} is not a rate; give one such as 1/year, 2/month or 1/week") from None


class RuleSettings(Settings):
    # None leaves it to the rule, which goes by what it has found.
    severity: Annotated[Literal["page", "ticket", "off"] | None, BeforeValidator(_severity)] = None

    @model_validator(mode="before")
    @classmethod
    def _severity_alone(cls, value: object) -> object:
        if value is None or isinstance(value, dict | cls):
            return value or {}
        if _severity(value) not in ("page", "ticket", "off"):
            keys = ", ".join(f"`{field.alias or name}`" for name, field in cls.model_fields.items())
            raise ValueError(f"give a severity (page, ticket or off), or any of the keys {keys}")
        return {"severity": value}


class SegmentRule(RuleSettings):
    """A rule that also watches each segment."""

    segments: bool = True


class Drop(SegmentRule):
    min: float = Field(0.05, gt=0, le=2)
    false_pages: Annotated[float, BeforeValidator(_a_year), Field(gt=0, le=10_000)] = 1


class Floor(SegmentRule):
    mcc: float = Field(ge=-1, le=1)
    window: WindowSetting | None = None  # the model's first, unless stated
    hold: Duration = Field(0, alias="for")
    clear: float | None = Field(None, ge=-1, le=1)
    min_pairs: int = Field(100, ge=1)

    @property
    def clears_at(self) -> float:
        return min(round(self.mcc + 0.05, 12), 1) if self.clear is None else self.clear

    @model_validator(mode="after")
    def _can_fire_and_clear(self) -> Self:
        if self.clears_at < self.mcc:
            raise ValueError(f"`clear` is the MCC at which the alert resolves, so make it {self.mcc} or more")
        return self


def _floor(value: object) -> object:
    """`floor: 0.4` and `floor: off` are short forms."""
    stated = value.get("severity") if isinstance(value, dict) else value
    if _severity(stated) == "off":
        return None
    return {"mcc": value} if isinstance(value, str | int | float) else value


class EstimatedDrop(RuleSettings):
    min: float = Field(0.05, gt=0, le=2)


class FeedRule(RuleSettings):
    expect_every: Annotated[Duration, Field(gt=0)] | None = None


class Unmatched(RuleSettings):
    share: float = Field(0.5, gt=0, lt=1)


class Rejects(RuleSettings):
    share: float = Field(0.1, gt=0, lt=1)


class Behind(RuleSettings):
    after: Annotated[Duration, Field(ge=5)] = 5 * MINUTE


FEED_WIDE = ("unmatched", "rejects", "gap", "behind")


class Alerting(Settings):
    """The part of a model's entry that the rules read."""

    drop: Drop = Field(default_factory=Drop)
    class_mix: SegmentRule = Field(default_factory=SegmentRule)
    undefined: SegmentRule = Field(default_factory=SegmentRule)
    floor: Annotated[Floor | None, BeforeValidator(_floor)] = None
    prediction_shift: RuleSettings = Field(default_factory=RuleSettings)
    estimated_drop: EstimatedDrop = Field(default_factory=EstimatedDrop)
    no_predictions: FeedRule = Field(default_factory=FeedRule)
    no_outcomes: FeedRule = Field(default_factory=FeedRule)

    # These concern no one model, and are read from the entry "*".
    unmatched: Unmatched = Field(default_factory=Unmatched)
    rejects: Rejects = Field(default_factory=Rejects)
    gap: RuleSettings = Field(default_factory=RuleSettings)
    behind: Behind = Field(default_factory=Behind)
