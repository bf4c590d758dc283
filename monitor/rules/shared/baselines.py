"""Each series' baseline, learnt or pinned, and the test against it.

`drop`, `class_mix` and `undefined` each report their own part of what that test finds.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from msgspec import Struct, field

from monitor.core.catalog import MAX_SEGMENT_NAMES, MAX_SEGMENT_VALUES
from monitor.core.counts import Cells
from monitor.core.errors import UsageError
from monitor.rules.context import Context
from monitor.rules.signal import Cleared, Json, Raised, Reason, Severity, Signal
from monitor.rules.state import RuleState
from monitor.stats.drift import Change, Detector, Finding

# The names of its stored states, which queries read too.
BASELINES, PINS = "baselines", "pins"

_HARMONIC = float(np.sum(1 / np.arange(1, (MAX_SEGMENT_NAMES + 1) * MAX_SEGMENT_VALUES + 1)))


class Pin(Struct):
    """A pinned baseline. Its labels are text, so that it can outlive a rewind."""

    cells: list[tuple[str, str, int]] = field(default_factory=list)
    period: tuple[int, int] | None = None


def share_of_budget(place: int) -> float:
    """Returns a series' part of the false alerts. A model has its budget, and its segments share another.

    The k-th segment to appear gets a part in proportion to 1/k, so no limit moves when more are added.
    """
    return 1 / (place * _HARMONIC) if place else 1


class Baselines:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.detector, self.pins = Detector(context.step), RuleState(Pin)
        self._configured = 0

    def observe(self, pairs: Cells) -> list[Finding]:
        self._configure_new_series()
        return self.detector.observe(pairs)

    def relearn(self, series: int, *, keep_collapse: bool) -> None:
        self.detector.relearn(series, keep_undefined=keep_collapse)
        self.pins.forget([series])

    def pin(self, cells: Cells, period: tuple[int, int] | None) -> None:
        """Pins each series to its cells. One that has no MCC in them is left to learn its own baseline."""
        label = self._context.label
        for series in np.unique(cells.series).tolist():
            own = cells[cells.series == series]
            with suppress(UsageError):
                self.detector.pin(series, own, keep_undefined=True)
                total, pin = own.total(), self.pins.edit(series)
                rows = zip(total.actual, total.predicted, total.n.tolist(), strict=True)
                pin.cells = [(label(actual), label(predicted), n) for actual, predicted, n in rows]
                pin.period = period

    def _configure_new_series(self) -> None:
        profiles = self._context.profiles
        new = range(self._configured, len(profiles.catalog.series))
        if not new:
            return
        drops = [self._context.rule_settings("drop", profiles.subjects[series].model) for series in new]
        shares = [share_of_budget(place) for place in profiles.places[new.start :].tolist()]
        self.detector.configure(
            np.array(new),
            min_drop=np.array([drop.min for drop in drops]),
            false_pages=np.array([drop.false_pages for drop in drops]) * shares,
        )
        self._configured = new.stop


def loss_so_far(facts: Json, since: Json) -> Json | None:
    """Returns the facts of an open loss, or None once a recovery under way has lifted MCC to its baseline."""
    is_well = since["mcc"] is not None and since["mcc"] >= facts["baseline_mcc"]
    return None if is_well else facts | {"mcc": since["mcc"]}


def signals_of_loss(
    context: Context, findings: list[Finding], rule: str, severity: Severity
) -> Iterator[Signal]:
    """Yields the signals of `drop` or of `class_mix`, which are the two parts of a loss of MCC."""
    other_part = {(found.series, found.at) for found in findings if found.rule not in (rule, "undefined")}
    for found in findings:
        if found.rule != rule:
            continue
        subject = context.subject(found.series)
        if found.change is not Change.RESOLVED:
            facts = {"baseline_mcc": found.baseline_mcc, "mcc": found.mcc}
            yield Raised(found.at, subject, rule, found.onset, severity, facts)
        elif (found.series, found.at) in other_part:
            yield Cleared(found.at, subject, rule, Reason.REPLACED)
        else:
            yield Cleared(found.at, subject, rule, well_since=found.onset)
