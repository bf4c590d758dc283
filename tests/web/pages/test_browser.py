from contextlib import closing

import pytest
from playwright.sync_api import expect

from monitor.web.pages.report import history_report
from tests.support.browser import launched
from tests.support.pages import HOSTILE, POORLY, WELL, paged, run, shop
from tests.support.rig import Rig, T, pairs
from tests.support.web import serving, viewing

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(chromium):
    with launched(chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """It fails its test on a script's error, a refusal by the policy, or a request to a second origin."""
    origins, faults = set(), []
    with closing(browser.new_page()) as page:
        page.clock.install()
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert not faults
    assert len(origins) == 1


def test_from_a_firing_alert_to_its_cause_and_acknowledging_it(page, dropped):
    with serving(dropped) as site:
        page.goto(site)
        page.get_by_role("link", name="fraud misses").click()
        expect(page.locator("h1")).to_contain_text("after version 8 came in, mostly country=BR")
        expect(page.locator("#before")).to_contain_text("0.67")
        expect(page.locator("#since")).to_contain_text("0.40")
        page.get_by_role("link", name="Open country=BR").click()
        expect(page.locator("h1")).to_have_text("fraud / country=BR")
        page.go_back()
        page.get_by_label("Your name").fill("Ada")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#acknowledged")).to_contain_text("Acknowledged by Ada")
    assert paged(dropped)["acknowledged_by"] == "Ada"


def test_the_keyboard_alone_searches_reads_a_chart_and_zooms(page, dropped):
    with serving(dropped) as site:
        page.goto(site)
        page.keyboard.type("/chu")
        expect(page.locator(".models tbody tr")).to_have_count(1)
        expect(page.locator("#search")).to_be_focused()
        while page.evaluate("document.activeElement.textContent") != "churn":
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.locator(".timeline").press("Home")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".tip")).to_contain_text("2026-01-15 12:05 to 12:10 UTC\n250 pairs")
        page.keyboard.press("Enter")
        expect(page.locator("#trend h2")).to_contain_text("per minute")


def test_dragging_across_a_chart_zooms(page, dropped):
    with serving(dropped) as site:
        page.goto(f"{site}/model?name=churn&range=1h")
        box = (chart := page.locator(".timeline")).bounding_box()
        ends = [{"x": box["width"] * share, "y": 50} for share in (0.505, 0.745)]
        chart.drag_to(chart, source_position=ends[0], target_position=ends[1])
        expect(page.locator("#trend h2")).to_contain_text("13:50 to 14:05 UTC")


def test_a_refresh_keeps_the_readers_place_and_a_lost_monitor_is_obvious(page, dropped):
    page.set_viewport_size({"width": 900, "height": 400})
    with serving(dropped) as site:
        page.goto(f"{site}/alerts/{paged(dropped)['id']}")
        page.get_by_text("Accept the new level").click()
        page.get_by_label("How long").select_option("24h")
        page.get_by_label("Your name").fill("Ad")
        page.evaluate("scrollTo(0, 150)")
        run(dropped, 10, shop(POORLY, "8"))
        page.clock.fast_forward("00:15")
        expect(page.locator("#trend h2")).to_contain_text("to 14:30 UTC")
        assert page.evaluate("scrollY") == 150
        page.keyboard.type("a")
        expect(page.get_by_label("Your name")).to_have_value("Ada")
        expect(page.get_by_label("How long")).to_have_value("24h")
        expect(page.get_by_role("button", name="Accept it")).to_be_visible()
        expect(page.locator("#offline")).to_be_hidden()
        page.route("**/alerts/*", lambda route: route.abort())
        page.clock.fast_forward("00:15")
        expect(page.locator("#offline")).to_contain_text("The monitor does not answer")
        page.unroute("**/alerts/*")
        page.clock.fast_forward("00:15")
        expect(page.locator("#offline")).to_be_hidden()


def test_any_name_stays_text_and_can_be_reached(page, url):
    def events(ts):
        cells = {name: {(name, name): 5, (name, "x"): 1, ("x", "x"): 5} for name in HOSTILE}
        return [e for name in HOSTILE for e in pairs(cells[name], ts, name, segments={"s": name})]

    with serving(run(Rig(url, now=T), 2, events)) as site:
        page.goto(site)
        addresses = dict(page.locator("a.name").evaluate_all("all => all.map(a => [a.textContent, a.href])"))
        for name in HOSTILE:
            page.goto(addresses[name])
            page.goto(page.get_by_role("link", name=f"s={name}", exact=True).evaluate("a => a.href"))
            expect(page.locator(".matrix tbody")).to_contain_text(name)
            expect(page.locator("h1")).to_have_text(f"{name} / s={name}")
            assert page.locator("main script, main img").count() == 0


def test_no_page_is_wider_than_a_phone(page, dropped):
    run(dropped, 1, lambda ts: pairs({(f"{i}" * 40, "0" * 40): 9 for i in range(9)}, ts, "long" * 30))
    page.set_viewport_size({"width": 340, "height": 700})
    with serving(dropped) as site:
        for path in ("", "model?name=fraud", f"model?name={'long' * 30}", "alerts", "alerts/1", "feed"):
            assert page.goto(f"{site}/{path}").ok
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, path


def test_a_phone_shows_whole_tables_and_whole_names(page, dropped):
    run(dropped, 1, lambda ts: pairs([4000, 900, 900, 9000], ts, "fraud", segments={"channel": "mobile"}))
    page.set_viewport_size({"width": 375, "height": 700})
    with serving(dropped) as site:
        page.goto(f"{site}/model?name=fraud")
        assert not any(
            page.locator(".scrolls").evaluate_all("all => all.map(e => e.scrollWidth > e.clientWidth)")
        )
        assert page.get_by_role("link", name="channel=mobile").evaluate("e => e.getClientRects().length") == 1


def test_the_theme_follows_the_system_until_it_is_switched(page, url):
    dark, light = "rgb(15, 18, 24)", "rgb(244, 245, 248)"
    page.emulate_media(color_scheme="dark")
    with serving(run(Rig(url, now=T), 1, lambda ts: pairs(WELL, ts))) as site:
        page.goto(site)
        expect(page.locator("body")).to_have_css("background-color", dark)
        page.get_by_role("button", name="Switch between").click()
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", light)


def test_signing_in_leads_on_to_the_alert(page, dropped):
    dropped.restart(http={"token": "full-token-0123456789"})
    with serving(dropped) as site:
        page.goto(f"{site}/alerts/{paged(dropped)['id']}")
        page.get_by_label("Token").fill("full-token-0123456789")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Silence the model").click()
        expect(page.locator("#silenced")).to_be_visible()


def test_a_report_needs_no_other_file(page, dropped, tmp_path):
    with viewing(dropped) as view:
        (report := tmp_path / "report.html").write_text(history_report(view, "fraud", every="1h"), "utf-8")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator(".timeline .line")).to_have_css("fill", "none")
    assert requested == [report.as_uri()]
    assert page.locator("script, a[href]").count() == 0
    page.set_viewport_size({"width": 340, "height": 700})
    assert max(page.locator("tr:has(.judged)").evaluate_all("rows => rows.map(row => row.offsetHeight)")) < 80


def test_a_phone_zooms_with_a_finger_and_chooses_dates(page, dropped):
    page.set_viewport_size({"width": 390, "height": 1200})
    with serving(dropped) as site:
        page.goto(f"{site}/model?name=churn&range=1h")
        box, screen = page.locator(".timeline").bounding_box(), page.context.new_cdp_session(page)
        for kind, shares in (("Start", [0.505]), ("Move", [0.6]), ("Move", [0.745]), ("End", [])):
            fingers = [{"x": box["x"] + box["width"] * share, "y": box["y"] + 50} for share in shares]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
        expect(page.locator("#trend h2")).to_contain_text("13:50 to 14:05 UTC")
        page.get_by_text("Choose dates").click()
        page.get_by_label("From", exact=True).fill("2026-01-15T12:30")
        page.get_by_role("button", name="Show").click()
        expect(page.locator("#trend h2")).to_contain_text("12:30 to 14:05 UTC")


def test_a_phone_fits_the_header_when_signed_in_and_every_label_of_a_matrix(page, dropped):
    cells = {(f"class_number_{i}", f"class_number_{j}"): 9 for i in range(7) for j in (0, i)}
    run(dropped, 1, lambda ts: pairs(cells, ts)).restart(http={"token": "full-token-0123456789"})
    page.set_viewport_size({"width": 390, "height": 700})
    with serving(dropped) as site:
        page.goto(f"{site}/model?name=m")
        page.get_by_label("Token").fill("full-token-0123456789")
        page.keyboard.press("Enter")
        expect(page.locator(".matrix tbody th")).to_have_count(7)
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
        assert page.locator(".top, .matrix th").evaluate_all(cut) == []
