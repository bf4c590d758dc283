"""Events over time."""

from dataclasses import dataclass
from itertools import pairwise

from monitor.core.columns import Ints
from monitor.core.figures import compact, counted
from monitor.query.feed import Inflow
from monitor.query.periods import UTC
from monitor.web.pages import words
from monitor.web.pages.charts.axes import Scale, Tick, Tip, round_values, time_ticks
from monitor.web.pages.charts.timeline import bars


@dataclass(frozen=True)
class InflowChart:
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    read: str
    rejected: str
    tips: list[Tip]


def inflow_chart(inflow: Inflow) -> InflowChart:
    read = inflow.accepted + inflow.rejected
    levels = round_values(0, max(int(read.max()), 4), most=4)
    x, y = Scale(*inflow.edges[[0, -1]].tolist()), Scale(levels[-1], 0)
    periods = list(pairwise(inflow.edges.tolist()))

    def drawn(counts: Ints) -> str:
        heights = zip(periods, counts.tolist(), strict=True)
        return bars([(x(start), x(end), min(y(n), 99)) for (start, end), n in heights if n])

    def tip(i: int) -> Tip:
        start, end = periods[i]
        wasted = f"{inflow.rejected[i]:,} rejected, {inflow.unmatched[i]:,} unmatched"
        return Tip(x(start), x(end), [counted(int(read[i]), "event"), words.stretch(start, end), wasted])

    y_ticks = [Tick(y(level), compact(level)) for level in levels]
    tips = list(map(tip, range(len(periods))))
    return InflowChart(time_ticks(x, UTC), y_ticks, drawn(read), drawn(inflow.rejected), tips)
