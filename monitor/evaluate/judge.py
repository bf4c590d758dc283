"""Where the rules meet the store. An alert, what its rule has learnt and its notice commit together."""

from msgspec import Struct, field

from monitor.alerts.alert import Reason, Rule, Subject
from monitor.alerts.diagnosis import Evidence, describe
from monitor.alerts.expiry import expiry
from monitor.alerts.requests import BaselineRequest
from monitor.alerts.signal import Raised
from monitor.alerts.subjects import Subjects
from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.events import Gap
from monitor.core.times import DAY, ceil
from monitor.evaluate.announcer import Announcer
from monitor.evaluate.block import Block
from monitor.evaluate.evidence import StoredEvidence, cells_of
from monitor.evaluate.recorder import Recorder
from monitor.rules.all_rules import AllRules
from monitor.rules.memory import FEED, Memory
from monitor.store import alerts, counts, memories, requests
from monitor.store.database import Connection


class Progress(Struct):
    now: int = 0  # the end of the latest step reviewed
    live_since: int = 0  # when the daemon first reached the present
    retired: set[str] = field(default_factory=set)


class Judge:
    """What it holds in memory runs ahead of the database, so after any failure a new one must be made."""

    def __init__(self, db: Connection, config: Config, catalog: Catalog) -> None:
        self.catalog = catalog
        self._subjects = Subjects(config, catalog)
        self._rules, self._progress = AllRules(self._subjects), Memory(Progress)
        self._memories = self._rules.memories | {"progress": self._progress}
        for name, memory in self._memories.items():
            memory.load(memories.load(db, name))
        self._recorder, self._announcer = Recorder(db, self._subjects), Announcer(db, self._subjects)
        self._open = self._recorder.open
        self._settings_are_new = True

    def review(self, db: Connection, block: Block) -> None:
        self._subjects.follow(self.catalog)
        progress = self._progress.edit(FEED)
        self._follow_requests(db, progress, block.start + block.step)
        evidence = StoredEvidence(db, block, self.catalog, self._rules)
        progress.now = block.start
        for signal in self._rules.review(block, evidence.scores, live=bool(progress.live_since)):
            self._pass_time(progress, signal.at - 1, evidence)
            if signal.subject.model not in progress.retired:
                self._recorder.apply(signal, evidence)
        self._pass_time(progress, block.end, evidence)
        self._save(db)

    def announce(self, db: Connection) -> None:
        """Queues whatever differs from what was last sent."""
        progress = self._progress.edit(FEED)
        progress.live_since = progress.live_since or progress.now
        self._announcer.announce(db, self._open, progress.now, progress.live_since)
        self._save(db)

    def end_replay(self, db: Connection) -> None:
        """Labels outlast the last prediction in a file. That is where the file ends, and no outage."""
        last = self._rules.stopped_feeds.last_prediction
        tail = [a for a in self._open if a.rule is Rule.NO_PREDICTIONS and a.fired_at > last > 0]
        self._recorder.withdraw(db, tail)
        self._save(db)

    def gap(self, db: Connection, gap: Gap, at: float) -> None:
        earlier = self._open.find(Subject(), Rule.GAP)
        lost = dict(earlier.facts["lost"]) if earlier else {}
        lost[gap.source] = gap.lost and gap.lost + (lost.get(gap.source) or 0)
        signal = Raised(int(at), Subject(), Rule.GAP, int(at), "ticket", {"lost": lost, "latest": int(at)})
        if self._subjects.watches(signal.subject, signal.rule):
            self._recorder.raise_(signal, describe(signal))
            self._save(db)

    def rewind(self, db: Connection, to: int) -> None:
        """Makes the alerts agree with that moment, just before the rules' memories are put back to it."""
        self._ask_for_pins_again(db)
        touched = [a for a in alerts.find(db, start=to + 1) if a.rule not in (Rule.BEHIND, Rule.GAP)]
        later = [alert for alert in touched if alert.fired_at > to]
        unsent = [alert.id for alert in later if not self._announcer.has_sent(alert)]
        still_open = (alert for alert in later if alert.resolved_at is None)
        self._recorder.resolve(still_open, self._progress.edit(FEED).now, Reason.REWOUND)
        self._save(db)
        # Before any is reopened, since reading again will most likely resolve it again.
        self.announce(db)
        alerts.remove(db, unsent)
        self._recorder.take_back(
            db, [a for a in touched if a.fired_at <= to and a.reason != Reason.REWOUND], to
        )
        self._save(db)

    def _ask_for_pins_again(self, db: Connection) -> None:
        waiting = {Subject(request.model, request.segment) for request in requests.waiting_baselines(db)}
        for series, pin in self._rules.pins.items():
            if (subject := self._subjects[series]) not in waiting:
                requests.add_baseline(
                    db, BaselineRequest(model=subject.model or "", segment=subject.segment, cells=pin.cells)
                )

    def _pass_time(self, progress: Progress, now: int, evidence: Evidence) -> None:
        """At each midnight, ends the alerts that no rule would."""
        for midnight in range(ceil(progress.now + 1, DAY), now + 1, DAY):
            for alert in list(self._open):
                if reason := expiry(alert, midnight, self._subjects, evidence):
                    self._recorder.resolve([alert], midnight, reason)
        progress.now = max(progress.now, now)

    def _follow_requests(self, db: Connection, progress: Progress, at: int) -> None:
        if self._settings_are_new:
            self._settings_are_new = False
            self._rules.forget_unset_floors()
            off = [a for a in self._open if not self._subjects.watches(a.subject, a.rule)]
            self._recorder.resolve(off, at, Reason.RULE_OFF)
        retired = requests.retired(db)
        for model in sorted(retired ^ progress.retired):
            self._rules.forget(self._subjects.families[model])
            self._recorder.resolve(self._open.of_model(model), at, Reason.RETIRED)
        progress.retired = retired
        for request in requests.waiting_baselines(db):
            if self._is_pinned_so(request):
                requests.remove_baseline(db, request)
            elif series := self._carry_out(db, request):
                requests.remove_baseline(db, request)
                self._recorder.resolve(self._open.against_baselines(series), at, Reason.NEW_BASELINE)

    def _is_pinned_so(self, request: BaselineRequest) -> bool:
        pin = self._rules.pins.get(self._subjects.numbers.get(Subject(request.model, request.segment), FEED))
        return bool(pin and request.cells and set(pin.cells) == set(map(tuple, request.cells)))

    def _carry_out(self, db: Connection, request: BaselineRequest) -> list[int]:
        """The series given a new baseline: none while the model, or a label of its matrix, is unknown."""
        first = self._subjects.numbers.get(Subject(request.model, request.segment))
        named = request.cells or []
        if first is None or len(cells := cells_of(self.catalog, first, named)) < len(named):
            return []
        series = [first] if request.segment or request.cells else self._subjects.families[request.model]
        if request.period:
            cells = counts.between(db, self._subjects.clock(request.model), series, *request.period)
        self._rules.relearn(series)
        self._rules.pin(cells, request.period)
        return series

    def _save(self, db: Connection) -> None:
        self._recorder.save(db)
        for name, memory in self._memories.items():
            memories.save(db, name, memory.dump())
