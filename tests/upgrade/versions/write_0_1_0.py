"""Plays the story up to the upgrade with release 0.1.0, which it imports in place of today's code.

Usage: write_0_1_0.py FOLDER SQLITE_URL [POSTGRESQL_URL]. For each database it leaves, in FOLDER, a JSON file
of what the commands printed and the pagers accepted. `afterwards.json` has the alerts of going on unchanged.
"""

import io
import json
import shutil
import sys
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path

import story
import yaml
from monitor.alerts.sender import Sender
from monitor.alerts.watchdog import Watchdog
from monitor.evaluate.tidy import tidy
from story import at

import monitor
from monitor.alerts import actions, channels
from monitor.alerts.requests import Silence
from monitor.cli import main
from monitor.stats.measure import measure
from monitor.store import alerts, outbox
from tests.support.receiver import Receiver
from tests.support.rig import Rig

COMMANDS = [
    "status",
    "alerts --all",
    "alerts 1",
    "silence",
    "baseline",
    "baseline relapsed",
    "history scored",
    "history settling --every 6h",
    "history relapsed --every 1h --segment country=BR --clock label",
]
VALIDATION = measure([[900, 100], [100, 900]])


class Installation:
    def __init__(self, url, pagerduty, alertmanager):
        self.receivers = {"pagerduty": pagerduty, "alertmanager": alertmanager}
        self.settings = story.settings(pagerduty.url, alertmanager.url)
        self.rig = Rig(url, at(story.START), **self.settings)
        built = channels.build(self.rig.config.channels)
        self.senders = {name: Sender(self.rig.database, name, channel) for name, channel in built.items()}
        self.accepted = {name: [] for name in self.receivers}

    def run(self, *hours):
        for hour in hours:
            story.play(self.rig, hour)
            self.deliver(self.rig.now)

    def deliver(self, now):
        # PagerDuty's sender is paced, so it needs more than one turn.
        for turn in range(3):
            for sender in self.senders.values():
                sender.deliver(now + 10 * turn)
        for name, receiver in self.receivers.items():
            self.accepted[name] += [(now + 30, body) for body in receiver.bodies]
            receiver.accepted.clear()

    def act(self, action, *arguments):
        with self.rig.database.write() as db:
            return action(db, *arguments)

    def latest_alert(self, model):
        with self.rig.database.read() as db:
            return max(alerts.find(db, model=model), key=lambda alert: alert.id)

    def answer(self, judge):
        for receiver in self.receivers.values():
            receiver.judge = judge

    def fall_behind(self):
        watchdog, now = Watchdog(self.rig.database, self.rig.config, self.senders), self.rig.now
        for seconds in (0, 200, 400):
            watchdog.check(now + seconds, now, 1_000, None)
        self.deliver(now + 400)

    def printed(self, folder):
        """Returns what each command prints."""
        path = folder / "monitor.yaml"
        path.write_text(yaml.safe_dump(self.settings | {"database": self.rig.config.database}))
        printed = {}
        for command in COMMANDS:
            sys.argv[1:] = [*command.split(), "-c", str(path), "--json"]
            stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
            with redirect_stdout(stream), suppress(SystemExit):
                main()
            printed[command] = json.loads(stream.buffer.getvalue())
        return printed


def play_to_the_upgrade(old):
    rig, config = old.rig, old.rig.config
    old.run(-249, -247, -245, -24)
    old.act(actions.pin_matrix, config, "pinned", VALIDATION)
    old.act(actions.pin_matrix, config, "awaited", VALIDATION)
    # Commands list the silences that are in force by the real clock.
    forever = at(100 * 365 * 24)
    old.act(actions.silence, config, Silence(model="silenced*", until=forever, by="ana", comment="known"))
    old.act(
        actions.silence, config, Silence(model="pruned", segment="country=NL", rule="drop", until=forever)
    )
    old.run(-11, -9)
    old.act(actions.retire, config, "retired", rig.now)

    story.play(rig, -7)
    old.answer(refusing({old.latest_alert("refused").incident, old.latest_alert("refused-end").incident}))
    old.deliver(rig.now)
    old.act(actions.acknowledge, old.latest_alert("doubled").id, rig.now, "ben")
    old.answer(lambda request: 200)

    rig.send(story.late_predictions(story.LATE_IDS[:10]))
    old.run(story.SAVEPOINT)
    old.act(actions.pin_period, config, "steady", at(-200), at(-100))
    old.fall_behind()
    old.act(tidy, config, rig.now)
    old.act(outbox.prune, config.channels, rig.now)

    old.deliver(at(0) - 60)  # the last time that Alertmanager is reminded
    old.answer(lambda request: 503)
    old.run(0)
    old.act(actions.relearn, config, "accepted")
    rig.send(story.late_predictions(story.LATE_IDS[10:]))  # read, but not yet added to the counts


def refusing(incidents):
    """Returns a receiver's judge that refuses whatever is about these incidents alone."""

    def judge(request):
        body = request.json
        keys = [alert["labels"]["incident"] for alert in body] if type(body) is list else [body["dedup_key"]]
        return 400 if set(keys) <= incidents else 200

    return judge


def write(folder, url):
    with Receiver() as pagerduty, Receiver() as alertmanager:
        old = Installation(url, pagerduty, alertmanager)
        with closing(old.rig.database):
            play_to_the_upgrade(old)
            outbox_rows = old.rig.sql("SELECT channel, incident, state FROM outbox")
            written = {"printed": old.printed(folder), "accepted": old.accepted, "outbox": outbox_rows}
    (folder / f"{url.partition(':')[0]}.json").write_text(json.dumps(written))
    return old


def go_on(folder, old):
    """Plays the rest of the story on a copy, and sends nothing."""
    copy = shutil.copy(old.rig.database.file, folder / "afterwards.db")
    rig = Rig(f"sqlite:///{copy}", at(0), **old.settings)
    with closing(rig.database):
        for hour in story.AFTERWARDS:
            story.play(rig, hour)
        (folder / "afterwards.json").write_text(json.dumps(rig.status()))


if __name__ == "__main__":
    assert Path(monitor.__file__).is_relative_to(Path.cwd()), "This is not the unpacked release"
    output, urls = Path(sys.argv[1]), sys.argv[2:]
    on_sqlite, *_ = [write(output, url) for url in urls]
    go_on(output, on_sqlite)
