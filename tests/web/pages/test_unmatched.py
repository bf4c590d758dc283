"""The feed explains unmatched outcomes, and the database holds none of their ids."""

import uuid
from random import Random

import pytest

from monitor.core.times import DAY, HOUR
from monitor.join.id_samples import shape
from monitor.query import feed
from monitor.query.view import View
from tests.support.pages import live, text
from tests.support.rig import Rig, T, outcome, prediction
from tests.support.web import client


def explained(rig):
    with rig.database.read() as db:
        return feed.unmatched(View.of(db, rig.config, rig.now))


@pytest.fixture
def changed(url):
    """The outcomes' ids gain a prefix after two hours."""
    rig = Rig(url, now=T)
    for hour in range(3):
        ids, at = [f"{hour + 1}{n:05}" for n in range(200)], T + hour * HOUR
        prefix = "ORD-" if hour == 2 else ""
        rig.send([prediction(id, 1, at) for id in ids]).send([outcome(prefix + id, 1, at) for id in ids])
        rig.advance(at + HOUR)
    return rig


def test_the_source_the_time_and_the_shapes_are_shown(changed):
    changed.restart()
    page = text(client(live(changed)).get("/feed"))
    assert "200 of the latest 600 outcomes met no prediction" in page
    assert "Unmatched outcomes events AAA-999999" in page and "Predictions events 999999" in page
    found = explained(changed)
    assert found.most_since == found.outcomes[0].first == T + 2 * HOUR
    assert "ORD-" not in repr(changed.sql("SELECT * FROM checkpoints"))


def test_an_early_outcome_is_no_longer_shown_once_its_prediction_comes(url):
    rig = Rig(url).send([outcome("a1", 1), outcome("lost-1", 1)])
    assert sorted(each.shape for each in explained(rig).outcomes) == ["a9", "aaaa-9"]
    rig.send([prediction("a1", 1)])
    assert [each.shape for each in explained(rig).outcomes] == ["aaaa-9"]


def test_samples_are_forgotten_with_the_horizon(changed):
    changed.advance(changed.now + changed.config.horizon + DAY).send([prediction("a", 1, changed.now)])
    found = explained(changed)
    assert (found.outcomes, [each.shape for each in found.predictions]) == ([], ["a"])


def test_random_ids_have_one_shape():
    chance = Random(0)
    ids = [uuid.UUID(int=chance.getrandbits(128)) for _ in range(200)]
    assert {shape(f"tx_{id}") for id in ids} == {"aa_xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"}
    assert {shape(id.hex.upper()) for id in ids} == {"X" * 32}
