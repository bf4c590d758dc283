"""Where the rules meet the store. An alert, what its rule has learnt and its notice commit together."""

from collections.abc import Iterable

from msgspec import Struct, field

from monitor.alerts.alert import Reason, Rule, Subject
from monitor.alerts.diagnosis import Evidence, describe
from monitor.alerts.lapses import lapse
from monitor.alerts.rules.memory import FEED, Memory
from monitor.alerts.rules.panel import Panel
from monitor.alerts.signal import Raised
from monitor.alerts.watchlist import Watchlist
from monitor.alerts.wishes import Order
from monitor.catalog import Catalog
from monitor.config import Config
from monitor.evaluate.announcer import Announcer
from monitor.evaluate.block import Block
from monitor.evaluate.docket import Docket
from monitor.evaluate.evidence import StoredEvidence, cells_of
from monitor.events import Gap
from monitor.store import alerts, counts, memories, wishes
from monitor.store.database import Connection
from monitor.times import DAY, ceil


class Watch(Struct):
    now: int = 0  # the end of the latest step reviewed
    live_since: int = 0  # when the daemon first reached the present
    retired: set[str] = field(default_factory=set)


class Judge:
    """What it holds in memory runs ahead of the database, so after any failure a new one must be made."""

    def __init__(self, db: Connection, config: Config, catalog: Catalog) -> None:
        self.catalog = catalog
        self._watchlist = Watchlist(config, catalog)
        self._panel, self._watches = Panel(self._watchlist), Memory(Watch)
        self._memories = self._panel.memories | {"watch": self._watches}
        for name, memory in self._memories.items():
            memory.load(memories.load(db, name))
        self._docket, self._announcer = Docket(db, self._watchlist), Announcer(db, self._watchlist)
        self._ledger = self._docket.ledger
        self._settings_are_new = True

    def review(self, db: Connection, block: Block) -> None:
        self._watchlist.follow(self.catalog)
        watch = self._watches.edit(FEED)
        self._follow_wishes(db, watch, block.start + block.step)
        evidence = StoredEvidence(db, block, self.catalog, self._panel)
        watch.now = block.start
        for signal in self._panel.review(block, evidence.scores, live=bool(watch.live_since)):
            self._pass_time(db, watch, signal.at - 1, evidence)
            if signal.subject.model not in watch.retired:
                self._docket.apply(db, signal, evidence)
        self._pass_time(db, watch, block.end, evidence)
        self._remember(db)

    def announce(self, db: Connection) -> None:
        """Queues whatever differs from what was last sent."""
        watch = self._watches.edit(FEED)
        watch.live_since = watch.live_since or watch.now
        self._announcer.announce(db, self._ledger.open.values(), watch.now, watch.live_since)
        self._remember(db)

    def end_replay(self, db: Connection) -> None:
        """Labels outlast the last prediction in a file. That is where the file ends, and no outage."""
        last = self._panel.silences.last_prediction
        tail = [
            a for a in self._ledger.open.values() if a.rule is Rule.NO_PREDICTIONS and a.fired_at > last > 0
        ]
        self._docket.withdraw(db, tail)

    def gap(self, db: Connection, gap: Gap, at: float) -> None:
        earlier = self._ledger.find(Subject(), Rule.GAP)
        lost = dict(earlier.facts["lost"]) if earlier else {}
        lost[gap.source] = gap.lost and gap.lost + (lost.get(gap.source) or 0)
        signal = Raised(int(at), Subject(), Rule.GAP, int(at), "ticket", {"lost": lost, "latest": int(at)})
        if self._watchlist.watches(signal.subject, signal.rule):
            self._docket.raise_(db, signal, describe(signal))

    def rewind(self, db: Connection, to: int) -> None:
        """Makes the alerts agree with that moment, just before the rules' memories are put back to it."""
        self._ask_for_pins_again(db)
        touched = [a for a in alerts.find(db, start=to + 1) if a.rule not in (Rule.BEHIND, Rule.GAP)]
        later = [alert for alert in touched if alert.fired_at > to]
        unsent = [alert.id for alert in later if not self._announcer.has_sent(alert)]
        still_open = (alert for alert in later if alert.resolved_at is None)
        self._docket.resolve(db, still_open, self._watches.edit(FEED).now, Reason.REWOUND)
        # Before any is reopened, since reading again will most likely resolve it again.
        self.announce(db)
        alerts.remove(db, unsent)
        self._docket.take_back(
            db, [a for a in touched if a.fired_at <= to and a.reason != Reason.REWOUND], to
        )

    def _ask_for_pins_again(self, db: Connection) -> None:
        waiting = {Subject(order.model, order.segment) for order in wishes.waiting_orders(db)}
        for series, pin in self._panel.pins.items():
            if (subject := self._watchlist.subjects[series]) not in waiting:
                wishes.add_order(
                    db, Order(model=subject.model or "", segment=subject.segment, cells=pin.cells)
                )

    def relearn(self, db: Connection, series_ids: Iterable[int], since: int) -> None:
        """After a rewind, while the catalog still names the series. A pinned baseline is pinned again."""
        self._watchlist.follow(self.catalog)
        subjects = {int(series): self._watchlist.subjects[series] for series in series_ids}
        for series in self._panel.pins.keys() & subjects.keys():
            model, segment = subjects[series]
            wishes.add_order(
                db, Order(model=model or "", segment=segment, cells=self._panel.pins[series].cells)
            )
        self._panel.forget(list(subjects))
        self._panel.wastage.memory.forget(list(self._panel.wastage.memory))

        affected = set(subjects.values())
        caused = [
            alert
            for alert in alerts.find(db, start=since)
            if alert.subject in affected or alert.rule in (Rule.REJECTS, Rule.UNMATCHED)
        ]
        still_open = (alert for alert in caused if alert.resolved_at is None)
        self._docket.resolve(db, still_open, self._watches.edit(FEED).now, Reason.REWOUND)
        alerts.remove(db, [a.id for a in caused if a.fired_at >= since and not self._announcer.has_sent(a)])
        self._remember(db)

    def _pass_time(self, db: Connection, watch: Watch, now: int, evidence: Evidence) -> None:
        """At each midnight, ends the alerts that no rule would."""
        for midnight in range(ceil(watch.now + 1, DAY), now + 1, DAY):
            for alert in list(self._ledger.open.values()):
                if reason := lapse(alert, midnight, self._watchlist, evidence):
                    self._docket.resolve(db, [alert], midnight, reason)
        watch.now = max(watch.now, now)

    def _follow_wishes(self, db: Connection, watch: Watch, at: int) -> None:
        if self._settings_are_new:
            self._settings_are_new = False
            self._panel.floors.forget_unset()
            off = [a for a in self._ledger.open.values() if not self._watchlist.watches(a.subject, a.rule)]
            self._docket.resolve(db, off, at, Reason.RULE_OFF)
        retired = wishes.retired(db)
        for model in sorted(retired ^ watch.retired):
            self._panel.forget(self._watchlist.families[model])
            self._docket.resolve(db, self._ledger.of_model(model), at, Reason.RETIRED)
        watch.retired = retired
        for order in wishes.waiting_orders(db):
            if self._is_pinned_so(order):
                wishes.remove_order(db, order)
            elif series := self._carry_out(db, order):
                wishes.remove_order(db, order)
                self._docket.resolve(db, self._ledger.against_baselines(series), at, Reason.NEW_BASELINE)

    def _is_pinned_so(self, order: Order) -> bool:
        pin = self._panel.pins.get(self._watchlist.numbers.get(Subject(order.model, order.segment), FEED))
        return bool(pin and order.cells and set(pin.cells) == set(map(tuple, order.cells)))

    def _carry_out(self, db: Connection, order: Order) -> list[int]:
        """The series given a new baseline: none while the model, or a label of its matrix, is unknown."""
        first = self._watchlist.numbers.get(Subject(order.model, order.segment))
        if first is None or len(cells := cells_of(self.catalog, first, order.cells or [])) < len(
            order.cells or []
        ):
            return []
        series = [first] if order.segment or order.cells else self._watchlist.families[order.model]
        if order.period:
            cells = counts.between(db, self._watchlist.clock(order.model), series, *order.period)
        self._panel.relearn(series)
        self._panel.pin(cells, order.period)
        return series

    def _remember(self, db: Connection) -> None:
        for name, memory in self._memories.items():
            memories.save(db, name, memory.dump())
