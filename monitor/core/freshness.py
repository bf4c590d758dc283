"""Whether evaluation keeps up with the present, for the daemon, the pages and `status` alike."""

from monitor.core.times import MINUTE, floor

# Figures that are older than this are stale.
STALE_AFTER = MINUTE


class SideError(str):
    """The error of a job without which the models are still judged, such as delivery or housekeeping."""


def is_step_due(watermark: float | None, evaluated_to: int | None, step: int) -> bool:
    """Returns whether the counts are complete to the end of a step that is not evaluated yet."""
    return watermark is not None and floor(watermark, step) > (evaluated_to or 0)


def delay(now: float, watermark: float | None, evaluated_to: int | None, step: int) -> float:
    """Returns how many seconds the counts, or a step that is due, have waited."""
    is_due = is_step_due(watermark, evaluated_to, step)
    current_to = (evaluated_to or 0) + step if is_due else watermark or 0
    return now - current_to


def stops_evaluation(error: str) -> bool:
    """Returns whether one of a worker's errors means that it cannot read, count or evaluate."""
    return not isinstance(error, SideError)
