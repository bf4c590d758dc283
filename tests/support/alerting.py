"""Counts in, alerts out: the real pipeline and store, fed with counts so that months take a moment."""

from dataclasses import replace

import numpy as np

from monitor.config import Config
from monitor.core.catalog import NO_SERIES, VERSION, Predictor, Series
from monitor.core.counts import UNLABELLED, Cells, Clock, Delays, Deltas, Flow, Predictions, Scores, Traffic
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.notify.channels import build
from monitor.notify.sender import Sender
from monitor.pipeline import Pipeline
from monitor.query.view import View
from monitor.stats import scores
from monitor.store import alerts, log, names
from monitor.store.database import Database
from monitor.store.schema import outbox
from tests.support.sqlite import migrated_sqlite

# A Monday, at midnight.
START = 1_767_571_200
GOOD, WORSE, BAD, COLLAPSED = [85, 15, 15, 85], [78, 22, 22, 78], [60, 40, 40, 60], [0, 100, 0, 100]


def _table(kind, *columns):
    return kind(*(np.array(column, np.int64).ravel() for column in np.broadcast_arrays(*columns))).summed()


def name(alert):
    """As in `drop m country=NL`, from an alert's JSON."""
    return " ".join(filter(None, (alert["rule"], alert["model"], alert["segment"])))


def _only_follows(alert, before):
    is_same = (alert["id"], alert["escalations"]) == (before["id"], before["escalations"])
    has_doubled = alert["member_count"] + 1 >= 2 * (before["member_count"] + 1)
    return is_same and not has_doubled and "as_of" in alert["facts"]


class Monitor:
    def __init__(self, url, **settings):
        self.database, self.now, self._read = Database(url), START, 0
        if self.database.file:
            migrated_sqlite(self.database.file)
        self.database.prepare()
        with self.database.read() as db:
            self.catalog = names.load(db)
        self.configure(**settings)

    def configure(self, **settings):
        self.config = Config.model_validate({"windows": "1h", **settings})
        self.restart()

    def restart(self):
        self.pipeline = Pipeline(self.database, self.config, lasting=False)
        self._senders = None

    def deliver(self, later=0):
        """Gives each channel's sender a turn, now or so many seconds later."""
        if self._senders is None:
            self._senders = [Sender(self.database, *named) for named in build(self.config).items()]
        for sender in self._senders:
            sender.deliver(self.now + later)

    def steps(self, seconds, every=None):
        """The starts of the steps in the coming seconds."""
        return np.arange(self.now, self.now + seconds, every or self.config.step)

    def pairs(self, at, counts, model="m", segments=(), *, delay=0, predicted=True, shadow=False):
        """[TP, FN, FP, TN] or a square, at each time or for each. `segments` maps `a=b` to its own counts."""
        at = np.atleast_1d(at)
        whole = self.catalog.admit(Series(model))
        cells = [] if shadow else [self._cells(at, whole, whole, counts)]
        for segment, own in dict(segments).items():
            series = self.catalog.admit(Series(model, *segment.split("=")))
            cells.append(self._cells(at, whole, series, own))
            if segment.startswith(f"{VERSION}="):
                self.catalog.predictors.number(Predictor(whole, series, shadow))
        self.catalog.predictors.number(Predictor(whole, NO_SERIES, False))
        cells = Cells.concat(cells)
        own = cells.of([whole])
        made = own.replace(at=own.at - delay)
        self.add(
            by_label_time=cells,
            first_labels=cells,
            by_prediction_time=cells.replace(at=cells.at - delay).summed(HOUR),
            delays=_table(Delays, own.at, whole, int(4 * np.log2(1 + delay)), own.n),
            predictions=_table(Predictions, made.at, whole, made.predicted, 0, made.n * predicted),
        )

    def predictions(self, at, n, model="m", label=1, score=np.nan):
        whole = self.catalog.admit(Series(model))
        number = self.catalog.admit_class(whole, str(label))
        self.add(predictions=_table(Predictions, at, whole, number, scores.band(np.float32([score])), n))

    def unlabelled(self, at, counts, model="m"):
        """Predictions by label that no outcome will meet."""
        whole = self.catalog.admit(Series(model))
        for label, n in counts.items():
            self.predictions(at, n, model, label)
            cells = _table(Cells, at, whole, UNLABELLED, self.catalog.admit_class(whole, str(label)), n)
            self.add(by_prediction_time=cells.summed(HOUR))

    def labelled_scores(self, at, n, actual, score, model="m"):
        whole = self.catalog.admit(Series(model))
        number = self.catalog.admit_class(whole, str(actual))
        bins, _ = scores.quantise(np.float32([score]))
        self.add(scores=_table(Scores, at, Clock.LABEL, whole, number, bins, n, 0).summed(HOUR))

    def traffic(self, at, **flows):
        parts = (_table(Traffic, at, Flow[flow.upper()], n) for flow, n in flows.items())
        self.add(traffic=Traffic.concat(parts))

    def advance(self, seconds, every=None):
        """Evaluates up to then at once, as after a backlog, or every so many seconds."""
        end = self.now + seconds
        self.pipeline.apply_deltas(self.now)
        while self.now < end:
            self.now = min(self.now + (every or seconds), end)
            self.pipeline.step(now=self.now, until=self.now)

    def run(self, seconds, counts, every=None, **more):
        self.pairs(self.steps(seconds), counts, **more)
        self.advance(seconds, every)

    def act(self, action, *arguments, **options):
        with self.database.write() as db:
            return action(View.of(db, self.config, self.now), *arguments, **options)

    def read(self, query, *arguments):
        with self.database.read() as db:
            return query(db, *arguments)

    def alerts(self, **which):
        with self.database.read() as db:
            return alerts.find(db, **which)

    def open(self):
        return sorted(name(alert.to_json()) for alert in self.alerts(open_only=True))

    def notifications(self, channel="log"):
        with self.database.read() as db:
            return db.execute(outbox.select().where(outbox.c.channel == channel).order_by(outbox.c.id)).all()

    def sent(self):
        """What has been queued since the last call: `page`, `ticket`, `update` or `resolved`, and a name.

        An update that only follows the episode with newer figures is left out.
        """
        said, latest = [], {}
        for row in self.notifications():
            before, latest[row.incident] = latest.get(row.incident), row
            if row.id <= self._read:
                continue
            self._read = row.id
            if not row.firing:
                said.append(f"resolved {name(row.alert)}")
            elif not before or row.page != before.page:
                said.append(f"{row.alert['severity']} {name(row.alert)}")
            elif not _only_follows(row.alert, before.alert):
                said.append(f"update {name(row.alert)}")
        return said

    def _cells(self, at, model, series, counts):
        counts = np.array(counts)
        if counts.shape[-1] == 4 and (counts.ndim == 1 or len(counts) == len(at)):
            counts = counts[..., ::-1].reshape(*counts.shape[:-1], 2, 2)
        labels = np.array([self.catalog.admit_class(model, str(i)) for i in range(counts.shape[-1])])
        return _table(Cells, at[:, None, None], series, labels[:, None], labels, counts)

    def add(self, **counts):
        with self.database.write() as db:
            names.save(db, self.catalog)
            log.add_deltas(db, replace(Deltas.unpack([]), **counts))


def fall_twice(monitor):
    """A model recovers while its segment's ticket stays open, and falls again: one incident, two pages."""
    large = [20 * n for n in GOOD]
    for seconds, whole, segment in (
        (3 * DAY, GOOD, GOOD),
        (5 * MINUTE, BAD, BAD),
        (25 * MINUTE, large, BAD),
        (20 * MINUTE, large, BAD),
        (30 * MINUTE, [20 * n for n in BAD], BAD),
    ):
        monitor.run(seconds, whole, segments={"c=NL": segment})
        monitor.deliver()
    assert monitor.sent() == ["page drop m", "resolved drop m", "page drop m"]
    assert len({alert.incident for alert in monitor.alerts()}) == 1
