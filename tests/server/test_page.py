"""What the live page's script does, in a real browser."""

import os
import shlex
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import needs
from tests.support.browser import PHONE, chromium, load_images, scrolls_sideways, visit
from tests.support.figures import ODD_NAMES, columns, rows
from tests.support.visits import visit_through_a_proxy

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def test_a_newcomer_follows_the_curl_line_and_sees_figures(sidecar, browser):
    running = sidecar("--window", "1000")
    page = visit(browser, running.url)
    _, *arguments = shlex.split(page.inner_text("pre"))
    curl = [needs.program("curl"), "--fail", "--noproxy", "*", *arguments]
    subprocess.run(curl, check=True, capture_output=True)
    expect(page.locator("#metrics .tile").first).to_contain_text("1.000")  # with no reload
    expect(page.locator("pre", has_text="curl")).to_have_count(0)
    assert "ROC, one-vs-rest" in load_images(page)
    assert page.errors == []
    assert all(url.startswith(running.url) for url in page.asked)
    policy = running.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy

    running.stop(signal.SIGKILL)
    expect(page.locator("#age")).to_contain_text("No answer from the sidecar")
    page.close()


def test_through_a_tls_proxy_at_a_sub_path(sidecar, browser, tmp_path):
    running = sidecar("--window", "1000", "--segment", "country")
    page = visit(browser, "about:blank", ignore_https_errors=True)
    visit_through_a_proxy(running, tmp_path, page.goto, page.evaluate)
    assert page.errors == []
    page.close()


def test_the_age_is_by_the_servers_clock_and_failed_figures_are_tried_again(sidecar, browser):
    running = sidecar("--window", "1000")
    running.post(rows(columns(100)))
    page = visit(browser, "about:blank")
    page.clock.install(time=0)  # this browser's clock is decades behind
    page.route("**/figures/*", lambda route: route.abort(), times=3)
    page.goto(running.url)
    image = page.locator("#figures img").first
    image.scroll_into_view_if_needed()
    expect(image).not_to_have_js_property("naturalWidth", 0)
    assert len(page.errors) == 3
    assert int(page.inner_text("#age").split(", ")[1].removesuffix(" s old")) < 30

    running.process.send_signal(signal.SIGSTOP)
    page.clock.fast_forward(120_000)
    expect(page.locator("#age")).to_contain_text("2 min old")
    expect(page.locator("body")).to_have_class("old")
    page.close()


def test_the_address_follows_each_choice_and_a_choice_survives_refreshes(sidecar, browser):
    running = sidecar("--window", "1000", "--window", "1h")
    running.post(rows(columns(100)))
    page = visit(browser, f"{running.url}/#model=default&window=1h")  # as release 0.1.0 had it
    figures = page.locator("#figures")
    expect(figures).to_contain_text("of 100 events")
    assert page.url == f"{running.url}/?model=default&window=1h&range=30d"
    first = figures.locator("img").first.get_attribute("src")
    page.click("summary:text('All metrics')")
    running.post(rows(columns(100)))
    page.click("text=Take one now")
    expect(figures).to_contain_text("of 200 events")

    page.click("[aria-label=Earlier]")
    expect(figures).to_contain_text("An earlier snapshot")
    assert "An earlier snapshot" in running.get(page.url.removeprefix(running.url)).body.decode()
    running.post(rows(columns(100)))
    expect(page.locator("#metrics")).to_contain_text("300 events")
    expect(figures.locator("img").first).to_have_attribute("src", first)
    expect(page.locator("td:text('log_loss')")).to_be_visible()
    page.select_option("select", index=0)
    expect(figures).to_contain_text("The latest snapshot")
    page.go_back()
    expect(figures).to_contain_text("An earlier snapshot")
    assert page.errors == []
    page.close()


def test_with_a_token_on_a_phone_in_the_dark(sidecar, browser):
    running = sidecar("--window", "1000", env=os.environ | {"EVALMON_TOKEN": "a-long-enough-token"})
    login = {"username": "me", "password": "a-long-enough-token"}
    assert running.get("/").status == running.get("/v1/snapshots").status == 401
    page = visit(browser, running.url, http_credentials=login, color_scheme="dark", **PHONE)
    assert "Bearer $EVALMON_TOKEN" in page.inner_text("pre")
    assert not scrolls_sideways(page)
    bearer, odd = {"Authorization": f"Bearer {login['password']}"}, "<b>a&b=#</b>" + "m" * 200
    events = rows(columns(300, len(ODD_NAMES)), ODD_NAMES, model=odd)
    running.post(events + rows(columns(9), model="plain"), bearer)
    expect(page.locator(".card")).to_have_count(2)
    page.locator("[name=q]").press_sequentially("A&B")
    expect(page.locator(".card .name")).to_have_text([odd])
    assert page.url.endswith("?q=A%26B") and not scrolls_sideways(page)

    page.click(".card")
    expect(page.locator("h2.model")).to_have_text(odd)
    names = page.locator("#metrics > table td:first-child").all_inner_texts()
    assert sorted(names) == sorted(ODD_NAMES)
    page.locator("figure img").first.scroll_into_view_if_needed()
    page.locator("figure img").first.evaluate("image => image.decode()")
    assert not (scrolls_sideways(page) or page.locator("main b, td img").count())
    background = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
    assert background == "rgb(15, 16, 18)"
    page.close()
