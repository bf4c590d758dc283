"""Packing the history changes no row of the views."""

from collections import Counter
from contextlib import closing

from monitor.store.database import Database
from tests.upgrade import story


def test_the_views_give_the_rows_that_they_gave(upgraded, written, original_on_postgres):
    url = (
        f"sqlite:///{written / 'sqlite' / 'monitor.db'}"
        if upgraded.rig.database.file
        else original_on_postgres
    )
    with closing(Database(url)) as original, original.read() as db:
        for query in ("SELECT * FROM mcc_counts", "SELECT * FROM mcc_history"):
            before = Counter(map(tuple, db.exec_driver_sql(query)))
            assert Counter(upgraded.rig.sql(query)) == before and len(before) > 1000


def test_the_names_in_use_are_active(upgraded):
    ((last_day,),) = upgraded.rig.sql("SELECT last_day FROM series WHERE model = 'steady' AND segment = ''")
    assert last_day == (story.at(0) - 1) // 86_400
