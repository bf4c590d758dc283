"""Buttons that are pressed twice, late, or by two people."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.alerts.alert import Alert
from monitor.store import alerts
from tests.support.pages import POORLY, paged, run, shop, text, with_a_drop
from tests.support.web import client


@pytest.fixture
def rig(database):
    rig = with_a_drop(database)
    yield rig
    rig.database.close()


def test_taps_that_repeat_or_come_late_undo_nobodys_work(rig):
    web, path = client(rig), f"/api/v1/alerts/{paged(rig)['id']}"

    def silence(by):
        return web.post(f"{path}/silence", json={"for": "1h", "by": by}).json()["id"]

    with ThreadPoolExecutor(4) as pool:
        (anns,) = set(pool.map(silence, ["ann"] * 4))
    rig.now += 1
    assert silence("ann") == anns
    assert web.delete(f"/api/v1/silences/{anns}").json() == []
    bobs = silence("bob")
    assert web.delete(f"/api/v1/silences/{anns}").status_code == 400
    assert [each["id"] for each in web.get("/api/v1/silences").json()] == [bobs]

    first = web.post(f"{path}/acknowledge", json={"by": "ann"}).json()
    rig.now += 60
    second = web.post(f"{path}/acknowledge", json={"by": "bob"}).json()
    assert (second["acknowledged_by"], second["acknowledged_at"]) == ("ann", first["acknowledged_at"])


def test_an_accepted_alert_does_not_look_like_a_recovery(rig):
    web, number = client(rig), paged(rig)["id"]
    assert "accepted by ann" in text(web.post(f"/alerts/{number}/accept", data={"by": "ann"}))
    run(rig, 1, shop(POORLY, version="8"))
    assert f"Accepted Alert {number}" in text(web.get(f"/alerts/{number}"))
    for path in (f"/alerts/{number}", "/alerts"):
        assert "accepted as the new level by ann" in text(web.get(path))


def test_behind_offers_no_silence_and_takes_none(rig):
    with rig.database.write() as db:
        number = next(alerts.new_ids(db))
        times = {"began_at": rig.now, "fired_at": rig.now}
        behind = Alert(
            id=number, model=None, rule="behind", severity="page", summary="Late", incident="b", **times
        )
        alerts.add(db, [behind])
    web = client(rig)
    assert "Silence" not in text(web.get(f"/alerts/{number}"))
    refusal = web.post(f"/api/v1/alerts/{number}/silence")
    assert (refusal.status_code, "cannot be silenced" in refusal.json()["error"]) == (400, True)
