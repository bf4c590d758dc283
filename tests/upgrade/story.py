"""Eleven days of events before an upgrade, and the day after it. Each model is there to leave some state.

The release that writes the database and today's code both read this, so it imports nothing of `monitor`.
Times are hours from the upgrade. Counts are [TP, FN, FP, TN] every half hour, with no noise.
"""

from datetime import UTC, datetime

UPGRADE = int(datetime(2026, 1, 15, 12, tzinfo=UTC).timestamp())
START = -264
SAVEPOINT = -3  # every page that arrived before the upgrade was sent by then
RECOVERY = 6  # until then, the troubles go on and no new one is due
END = 30  # by then, every alert has resolved
AFTERWARDS = (RECOVERY, 12, 18, END)  # when the rules are evaluated after the upgrade

GOOD, WORSE, BAD, COLLAPSED = [9, 1, 1, 9], [6, 4, 3, 7], [1, 9, 9, 1], [0, 10, 0, 10]

# The counts of each model from each hour on. None is silence.
PHASES = {
    "steady": {START: GOOD, 8: None, 14: GOOD},  # stops after the upgrade, which its rhythm must show
    "shifted": {START: GOOD, -20: [17, 1, 1, 1], RECOVERY: GOOD},
    "scored": {START: GOOD},  # its scores lose their confidence: see `_score`
    "doubled": {-72: GOOD, -22: WORSE, -10: BAD, RECOVERY: GOOD},  # pages twice, and is acknowledged
    "collapsed": {-72: GOOD, -15: COLLAPSED, RECOVERY: GOOD},
    "settling": {-72: GOOD, -22: BAD, RECOVERY: GOOD},  # only its positives get an outcome
    "pinned": {-48: GOOD, -15: BAD, RECOVERY: GOOD},
    "accepted": {-48: GOOD, -15: WORSE},  # the request for a new baseline is still waiting
    "silenced": {-48: GOOD, -15: BAD, RECOVERY: GOOD},
    # Its shift resolves with the sample of predictions that is half taken at the upgrade.
    "silenced-shift": {START: GOOD, -24: [17, 1, 1, 1], -9: GOOD},
    "retired": {-48: GOOD, -15: BAD},
    "unwatched": {-48: GOOD, -15: BAD, RECOVERY: GOOD},  # its `drop` is off
    "stopped": {-48: GOOD, -15: None, RECOVERY: GOOD},
    "sinking": {-24: GOOD, -5: BAD, 13: GOOD},  # its floor falls due after the upgrade
    "refused": {-24: GOOD, -9: BAD, RECOVERY: GOOD},  # its page is parked
    "refused-end": {-24: GOOD, -12: BAD, -9: GOOD},  # its resolve is parked
    "unsent": {-24: GOOD, -1: BAD, RECOVERY: GOOD},  # its page is still waiting
    "unsent-end": {-24: GOOD, -12: BAD, -2: GOOD},  # its resolve is still waiting
    "overdue": {RECOVERY: GOOD},  # has been reported as never started
    "awaited": {14: GOOD},  # is reported as never started after the upgrade, and its pin waits for it
}
# These page, recover while the ticket of country=BR stays open, and page again, from this hour on. The
# first one's notifications are old enough to have been pruned.
RELAPSES = {"pruned": -250, "relapsed": -12}

LATE_IDS = [f"late-{number}" for number in range(20)]  # predictions of `steady` that wait for their outcomes


def at(hour):
    return UPGRADE + round(hour * 3_600)


def settings(pagerduty_url, alertmanager_url):
    floor = {"mcc": 0.4, "window": "1h", "min_pairs": 10}
    floor_only = {"drop": "off", "floor": floor}
    return {
        "step": "5m",
        "channels": {
            "pagerduty": {"type": "pagerduty", "url": pagerduty_url, "routing_key": "k" * 32},
            "alertmanager": {"type": "alertmanager", "url": alertmanager_url},
        },
        "models": {
            "*": {"rejects": {"share": 0.02}, "unmatched": {"share": 0.05}},
            **{model: {"drop": "off", "class_mix": "off"} for model in ("shifted", "silenced-shift")},
            "settling": {"settle": "6h", "default_outcome": "0"},
            "unwatched": {"drop": "off"},
            "stopped": {"no_predictions": {"expect_every": "1h"}},
            "sinking": {"drop": "off", "floor": floor | {"for": "12h"}},
            "overdue": {"no_predictions": {"expect_every": "2d"}},
            "awaited": {"no_predictions": {"expect_every": "173h"}},
            **dict.fromkeys(["refused", "refused-end", "unsent", "unsent-end", *RELAPSES], floor_only),
        },
    }


def play(rig, to):
    """Sends the events from the rig's time up to this hour, and evaluates them."""
    first = (rig.now - UPGRADE) // 1_800
    rig.now = at(to)
    rig.send(
        [event for half_hour in range(first, round(2 * to)) for event in _events(half_hour / 2)]
    ).advance()


def late_predictions(ids):
    return [{"id": id, "model": "steady", "ts": at(-8), "prediction": 1} for id in ids]


def _events(hour):
    for model, phases in PHASES.items():
        counts = _phase(phases, hour)
        if counts and model == "settling":
            yield from _with_positive_outcomes(_pairs(model, hour, counts))
        elif counts and model == "scored":
            yield from (pair | {"score": _score(pair, hour)} for pair in _pairs(model, hour, counts))
        elif counts:
            yield from _pairs(model, hour, counts)
    for model, began in RELAPSES.items():
        large = {began - 4: GOOD, began: BAD, began + 2: GOOD, began + 4: BAD, RECOVERY: GOOD}
        small = {began - 4: [3, 0, 0, 3], began: [2, 1, 2, 1], RECOVERY: [3, 0, 0, 3]}
        for country, phases in (("NL", large), ("BR", small)):
            if counts := _phase(phases, hour):
                yield from _pairs(model, hour, counts, country)
    # The two shares recover at different times, so that their states cannot be mistaken for each other.
    if -15 <= hour < RECOVERY:
        yield from [b"not JSON"] * 40
    if -15 <= hour < RECOVERY + 3:
        yield from ({"id": f"stray-{hour}-{number}", "ts": at(hour), "actual": 1} for number in range(60))


def _phase(phases, hour):
    return next((counts for since, counts in reversed(phases.items()) if since <= hour), None)


def _pairs(model, hour, counts, country=None):
    cells = zip([(1, 1), (1, 0), (0, 1), (0, 0)], counts, strict=True)
    labels = [cell for cell, n in cells for _ in range(n)]
    common = {"model": model, "ts": at(hour)} | ({"segments": {"country": country}} if country else {})
    return [
        common | {"id": f"{model}-{country}-{hour}-{number}", "actual": actual, "prediction": predicted}
        for number, (actual, predicted) in enumerate(labels)
    ]


def _with_positive_outcomes(pairs):
    for pair in pairs:
        yield {name: value for name, value in pair.items() if name != "actual"}
        if pair["actual"]:
            yield {"id": pair["id"], "ts": pair["ts"] + 60, "actual": 1}


def _score(pair, hour):
    confidence = 0.65 if -20 <= hour < RECOVERY else 0.92
    return confidence if pair["prediction"] else 1 - confidence
