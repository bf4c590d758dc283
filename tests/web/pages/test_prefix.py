"""The site under a path prefix, behind nginx."""

import html
import os
import re
import shutil
from contextlib import closing, contextmanager

import httpx
import pytest
from playwright.sync_api import expect
from pydantic import ValidationError

from monitor.config.http import Http
from monitor.demo.server import Server, free_ports
from tests.support.browser import launched
from tests.support.pages import WELL, paged, run
from tests.support.rig import Rig, pairs
from tests.support.web import client, serving

TOKEN = {"Authorization": "Bearer secret"}
NGINX = """
daemon off; master_process off; pid pid; error_log stderr info; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port};
        location /tools/mcc/ {{ proxy_pass {upstream}; }}
        location / {{ return 418; }}
    }}
}}
"""


@pytest.fixture
def proxied(dropped, url, tmp_path):
    """Starts nginx before a monitor, and gives the public address."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not nginx:
        pytest.skip("nginx is not installed (on Debian, nginx-light)")

    @contextmanager
    def start(strips=False):
        (port,) = free_ports(1)
        public = f"http://127.0.0.1:{port}/tools/mcc"
        rig = Rig(url, now=dropped.now, http={"public_url": public, "token": "secret"})
        with serving(rig) as site:
            (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, upstream=site + "/" * strips))
            server = Server([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], tmp_path / "log")
            try:
                server.wait_for("getrlimit")  # It says this once it listens.
                yield public
            finally:
                server.kill()

    return start


@pytest.mark.parametrize("strips", [False, True])
def test_every_address_stays_under_the_prefix(proxied, strips):
    with proxied(strips) as public, httpx.Client(base_url=public, headers=TOKEN, timeout=60) as web:
        for path in ["/", "/model?name=fraud", "/alerts", "/alerts/1", "/feed", "/login", "/nowhere"]:
            attributes = re.findall(r'([\w-]+)="(/[^"]*)"', web.get(path).text)
            outside = {name for name, value in attributes if not value.startswith("/tools/mcc/")}
            assert attributes
            assert outside <= {"aria-keyshortcuts", "value"}, path
        for path in ["/static/page.js", "/metrics", "/healthz", "/api/v1/models/fraud/history"]:
            assert web.get(path).status_code == 200, path
        assert web.get("/openapi.json").json()["servers"] == [{"url": "/tools/mcc"}]
        assert web.get("/alerts/?page=1").headers["location"] == "/tools/mcc/alerts?page=1"
        assert "error" in web.get("/api/v1/models/nobody").json()
        assert httpx.get(f"{public}/api/v1/status").status_code == 401


@pytest.mark.slow
def test_from_the_link_in_a_page_to_signing_out(proxied, dropped, chromium):
    answers = []
    with proxied() as public, launched(chromium) as browser, closing(browser.new_page()) as page:
        page.on("response", lambda response: answers.append((response.url, response.status)))
        alert = f"{public}/alerts/{paged(dropped)['id']}"
        page.goto(alert)
        page.get_by_label("Token").fill("secret")
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(alert)
        assert [cookie["path"] for cookie in page.context.cookies()] == ["/tools/mcc"]
        page.get_by_role("button", name="Silence the model").click()
        page.get_by_role("button", name="End the silence").click()
        page.get_by_role("link", name="Open country=BR").click()
        page.wait_for_url(f"{public}/model?*")
        page.locator(".timeline").press("Home")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        page.get_by_role("link", name="Models", exact=True).click()
        page.wait_for_url(f"{public}/")
        page.locator("#search").fill("chu")
        expect(page.locator(".models tbody tr")).to_have_count(1, timeout=20_000)
        assert page.url.startswith(f"{public}/?q=chu")
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{public}/login")
        assert not page.context.cookies()
    assert [url for url, status in answers if status >= 400 or not url.startswith(public)] == []


def test_names_that_look_like_links_or_paths_stay_as_they_are(url):
    name = 'a href="/b/history'
    rig = run(Rig(url, http={"public_url": "http://localhost/mcc/"}), 1, lambda ts: pairs(WELL, ts, name))
    web = client(rig)
    assert name in html.unescape(web.get("/mcc").text)
    assert web.get("/mcc/api/v1/models/a href=%22%2Fb%2Fhistory").json()["model"] == name
    assert web.get("/mccx").status_code == 404


@pytest.mark.parametrize("path", ["//other", '/a"b', "/a;b", "/a/../b", "/é"])
def test_a_prefix_that_a_link_or_a_cookie_cannot_carry_is_refused(path):
    with pytest.raises(ValidationError, match="its path may hold only"):
        Http(public_url=f"http://localhost{path}")
