"""Adds batches' deltas to the stored counts, and queues for the rules what is new in them."""

from typing import Any

from monitor.core.counts import EVER, Cells, Clock, Deltas
from monitor.core.events import NO_TIME
from monitor.store import bucket_width, chunks, counts, progress
from monitor.store.database import Connection


def add_to_counts(db: Connection, deltas: Deltas, evaluated_to: int | None) -> Cells:
    """Adds deltas to the counts. Returns the change by label time, in the buckets that it went into."""
    labelled = bucket_width.fitting(db, deltas.by_label_time, deltas.steps).applied_to(deltas.by_label_time)
    # A correction to an hour that `retention` has removed would leave a negative count.
    expired_to = progress.expired_to(db)
    labelled = labelled.between(expired_to, EVER)
    counts.add(db, Clock.LABEL, labelled, evaluated_to)
    counts.add(db, Clock.PREDICTION, deltas.by_prediction_time.between(expired_to, EVER), evaluated_to)
    chunks.OVERDUE.add(db, deltas.overdue.between(expired_to, EVER))
    chunks.TOTALS.add(db, deltas.by_prediction_time.total())
    chunks.UNFILED_SCORES.add(db, deltas.scores)
    return labelled


def enqueue(db: Connection, deltas: Deltas) -> None:
    """Queues what is new for the rules. Events without a time count only in totals, and are left out."""
    news: list[Any] = [deltas.first_labels, deltas.predictions, deltas.delays, deltas.traffic]
    for table, new in zip(chunks.WAITING, news, strict=True):
        table.add(db, new.between(NO_TIME + 1, EVER))
