from urllib.parse import quote

import httpx
import pytest
from jsonschema import Draft202012Validator

from monitor.store import alerts, requests
from tests.support.rig import Rig, T, four, pairs
from tests.support.web import client, serving

NAMES = ["<script>", "=1+1", "a/b", "'; --", "不正検知", "a", "a/history", "a/curves", "a%2Fb", "a/", "q?x#y"]


def test_every_answer_is_as_openapi_describes_it(collapsed, database):
    web = client(collapsed(database))
    document = web.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    closed = {"schemas": {name: {"additionalProperties": False} | schema for name, schema in schemas.items()}}
    number = web.get("/api/v1/alerts?rule=drop").json()[0]["id"]
    web.post(f"/api/v1/alerts/{number}/silence", json={"by": "ana"})
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            asked = path.format(model="m", id=number if "alerts" in path else 1)
            taken = [each["name"] for each in operation.get("parameters", []) if each["in"] == "query"]
            values = {
                name: value for name, value in [("model", "m"), ("a", "m"), ("b", "m@1")] if name in taken
            }
            response = web.request(method, asked, params=values)
            assert response.status_code == 200 and response.text != "[]", path
            if described := operation["responses"]["200"]["content"].get("application/json"):
                assert described["schema"], path
                Draft202012Validator(described["schema"] | {"components": closed}).validate(response.json())
    assert web.get("/docs").status_code == web.get("/redoc").status_code == 404


def test_any_name_is_reachable(url):
    rig = Rig(url)
    for n, name in enumerate(NAMES, 1):
        rig.send(pairs([n, 0, 0, 1], model=name, segments={name: name}))
    rig.send(pairs([1, 2, 3, 4], model="..")).advance()
    # The test client would decode a path twice.
    with serving(rig) as address, httpx.Client(base_url=address) as web:
        for n, name in enumerate(NAMES, 1):
            path = f"/api/v1/models/{quote(name, safe='')}"
            assert web.get(path).json()["model"] == name
            (period,) = web.get(f"{path}/history", params={"segment": f"{name}={name}"}).json()
            assert four(period) == [n, 0, 0, 1]
        assert web.get("/api/v1/models/a/b").json()["model"] == "a/b"
        assert four(web.get("/api/v1/history?model=..").json()[0]) == [1, 2, 3, 4]
        assert "'=1+1" in web.get("/api/v1/models/=1+1/history?csv=true").text


def test_mistakes_get_their_status_and_a_way_out(collapsed):
    web = client(collapsed())
    for path, status, message in [
        ("models/n", 404, "the nearest is 'm'"),
        ("models/m/history?segment=version=2", 404, "the nearest is 'version=1'"),
        ("models/m/history?from=soon", 400, "is not a time"),
        ("models/m/history?from=1971&to=2199&every=1h", 400, "the limit is 10,000"),
        ("models/m/history?clock=wall", 400, "'prediction' or 'label'"),
        ("compare?a=m", 400, "b: "),
        ("models/m/history?form=7d", 400, "which takes clock, csv, every, from, scores, segment, to, tz"),
        ("models/m/history?segment=version=1&segment=c=NL", 400, "Give `segment` only once"),
        ("status?model=m", 400, "'model' is not a parameter of this path, which takes none"),
        ("alerts?model=n", 404, "the nearest is 'm'"),
        ("alerts/1/acknowledge", 405, "takes POST, not GET"),
        ("stats", 404, "/openapi.json lists them"),
        (f"alerts/{10**30}", 404, "There is no alert"),
    ]:
        response = web.get(f"/api/v1/{path}")
        assert response.status_code == status and message in response.json()["error"], path


def test_an_alert_is_acknowledged_silenced_and_accepted(collapsed):
    rig = collapsed()
    web = client(rig)
    path = f"/api/v1/alerts/{web.get('/api/v1/alerts?model=m&rule=drop').json()[0]['id']}"
    web.post(f"{path}/acknowledge", json={"by": "ana"})
    assert web.get(path).json()["acknowledged_by"] == "ana"

    assert "Content-Type" in web.post(f"{path}/silence", content='{"for": "1h"}').json()["error"]
    assert web.post(f"{path}/silence", json={"for": "9y"}).status_code == 400
    silence = web.post(f"{path}/silence", json={"for": "30m", "comment": "a deploy"}).json()
    assert (silence["model"], silence["until"]) == ("m", "2026-01-15T13:30:00Z")
    assert web.get("/api/v1/silences").json() == [silence]
    assert web.delete(f"/api/v1/silences/{silence['id']}").json() == []

    web.post(f"{path}/accept").raise_for_status()
    rig.advance(rig.now + 60)
    assert web.get(path).json()["history"][-1]["reason"] == "new_baseline"
    assert web.post(f"{path}/accept").status_code == 400
    left_open = web.get("/api/v1/alerts").json()
    assert [alert["rule"] for alert in left_open] == ["undefined"]
    assert "no level to accept" in web.post(f"/api/v1/alerts/{left_open[0]['id']}/accept").json()["error"]


def test_a_model_that_appears_later_is_seen(url):
    rig = Rig(url).advance()
    web = client(rig)
    assert web.get("/api/v1/models").json() == []
    rig.send(pairs([4, 1, 2, 3])).advance()
    assert four(web.get("/api/v1/models/m").json()["total"]) == [4, 1, 2, 3]


@pytest.mark.parametrize("token", [None, "sesame"])
def test_probes_show_a_failing_job_but_its_words_need_the_token(url, token):
    errors, rig = [], Rig(url, http={"token": token})
    web = client(rig, lambda: errors)
    assert (web.get("/healthz").status_code, web.get("/readyz").status_code) == (200, 503)
    rig.advance()
    assert web.get("/readyz").status_code == 200
    errors.append("The job 'tidy' failed")
    for path, status in (("/healthz", 200), ("/readyz", 503)):
        response = web.get(path)
        assert response.status_code == status
        assert response.json() == {"status": "troubled", "troubles": [] if token else errors}


def test_silencing_a_model_named_like_a_pattern_mutes_no_other(url):
    rig = Rig(url, now=T + 600, models={"*": {"floor": {"mcc": 0.5, "for": "0"}}})
    web = client(rig.send(pairs([50] * 4, model="a*") + pairs([50] * 4, model="ab")).advance())
    web.post(f"/api/v1/alerts/{web.get('/api/v1/alerts?model=a*').json()[0]['id']}/silence")
    with rig.database.read() as db:
        (silence,), firing = requests.silences_at(db, rig.now), alerts.find(db)
    assert {alert.model: silence.covers(*alert.subject, alert.rule) for alert in firing} == {
        "a*": True,
        "ab": False,
    }


def test_a_name_is_found_however_its_accent_is_typed(url):
    whole, apart = "caf\u00e9", "cafe\u0301"
    web = client(Rig(url).send(pairs([4, 1, 2, 3], model=whole, segments={"shop": whole})).advance())
    compare = "/api/v1/compare?a={0}&b={0}@shop={0}"
    for path in ("/api/v1/model?model={}", compare, "/model?name={}", "/alerts?model={}", "/?q={}"):
        assert whole in web.get(path.format(apart)).raise_for_status().text, path
