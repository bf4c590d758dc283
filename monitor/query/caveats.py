"""What a reader must know before trusting a measure's figures."""

from monitor.stats.measure import Measure

ADJUSTING = (
    "Some predicted classes get labels more often than others, so the adjusted MCC scales each to all of its "
    "predictions. That assumes that, within a predicted class, getting a label does not depend on the truth."
)

_MOST_NAMED = 5
_WHY_NO_SCORE_METRICS = {
    "off_scale": "Some scores lie outside 0 to 1, so they are no probabilities and give no score metrics.",
    "contradictory": (
        "Its scores contradict its predictions, so they give no score metrics. If a score is the probability "
        "of the class that was predicted, map it as `confidence`."
    ),
}


def caveats(measure: Measure) -> list[str]:
    found = [one_sided(measure), _WHY_NO_SCORE_METRICS.get(measure.get("scores_undefined") or "")]
    if measure.get("unscored") and not measure.get("scores_undefined"):
        found.append(
            f"Score metrics leave out {measure['unscored']:,} of {measure['n']:,} pairs, "
            "whose score is missing or unreadable."
        )
    if adjusted := measure["adjusted"]:
        figures = "Adjusted MCC is {mcc:.3f}, with a 95% interval of {mcc_low:.3f} to {mcc_high:.3f}."
        found.append(f"{figures.format(**adjusted)} {ADJUSTING}")
    return list(filter(None, [*found, defaulting(measure)]))


def defaulting(measure: Measure) -> str | None:
    """Says what missing labels were taken for, if the figures rest on a `default_outcome`."""
    if "default_outcome" not in measure or not measure["n"]:
        return None
    return (
        f"Predictions with no label count as {measure['default_outcome']!r}, the `default_outcome`. "
        "If some could never get a label, as when flagged cases are blocked, these figures are wrong."
    )


def one_sided(measure: Measure) -> str | None:
    """Names the labels that only one side has. With two labels in all, MCC is undefined and says so."""
    classes = measure["per_class"]
    sides = {
        "predictions": [
            label for label, own in classes.items() if not own["n"] and own["precision"] is not None
        ],
        "outcomes": [label for label, own in classes.items() if own["n"] and own["precision"] is None],
    }
    parts = [f"only {side} say {_first_few(labels)}" for side, labels in sides.items() if labels]
    if not parts or len(classes) < 3:
        return None
    return f"O{', and '.join(parts)[1:]}. If the two sides name their classes differently, MCC is wrong."


def _first_few(labels: list[str]) -> str:
    more = len(labels) - _MOST_NAMED
    return ", ".join(map(repr, labels[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
