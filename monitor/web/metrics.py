"""/metrics, read from the database at each scrape, so that a standby gives the same figures as the leader."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import nan

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import PROCESS_COLLECTOR, core, generate_latest

from monitor.core.errors import Unavailable
from monitor.query import alerts, feed
from monitor.query.freshness import freshness, is_leader
from monitor.query.measuring import bounded
from monitor.query.status import prediction_totals
from monitor.query.view import View
from monitor.web.metric_names import Metric
from monitor.web.site import CurrentSite

router = APIRouter()

Labels = dict[str, str]
Sample = tuple[Metric, Labels, float | None]

_RESERVED_LABELS = (
    "model",
    "window",
    "reason",
    "rule",
    "severity",
    "job",
    "instance",
    "alertname",
    "le",
    "quantile",
)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(site: CurrentSite) -> Response:
    """For Prometheus."""
    errors = site.errors()
    try:
        with site.read() as view:
            samples = [
                *_of_models(view),
                *_of_feed(view, errors),
                *_of_monitor(view),
                (Metric.DATABASE_UP, {}, 1),
            ]
    except Unavailable:
        samples = [(Metric.DATABASE_UP, {}, 0)]
    samples.append((Metric.TROUBLES, {}, len(errors)))
    return Response(generate_latest(_Scrape(samples)), media_type="text/plain; version=0.0.4")


class _Scrape:
    def __init__(self, samples: Iterable[Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterable[core.Metric]:
        names = {metric: metric.exported for metric in Metric}
        families = {m: core.Metric(name.removesuffix("_total"), m.value, m.type) for m, name in names.items()}
        for metric, labels, value in self._samples:
            families[metric].add_sample(names[metric], labels, nan if value is None else value)
        return [*families.values(), *PROCESS_COLLECTOR.collect()]


def _of_models(view: View) -> Iterator[Sample]:
    models = view.catalog.models
    labels = {name: {"model": name, **_tags(view.profiles[name].settings.tags)} for name in models}
    made, waiting = prediction_totals(view)
    by_window: dict[str, dict[str, Labels]] = {}
    for name, series in models.items():
        yield Metric.PREDICTIONS_TOTAL, labels[name], made[series]
        yield Metric.UNLABELLED_PREDICTIONS, labels[name], waiting[series]
        for window in view.profiles[name].settings.windows:
            by_window.setdefault(window.name, {})[name] = labels[name] | {"window": window.name}
    for name, own in by_window.items():
        yield from _of_window(view, name, own)
    firing = Counter((a.model or "", a.rule, a.severity) for a in alerts.open_alerts(view))
    for (name, rule, severity), n in firing.items():
        yield Metric.ALERTS, labels.get(name, {"model": name}) | {"rule": rule, "severity": severity}, n


def _of_window(view: View, window: str, models: Mapping[str, Labels]) -> Iterator[Sample]:
    cells = view.window(window, [view.catalog.models[name] for name in models])
    found = bounded(view, cells, list(models))
    for labels, measure in zip(models.values(), found, strict=True):
        yield Metric.MCC, labels, measure["mcc"]
        yield Metric.MCC_LOW, labels, measure["mcc_low"]
        yield Metric.MCC_HIGH, labels, measure["mcc_high"]
        yield Metric.PAIRS, labels, measure["n"]
        if measure["undefined"]:
            yield Metric.UNDEFINED, labels | {"reason": measure["undefined"]}, 1
        if measure["positive"] and measure["matrix"]:
            yield Metric.PRECISION, labels, measure["metrics"]["precision"]
            yield Metric.RECALL, labels, measure["metrics"]["recall"]


def _of_feed(view: View, errors: list[str]) -> Iterator[Sample]:
    counters, current = feed.counters(view), freshness(view, errors)
    yield Metric.EVENTS_TOTAL, {}, counters.read
    for reason, n in counters.rejected.items():
        yield Metric.REJECTED_EVENTS_TOTAL, {"reason": reason}, n
    yield Metric.DUPLICATE_EVENTS_TOTAL, {}, counters.duplicates
    yield Metric.CONFLICTING_EVENTS_TOTAL, {}, counters.conflicts
    yield Metric.UNMATCHED_OUTCOMES, {}, counters.unmatched_outcomes
    yield Metric.LAG_EVENTS, {}, current.lag
    yield Metric.COMPLETE_TO_TIMESTAMP_SECONDS, {}, current.watermark or 0
    yield Metric.EVALUATED_TO_TIMESTAMP_SECONDS, {}, view.evaluated_to or 0


def _of_monitor(view: View) -> Iterator[Sample]:
    yield Metric.STEP_SECONDS, {}, view.config.step
    yield Metric.LEADER, {}, is_leader(view)
    for channel, health in alerts.channel_health(view).items():
        yield Metric.NOTICES_WAITING, {"channel": channel}, health["waiting"]
        yield Metric.NOTICES_PARKED, {"channel": channel}, health["parked"]


def _tags(tags: Mapping[str, str]) -> Labels:
    """Returns tags as labels, under names that Prometheus accepts and that no other label has."""
    labels: Labels = {}
    for tag, value in tags.items():
        name = re.sub(r"[^a-z0-9]", _escaped, tag.lower())
        while name in _RESERVED_LABELS or name in labels or not name[:1].isalpha():
            name = f"tag_{name}"
        labels[name] = value
    return labels


def _escaped(match: re.Match[str]) -> str:
    character = match[0]
    return "_" if character.isascii() else f"u{ord(character):x}"
