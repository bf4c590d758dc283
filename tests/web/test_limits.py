"""Large answers, and many questions at once."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event, Semaphore

import httpx

from monitor.config.http import Http
from monitor.daemon.http import HttpServer
from tests.support.rig import Rig, pairs
from tests.support.web import app, client


def test_the_largest_matrices_are_left_out_of_a_status_and_kept_for_one_model(url):
    def classes(count):
        return {(f"c{i}", f"c{(i + (i % 5 == 0)) % count}"): 1 for i in range(count)}

    sizes = {"a": 800, "b": 800, "small": 12}
    rig = Rig(url).send(event for name, count in sizes.items() for event in pairs(classes(count), model=name))
    web = client(rig.advance())
    status, alone = web.get("/api/v1/status"), web.get("/api/v1/models/a").json()
    a, b, small = status.json()["models"]
    assert len(status.content) < 100_000
    assert web.get("/api/v1/models").json() == [a, b, small]
    assert (a["total"]["matrix_omitted"], a["windows"]["1h"]["matrix"]) == (True, [])
    assert (small["total"]["matrix_omitted"], len(small["total"]["matrix"])) == (False, 12)
    assert len(alone["total"]["matrix"]) == len(alone["windows"]["1h"]["matrix"]) == 800
    for figure in ("n", "mcc", "mcc_low", "mcc_high", "metrics"):
        assert a["total"][figure] == alone["total"][figure]


def test_a_crowd_waits_its_turn_while_probes_scrapes_and_pages_answer(collapsed):
    site, entered, may_end, asked = app(collapsed()), Semaphore(0), Event(), []

    def slow(who: str):
        asked.append(who)
        entered.release()
        assert may_end.wait(60)

    site.get("/api/slow")(slow)
    with closing(HttpServer(Http(listen="127.0.0.1:0"), lambda: site)) as server:
        assert server.listening.wait(30)
        with httpx.Client(base_url=server.url, timeout=60) as web, ThreadPoolExecutor(50) as crowd:
            try:
                answers = [crowd.submit(web.get, "/api/slow?who=patient") for _ in range(50)]
                assert entered.acquire(timeout=60) and entered.acquire(timeout=60)
                with socket.create_connection(("127.0.0.1", web.base_url.port)) as impatient:
                    impatient.sendall(b"GET /api/slow?who=gone HTTP/1.1\r\nHost: localhost\r\n\r\n")
                for path in ("/healthz", "/readyz", "/metrics", "/", "/api/v1/alerts/1"):
                    assert web.get(path).status_code == 200
                assert web.post("/api/v1/alerts/1/acknowledge", json={}).status_code == 200
                assert len(asked) == 2
            finally:
                may_end.set()
            assert {answer.result().status_code for answer in answers} == {200}
    assert asked == ["patient"] * 50
