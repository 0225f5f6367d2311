"""The live page and the report in Debian's Firefox, which Playwright cannot drive."""

import base64

import pytest
from selenium import webdriver

from monitor import replay
from tests.support.figures import columns
from tests.support.needs import program
from tests.support.printing import assert_every_row_is_printed
from tests.support.visits import visit_through_a_proxy


@pytest.fixture(scope="module")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.accept_insecure_certs = program("firefox-esr"), True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # so it reaches only loopback
    options.set_preference("network.proxy.type", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")  # it never fetches a driver
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
            yield driver


def test_the_live_page_through_a_tls_proxy_at_a_sub_path(sidecar, firefox, tmp_path):
    running = sidecar("--window", "1000", "--segment", "country")
    evaluate = lambda script: firefox.execute_script(f"return {script}")  # noqa: E731
    visit_through_a_proxy(running, tmp_path, firefox.get, evaluate)


def test_the_report_is_drawn_and_printed_whole(firefox, tmp_path):
    made = columns(600, 25)
    replay({"label": made["label"], "prediction": made["scores"].argmax(axis=1)}, report=tmp_path)
    firefox.get((tmp_path / "index.html").as_uri())
    widths = firefox.execute_script("return [...document.images].map((i) => i.naturalWidth)")
    assert len(widths) > 3 and all(widths)
    pdf = base64.b64decode(firefox.print_page())
    assert_every_row_is_printed((tmp_path / "index.html").read_text(), pdf)
