"""What a rule is: its settings, state, evaluation and wording, and how its alerts relate to others."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from monitor.core.counts import Cells, Predictions, Scores
from monitor.core.profile import ModelSettings, Subject
from monitor.core.settings import Settings, Window
from monitor.rules.block import Block
from monitor.rules.context import Context
from monitor.rules.shared.feeds import FeedChange, FeedName
from monitor.rules.shared.samples import Samples
from monitor.rules.signal import Json, Reason, Severity, Signal
from monitor.rules.state import RuleState, Storable
from monitor.rules.wording import Case
from monitor.stats.drift import Finding

Kind = Literal["model", "feed", "monitor"]
# Returns a model's labelled scores from one time to another.
LabelledScores = Callable[[int, int, int], Scores]
# Returns the pairs that the rules have been shown of some series, in the hours from one time to another.
JudgedHours = Callable[[list[int], int, int], Cells]
# Returns some models' predictions, labelled or not, from one time to another in the last two days.
RecentPredictions = Callable[[list[int], int, int], Predictions]
# Returns the pairs of a series' baseline, from before a time.
BaselinePairs = Callable[[int, int], Cells]


def read_severity(value: object) -> str | None:
    """Returns the word that was meant, since most YAML readers take a bare `off` for false."""
    if value is None:
        return None
    word = str(value).strip().lower()
    return "off" if word in ("false", "no") else word


class RuleSettings(Settings):
    # None leaves it to the rule, which goes by what it has found.
    severity: Annotated[Literal["page", "ticket", "off"] | None, BeforeValidator(read_severity)] = None

    @model_validator(mode="before")
    @classmethod
    def _severity_alone(cls, value: object) -> object:
        if value is None or isinstance(value, dict | cls):
            return value or {}
        if read_severity(value) not in ("page", "ticket", "off"):
            keys = ", ".join(f"`{field.alias or name}`" for name, field in cls.model_fields.items())
            raise ValueError(f"give a severity (page, ticket or off), or any of the keys {keys}")
        return {"severity": value}


class SegmentRuleSettings(RuleSettings):
    """The settings of a rule that also watches each segment."""

    segments: bool = True


@dataclass(frozen=True)
class Inputs:
    """A block of counts, and what the parts that several rules share have made of it."""

    block: Block
    findings: list[Finding]  # from the test of each series against its baseline
    feed_changes: list[FeedChange]
    short_samples: Predictions  # long enough to see a collapse
    samples: Samples  # long enough to see a shift
    scores: LabelledScores
    judged_hours: JudgedHours
    predictions: RecentPredictions
    baseline: BaselinePairs
    pinned: Container[int]  # the series whose baselines are
    live: bool  # The daemon has reached the present at least once.


S = TypeVar("S", bound=RuleSettings)
T = TypeVar("T")
P = TypeVar("P", bound=Storable)


class Rule(Generic[S]):
    """A subclass gives `name`, `settings_type`, `evaluate` and `summary`. All else has a default.

    An instance evaluates and holds state. The class alone says how the rule's alerts behave and read.
    """

    name: ClassVar[str]  # It is the key of its settings, of its stored state and of its runbook.
    settings_type: ClassVar[type[RuleSettings]] = RuleSettings
    kind: ClassVar[Kind] = "model"
    # It concerns no one model, and its settings are read from the entry "*".
    feed_wide: ClassVar[bool] = False
    # While one of these has stopped, its open alerts are marked as having no data.
    needs: ClassVar[tuple[FeedName, ...]] = ()
    # Its alert means that this feed of a model has stopped.
    reports_stopped: ClassVar[FeedName | None] = None
    # It judges a window, and says itself when that holds too little.
    has_window: ClassVar[bool] = False
    # It compares a series with its own past, so a new baseline ends its alerts.
    has_baseline: ClassVar[bool] = False
    # What raising it again means for an open alert. With None, that is no news.
    when_raised_again: ClassVar[Reason | None] = Reason.CHANGED
    # It pages again if it joins an incident that began long before.
    pages_when_fresh: ClassVar[bool] = False
    # So many seconds may pass between its cause and its onset.
    onset_lag: ClassVar[int] = 0
    # Its diagnosis names the class whose share moved, rather than the class that is got wrong.
    blames_class_mix: ClassVar[bool] = False
    # It follows from the counts, so a rewind takes its alerts back.
    rewinds: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        self.context = context
        self.stored: dict[str, Storable] = {}

    # --- Settings

    @classmethod
    def config_field(cls) -> tuple[Any, Any]:
        """Returns the type and the default of its key in a model's entry."""
        return cls.settings_type, Field(default_factory=cls.settings_type)

    def settings(self, model: str | None) -> S:
        settings: S = self.context.rule_settings(self.name, model)
        return settings

    @classmethod
    def watches(cls, context: Context, subject: Subject) -> bool:
        stated = context.rule_settings(cls.name, subject.model)
        if stated is None or stated.severity == "off":
            return False
        if subject.segment is None:
            return True
        is_shadow = context.profiles.numbers.get(subject) in context.profiles.shadows
        return isinstance(stated, SegmentRuleSettings) and stated.segments and not is_shadow

    @classmethod
    def severity(cls, context: Context, subject: Subject, suggested: Severity) -> Severity:
        """Returns the severity of an alert. A segment alone wakes nobody."""
        if subject.segment:
            return "ticket"
        return context.rule_settings(cls.name, subject.model).severity or suggested

    @classmethod
    def check(cls, model: ModelSettings, classes: tuple[str, ...]) -> None:
        """Raises a ValueError if its settings do not fit the rest of a model's entry."""

    @classmethod
    def window(cls, model: ModelSettings) -> Window | None:
        """Returns the window that it judges for a model, if it has one."""
        return None

    # --- State

    def state(self, kind: type[T], part: str = "") -> RuleState[T]:
        """Returns a state for each series, which the engine loads and saves."""
        return self.store(RuleState(kind), part)

    def store(self, storable: P, part: str = "") -> P:
        self.stored[f"{self.name}.{part}" if part else self.name] = storable
        return storable

    def start(self) -> None:
        """Is called once its state is loaded, when the settings may have changed."""

    def relearn(self, series: int, *, keep_collapse: bool) -> None:
        """Forgets what was usual for a series."""

    def forget(self, series: list[int]) -> None:
        """Forgets all else about the series of a model that a person has retired or reinstated."""

    # --- Evaluation

    def evaluate(self, inputs: Inputs) -> Iterable[Signal]:
        """Returns what changed in a block. However time is cut into blocks, that must be the same."""
        return ()

    @classmethod
    def ends_with_baseline(cls, subject: Subject, facts: Json) -> bool:
        """Returns whether a new baseline ends this alert, so that a person can accept its level."""
        return cls.has_baseline

    @classmethod
    def expires_at(cls, facts: Json) -> int | None:
        """Returns when an alert that no recovery would end is over."""
        return None

    @classmethod
    def explains(cls, facts: Json, other: Json) -> bool:
        """Returns whether its open alert has already told what a new one, of another rule, has found."""
        return False

    @classmethod
    def raised_again(cls, earlier: Json, facts: Json) -> Json:
        """Returns the facts of an open alert that has been raised again."""
        return facts

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        """Returns an open alert's facts, given the measure of its pairs so far, or None to leave it be."""
        return facts | {"mcc": since["mcc"]}

    # --- Wording

    @classmethod
    def summary(cls, case: Case) -> str:
        """Returns one line, for someone who is not an ML person and has just been woken."""
        raise NotImplementedError

    @classmethod
    def findings(cls, case: Case) -> Iterable[str]:
        """Returns sentences of its own, which go before those of the common diagnosis."""
        return ()

    @classmethod
    def advice(cls, case: Case) -> str | None:
        return None
