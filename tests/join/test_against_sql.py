"""Any events, in any order and batches, with restarts, give the counts of a plain SQL query."""

from collections import Counter
from contextlib import closing
from shutil import rmtree
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.times import DAY, HOUR, MINUTE
from monitor.join import index
from monitor.join.rows import Rows
from monitor.store import intake
from tests.support.judge import hourly_counts, sql_pairs, stored_counts, stories
from tests.support.rig import Rig, T, cells

WINDOWS = {"5m": 5 * MINUTE, "1h": HOUR, "24h": DAY, "3d": 3 * DAY}


def fresh_sum(pairs, model, start, end):
    labelled = [pair for pair in pairs if pair[0] == model and pair[5] is not None]
    return Counter((actual, predicted) for *_, predicted, _, actual, at in labelled if start <= at < end)


def tell(rig, story):
    read = []
    for events, pause, between in story:
        read += events
        rig.send(events).advance(rig.now + pause + MINUTE)
        pairs = sql_pairs(read)
        assert stored_counts(rig) == hourly_counts(pairs)
        for model in rig.status()["models"]:
            assert cells(model["total"]) == fresh_sum(pairs, model["model"], 0, 2**40)
            for name, seconds in WINDOWS.items():
                start = rig.now - seconds
                start -= start % HOUR if seconds > 2 * DAY else 0
                assert cells(model["windows"][name]) == fresh_sum(pairs, model["model"], start, rig.now)
        if "cache" in between:
            rmtree(intake.cache_folder(rig.config, rig.database), ignore_errors=True)
        if "restart" in between:
            rig.restart()


def check(url, story, large):
    # The horizon is just long enough to forget nothing, so that ids cross generations.
    rig = Rig(url, now=T, windows=list(WINDOWS), horizon="21d")
    with closing(rig.database), patch.object(index, "LARGE", large):
        tell(rig, story)


@settings(max_examples=60)
@given(stories(), st.sampled_from([4, 50_000]))
def test_on_sqlite(tmp_path_factory, story, large):
    check(f"sqlite:///{tmp_path_factory.mktemp('story')}/monitor.db", story, large)


@pytest.mark.slow
@settings(max_examples=8)
@given(stories())
def test_on_postgresql(postgres_server, story):
    check(postgres_server.create_database(), story, 4)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, 5, 2**63, 2**63 + 1]), st.integers(0, 2)), max_size=30))
def test_ids_whose_hashes_nearly_collide_stay_apart_and_in_order(hashes):
    high, low = np.array(hashes, np.uint64).reshape(-1, 2).T
    order = Rows.empty().replace(high=high, low=low).order()
    assert order.tolist() == sorted(range(len(hashes)), key=hashes.__getitem__)
