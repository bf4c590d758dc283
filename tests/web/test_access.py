import logging

import pytest
from pydantic import ValidationError

from monitor.config.http import Http
from monitor.core.times import DAY
from monitor.web.access import COOKIE
from tests.support.rig import Rig
from tests.support.web import client

TOKENS = {"token": "to-write", "read_token": "to-read"}
ACKNOWLEDGE = "/api/v1/alerts/1/acknowledge"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def acknowledged(rig):
    return any(alert["acknowledged_at"] for alert in rig.status()["alerts"])


@pytest.mark.parametrize("listen", ["0.0.0.0:8080", ":8080", "[::]:8080", "192.0.2.1:80", "monitor.test:80"])
def test_any_address_but_loopback_needs_a_token(listen):
    with pytest.raises(ValidationError, match="needs a token"):
        Http(listen=listen)
    assert Http(listen=listen, read_token="to-read").needs_a_token


def test_addresses_and_tokens_are_checked():
    local = [Http(listen=listen).address for listen in ("9000", "localhost:1", "[::1]:80")]
    assert local == [("127.0.0.1", 9000), ("localhost", 1), ("::1", 80)]
    for wrong in (
        {"listen": "localhost"},
        {"listen": "127.0.0.1:70000"},
        {"token": " "},
        {"token": "same", "read_token": "same"},
        {"public_url": "monitor.test"},
    ):
        with pytest.raises(ValidationError):
            Http(**wrong)


def test_only_the_probes_are_open_without_the_token(url):
    web = client(Rig(url, http=TOKENS).advance())
    described = web.get("/openapi.json", headers=bearer("to-read")).json()["paths"]
    for headers in ({}, bearer("to-writ"), bearer(""), {"Authorization": "Bearer é".encode("latin-1")}):
        let_in = [
            path
            for path, methods in (described | {"/": ["get"], "/openapi.json": ["get"]}).items()
            for method in methods
            if web.request(method, path.format(model="m", id=1), headers=headers).status_code != 401
        ]
        assert let_in == ["/healthz", "/readyz"]


def test_the_read_token_changes_nothing(collapsed):
    rig = collapsed(http=TOKENS)
    web = client(rig)
    assert web.get("/metrics", headers=bearer("to-read")).status_code == 200
    assert web.post(ACKNOWLEDGE, headers=bearer("to-read")).status_code == 403
    web.post("/login", data={"token": "to-read"}, follow_redirects=False)
    assert (web.get("/api/v1/status").status_code, web.post(ACKNOWLEDGE).status_code) == (200, 403)
    assert not acknowledged(rig)
    assert web.post(ACKNOWLEDGE, headers=bearer("to-write")).status_code == 200 and acknowledged(rig)


def test_a_browser_signs_in_and_returns_to_its_page(collapsed, caplog):
    caplog.set_level(logging.DEBUG)
    rig = collapsed(http=TOKENS)
    web = client(rig, follow_redirects=False)
    sent_away = web.get("/alerts/1?x=1", headers={"Accept": "text/html"})
    assert sent_away.headers["location"] == "/login?next=%2Falerts%2F1%3Fx%3D1"
    assert "failed=1" in web.post("/login", data={"token": "guess"}).headers["location"] and not web.cookies
    signed_in = web.post("/login", data={"token": "to-write", "next": "/alerts/1?x=1"})
    assert signed_in.headers["location"] == "/alerts/1?x=1"
    assert "HttpOnly" in signed_in.headers["set-cookie"]
    assert web.post(ACKNOWLEDGE).status_code == 200
    assert "to-write" not in signed_in.headers["set-cookie"] + caplog.text
    web.post("/logout")
    assert web.get("/api/v1/status").status_code == 401


def test_a_session_ends_in_time_and_with_its_token(url):
    rig = Rig(url, http=TOKENS)
    web = client(rig, follow_redirects=False)
    for end in (lambda: setattr(rig, "now", rig.now + 31 * DAY), lambda: rig.restart(http={"token": "new"})):
        web.post("/login", data={"token": "to-write"})
        assert web.get("/api/v1/status").status_code == 200
        end()
        assert web.get("/api/v1/status").status_code == 401


def test_signing_in_never_leads_to_another_site(url):
    web = client(Rig(url, http=TOKENS), follow_redirects=False)
    for wanted in ("https://other.test", "//other.test", "/\\other.test", "/\t/other.test"):
        assert web.post("/login", data={"token": "to-write", "next": wanted}).headers["location"] == "/"


def test_nothing_is_changed_from_another_site(collapsed):
    rig = collapsed()
    web = client(rig)
    for headers in (
        {"Origin": "https://other.test"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.test:8080", "Sec-Fetch-Site": "same-origin"},
    ):
        assert web.post(ACKNOWLEDGE, headers=headers).status_code == 403, headers
    assert not acknowledged(rig)
    assert web.post(ACKNOWLEDGE, headers={"Origin": "http://127.0.0.1:8080"}).status_code == 200


def test_without_a_token_only_its_own_names_are_answered(url):
    web = client(Rig(url, http={"public_url": "https://monitor.test/"}))
    hosts = {"localhost:1": 200, "[::1]:1": 200, "monitor.test": 200, "localhost.other.test": 403, "[": 403}
    assert {host: web.get("/api/v1/status", headers={"Host": host}).status_code for host in hosts} == hosts


def test_a_long_body_is_refused_and_every_answer_has_the_security_headers(url):
    web = client(Rig(url, http=TOKENS))
    answers = [web.get("/healthz"), web.get("/metrics"), web.post("/login", content=b"x" * 20_000)]
    assert [response.status_code for response in answers] == [200, 401, 413]
    for response in answers:
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        assert response.headers["x-content-type-options"] == "nosniff"


def test_signing_out_ends_a_copied_cookie_on_every_worker_and_no_other_session(collapsed, database):
    rig = collapsed(database, http=TOKENS)
    mine, other = client(rig, follow_redirects=False), client(rig, follow_redirects=False)
    for web in (mine, other):
        web.post("/login", data={"token": "to-write"})
    copied = {"Cookie": f"{COOKIE}={mine.cookies[COOKIE]}"}
    running = client(rig, headers=copied)
    assert running.get("/api/v1/status").status_code == 200
    mine.post("/logout")
    for web in (running, client(Rig(database, now=rig.now, http=TOKENS), headers=copied)):
        assert (web.get("/api/v1/status").status_code, web.post(ACKNOWLEDGE).status_code) == (401, 401)
    assert not acknowledged(rig)
    mine.post("/login", data={"token": "to-write"})
    assert mine.get("/api/v1/status").status_code == other.get("/api/v1/status").status_code == 200


def test_a_button_pressed_after_the_session_has_ended_leads_to_signing_in(collapsed):
    rig = collapsed(http=TOKENS)
    page = client(rig).post("/alerts/1/acknowledge", headers={"Accept": "text/html"}).text
    assert "Your session has ended, so that was not done" in page and 'name="next" value="/alerts/1"' in page
    assert not acknowledged(rig)
