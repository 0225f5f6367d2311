"""A real Chromium, driven by Playwright; and a page's text without any browser."""

import re
from contextlib import contextmanager
from html import unescape

from playwright.sync_api import sync_playwright

from tests.support.needs import program
from tests.support.processes import eventually

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PHONE = {"viewport": {"width": 390, "height": 720}, "is_mobile": True}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def visit(browser, url, **options):
    """The page, with its `errors` (a breach of its policy is one) and the URLs it `asked` for."""
    page = browser.new_page(**({"viewport": {"width": 1280, "height": 900}} | options))
    page.errors, page.asked = [], []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda said: said.type == "error" and page.errors.append(said.text))
    page.on("request", lambda request: page.asked.append(request.url))
    page.goto(url)
    return page


def load_images(page):
    """Scrolls to each figure, and fails unless it decodes. Returns their titles."""
    page.locator("figure img").first.wait_for()
    for image in page.locator("figure img").all():
        image.scroll_into_view_if_needed()
        image.evaluate("image => image.decode()")
    page.evaluate("() => scrollTo(0, 0)")
    return [image.get_attribute("alt") for image in page.locator("figure img").all()]


def text_of(html, id=None):
    """Of the section with that `id`, or of all. Runs of spaces are joined."""
    if id:
        html = re.search(rf'<section id="{id}".*?</section>', html, re.DOTALL)[0]
    html = re.sub(r"<(style|title)>.*?</\1>|</?code[^>]*>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def page_with(running, words, address=""):
    """The live page's HTML, once it says so."""

    def probe():
        reply = running.get(f"/{address}")
        assert reply.status == 200, running.log
        pages.append(html := reply.body.decode())
        return "data-pending" not in html and words in text_of(html) and html

    pages = []
    try:
        return eventually(probe, 40)
    except AssertionError as error:
        raise AssertionError(f"{error}\n{text_of(pages[-1]) if pages else ''}") from None


def scrolls_sideways(page):
    return page.evaluate("() => document.documentElement.scrollWidth") > page.viewport_size["width"]
