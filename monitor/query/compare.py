"""Two models, versions or segments side by side."""

from typing import Unpack

from monitor.core.labels import composed
from monitor.query.history import Period, overall
from monitor.query.track import RangeOptions, Track
from monitor.query.view import View
from monitor.stats import compare as stats


class Side(Period):
    name: str  # as it was asked for
    model: str
    segment: str | None


class Compared(stats.Comparison):
    """The difference is b's MCC less a's."""

    adjusted: stats.Comparison | None  # the same, of the adjusted readings
    verdict: str
    a: Side
    b: Side


def compare(view: View, a: str, b: str, **scope: Unpack[RangeOptions]) -> Compared:
    """Compares b with a. Each is `MODEL`, `MODEL@VERSION` or `MODEL@NAME=VALUE`."""

    def side(name: str) -> Side:
        model, segment = _meant(view, composed(name))
        period = overall(view, model, segment=segment, **scope)
        return {"name": name, "model": model, "segment": segment, **period}

    first, second = side(a), side(b)
    found = stats.compare(first, second)
    verdict = _verdict(first, second, found)
    if "settled" in (first["period"], second["period"]):
        verdict += " Predictions younger than `settle` are left out."
    if defaults := [each["name"] for each in (first, second) if each["n"] and "default_outcome" in each]:
        verdict += f" This rests on the `default_outcome` of {' and '.join(defaults)}."
    adjusted = None
    if found["difference"] is not None and (first["adjusted"] or second["adjusted"]):
        if _chose_own_labels(view, first, second):
            adjusted = stats.compare(first["adjusted"] or first, second["adjusted"] or second)
            verdict += f" Adjusted for uneven labels, {_verdict(first, second, adjusted)}"
        else:
            verdict += " Labels are uneven, and if one side's flags chose them, this may favour either side."
    return {**found, "adjusted": adjusted, "verdict": verdict, "a": first, "b": second}


def _chose_own_labels(view: View, a: Side, b: Side) -> bool:
    """Returns whether each side's own flags led its review. Of two models, one may be a challenger."""
    has_shadow = any(Track.named(view, side["model"], side["segment"]).is_shadow for side in (a, b))
    return a["model"] == b["model"] and not has_shadow


def _meant(view: View, name: str) -> tuple[str, str | None]:
    """Returns the model and segment that a name means. A model's name may hold an @, so the longest wins."""
    marks = [i for i in reversed(range(len(name))) if name[i] == "@"]
    if name in view.catalog.models or not marks:
        return name, None
    cut = next((i for i in marks if name[:i] in view.catalog.models), marks[0])
    model, rest = name[:cut], name[cut + 1 :]
    is_version = "=" not in rest or f"version={rest}" in view.segments(model)
    return model, f"version={rest}" if is_version else rest


def _verdict(a: Side, b: Side, found: stats.Comparison) -> str:
    if found["difference"] is None:
        lacking = a if a["undefined"] else b
        why = (lacking["undefined"] or "").replace("_", " ")
        return f"They cannot be compared, since {lacking['name']} has no MCC here: {why}."
    figures = "MCC {difference:+.3f}, with a 95% interval of {low:+.3f} to {high:+.3f}".format(**found)
    if not found["significant"]:
        return f"{b['name']} differs from {a['name']} by no more than noise could explain: {figures}."
    return f"{b['name']} is {'better' if found['difference'] > 0 else 'worse'} than {a['name']}: {figures}."
