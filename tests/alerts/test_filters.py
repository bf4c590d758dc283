"""A channel with a filter hears of its own alerts, and of no others."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from monitor.config import Config
from monitor.core.times import HOUR
from tests.support.alerting import BAD, GOOD, Monitor, name

MODELS = {"m": {"floor": 0.5, "drop": "off"}}


def hook(**route):
    return {"type": "webhook", "url": "http://127.0.0.1:9/unused", **route}


def run(monitor, acme, zenith):
    segments = {"tenant=acme": np.array(acme), "tenant=zenith": 9 * np.array(zenith)}
    monitor.run(2 * HOUR, sum(segments.values()), segments=segments)


def heard(monitor, channel):
    return [(name(row.alert), row.page, row.firing) for row in monitor.notifications(channel)]


def test_a_tenant_gets_its_own_tickets_while_another_leads_the_incident(database):
    monitor = Monitor(database, models=MODELS, channels={"acme": hook(segments="tenant=acme")})
    run(monitor, GOOD, BAD)
    assert heard(monitor, "acme") == []
    for counts in (BAD, GOOD, BAD):
        monitor.restart()
        run(monitor, counts, BAD)
    run(monitor, GOOD, GOOD)
    own = "floor m tenant=acme"
    assert heard(monitor, "acme") == [(own, 1, True), (own, 1, False), (own, 2, True), (own, 2, False)]
    assert len({alert.incident for alert in monitor.alerts()}) == 1
    assert "zenith" not in json.dumps([(row.alert, row.earlier) for row in monitor.notifications("acme")])


@pytest.mark.parametrize("filters", [({}, {"segments": "tenant=acme"}), ({"segments": "tenant=acme"}, {})])
def test_a_page_is_resolved_though_the_filter_changes(tmp_path, filters):
    monitor = Monitor(f"sqlite:///{tmp_path}/db")
    for route in filters:
        monitor.configure(models=MODELS, channels={"team": hook(**route)})
        run(monitor, BAD, BAD)
    run(monitor, GOOD, GOOD)
    said = heard(monitor, "team")
    assert said[0][2] and (said[0][0], said[-1][1], False) in said and not said[-1][2]


def test_a_channel_takes_what_passes_all_of_its_filters():
    channels = {
        "risk": hook(tags={"team": "risk", "tier": [1, 2]}),
        "drops": hook(rules=["drop", "floor"]),
        "tenants": hook(segments="tenant=*", rules="drop"),
    }
    models = {"a": {"tags": {"team": "risk", "tier": 1}}, "b": {"tags": {"team": "risk", "tier": 10}}}
    route = Config.model_validate({"channels": channels, "models": models}).route
    assert route("a", "page", "drop") == ["log", "risk", "drops"]
    assert route("b", "ticket", "drop", "tenant=acme") == ["log", "drops", "tenants"]
    assert route("b", "ticket", "undefined", "tenant=acme") == ["log"]
    assert route(None, "page", "behind") == ["log", "risk"]


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ({"rules": "dorp"}, "did you mean drop"),
        ({"segments": "acme"}, "give NAME=VALUE"),
        ({"segments": []}, "at least 1"),
    ],
)
def test_a_filter_that_could_match_nothing_is_refused(route, message):
    with pytest.raises(ValidationError, match=message):
        Config(channels={"team": hook(**route)})
