"""Packing the history changes no row of the views."""

from collections import Counter
from contextlib import closing

from monitor.store.database import Database
from tests.support.rig import cells
from tests.upgrade import story

COUNTS = "hour, clock, model, segment, value, actual, predicted, n"


def test_the_views_give_the_rows_that_they_gave(upgraded, written, original_on_postgres):
    url = (
        f"sqlite:///{written / 'sqlite' / 'monitor.db'}"
        if upgraded.rig.database.file
        else original_on_postgres
    )
    with closing(Database(url)) as original, original.read() as db:
        for query in (f"SELECT {COUNTS} FROM mcc_counts", "SELECT * FROM mcc_history"):
            before = Counter(map(tuple, db.exec_driver_sql(query)))
            assert Counter(upgraded.rig.sql(query)) == before and len(before) > 1000


def test_settled_labels_are_in_the_view_after_a_step(upgraded):
    upgraded.run(1)
    rows = upgraded.rig.sql(
        "SELECT settled_actual, predicted, sum(n) FROM mcc_counts WHERE model = 'settling' "
        "AND clock = 'prediction' AND segment IS NULL AND settled_actual IS NOT NULL GROUP BY 1, 2"
    )
    assert {(a, p): n for a, p, n in rows} == cells(upgraded.rig.model("settling")["total"]) != {}


def test_the_names_in_use_are_active(upgraded):
    ((last_day,),) = upgraded.rig.sql("SELECT last_day FROM series WHERE model = 'steady' AND segment = ''")
    assert last_day == (story.at(0) - 1) // 86_400
