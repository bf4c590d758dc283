"""Everything that /metrics exports. A name is `mcc_monitor_` and the member's, in lower case."""

from enum import Enum


class Metric(Enum):
    # By model and window
    MCC = "The MCC of a model's window; NaN when it is undefined."
    MCC_LOW = "The lower end of its 95% interval."
    MCC_HIGH = "The upper end of its 95% interval."
    UNDEFINED = "1, with the reason, while the MCC of a window is undefined."
    PAIRS = "Labelled predictions in a window."
    PRECISION = "Precision in a window, where there is a positive class."
    RECALL = "Recall in a window, where there is a positive class."
    # By model
    PREDICTIONS_TOTAL = "Predictions counted."
    UNLABELLED_PREDICTIONS = "Predictions that have no label."
    ALERTS = "Open alerts, by rule and severity."
    # The feed
    EVENTS_TOTAL = "Events read."
    REJECTED_EVENTS_TOTAL = "Events set aside, by reason."
    DUPLICATE_EVENTS_TOTAL = "Events that had been read before."
    CONFLICTING_EVENTS_TOTAL = "Events that disagreed with an earlier one of their id."
    UNMATCHED_OUTCOMES = "Ids with an outcome that no prediction has met."
    LAG_EVENTS = "Events still to be read; NaN while the daemon cannot read, count or evaluate."
    COMPLETE_TO_TIMESTAMP_SECONDS = "Up to when all that the sources held is counted; 0 at first."
    EVALUATED_TO_TIMESTAMP_SECONDS = "Up to when windows and rules have run; 0 at first."
    # The monitor
    STEP_SECONDS = "How often windows and rules run."
    NOTICES_WAITING = "Notifications that a channel has yet to take."
    NOTICES_PARKED = "Notifications that were given up on in the last week."
    LEADER = "1 on the worker that evaluates, and 0 on a standby."
    TROUBLES = "What this worker is failing at; /readyz names each."
    DATABASE_UP = "0 while the database cannot be read, and the figures from it are missing."

    @property
    def exported(self) -> str:
        return f"mcc_monitor_{self.name.lower()}"

    @property
    def type(self) -> str:
        return "counter" if self.name.endswith("_TOTAL") else "gauge"
