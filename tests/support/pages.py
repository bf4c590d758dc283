"""Rigs with something to show, and the text of a page."""

import html
import re

from monitor.core.times import MINUTE
from monitor.store import leases
from tests.support.rig import Rig, T, pairs

WELL, POORLY, STUCK = [16, 4, 4, 26], [4, 16, 4, 26], [0, 20, 0, 30]
HOSTILE = [
    "<script>alert(1)</script>",
    "=1+1",
    "a/b",
    "..",
    "'; --",
    "不正検知",
    '"><img src=x>',
    "a&b=c #?%2f",
]


def live(rig, errors=()):
    """As if a daemon held the lease, and had just renewed it."""
    with rig.database.write() as db:
        seen = leases.look(db, leases.LEADER)
        lease = seen if seen.holder else leases.take(db, seen, "worker")
        leases.renew(db, [lease], rig.now, list(errors))
    return rig


def run(rig, minutes, events):
    """`events(ts)` gives each minute's."""
    start, rig.now = rig.now, rig.now + minutes * MINUTE
    rig.send([event for ts in range(start, rig.now, MINUTE) for event in events(ts)])
    return live(rig.advance())


def shop(brazil=WELL, version="7"):
    def events(ts):
        return [
            *pairs(brazil, ts, "fraud", version=version, segments={"country": "BR"}),
            *pairs(WELL, ts, "fraud", version=version, segments={"country": "NL"}),
            *pairs(WELL, ts, "churn"),
        ]

    return events


def with_a_drop(url):
    """Two hours of two healthy models, and then a release that fails in one country."""
    models = {"fraud": {"tags": {"team": "risk"}, "runbook": "https://wiki.example.com/fraud"}}
    rig = run(Rig(url, now=T, models=models), 120, shop())
    return run(rig, 20, shop(POORLY, version="8"))


def paged(rig):
    return next(alert for alert in rig.status()["alerts"] if alert["severity"] == "page")


def text(response):
    """What a reader sees of a page, or of a report."""
    markup = response if isinstance(response, str) else response.raise_for_status().text
    shown = re.sub(r"(?s)<head>.*</head>|<[^>]*>", " ", markup)
    return " ".join(html.unescape(shown).split())


def links(response):
    return [html.unescape(found) for found in re.findall(r'href="(/[^"]*)"', response.text)]
