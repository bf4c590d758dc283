"""Adds a batch's deltas to the stored counts, and lines up for the rules what is new in them."""

from monitor.counts import Clock, Deltas
from monitor.store import counts, ledgers
from monitor.store.database import Connection


def fold_counts(db: Connection, deltas: Deltas, evaluated_to: int | None) -> None:
    counts.add(db, Clock.LABEL, deltas.by_label_time, evaluated_to)
    counts.add(db, Clock.PREDICTION, deltas.by_prediction_time, evaluated_to)
    ledgers.TOTALS.add(db, deltas.by_prediction_time.total())
    ledgers.UNFILED_SCORES.add(db, deltas.scores)


def fold(db: Connection, deltas: Deltas, evaluated_to: int | None) -> None:
    fold_counts(db, deltas, evaluated_to)
    ledgers.WAITING_PAIRS.add(db, deltas.first_labels)
    ledgers.WAITING_PREDICTIONS.add(db, deltas.predictions)
    ledgers.WAITING_DELAYS.add(db, deltas.delays)
    ledgers.WAITING_TRAFFIC.add(db, deltas.traffic)
