"""A visit to the live page that any browser can make: it needs only to run a script."""

import time
from urllib.parse import parse_qs, urlsplit

import numpy as np

from tests.support.figures import columns, month, rows
from tests.support.processes import eventually
from tests.support.proxy import tls_proxy

_DRAWN = """(() => {
  const images = [...document.querySelectorAll("%s img")];
  images.forEach((image) => (image.loading = "eager"));
  return images.every((image) => image.complete && image.naturalWidth) && images.length;
})()"""


def recent_month(**more):
    """It ends at the last midnight."""
    return month(start=np.datetime64(int(time.time()) // 86400 - 30, "D"), **more)


def visit_through_a_proxy(running, folder, open_page, evaluate):
    def shown(selector):
        return evaluate(f'document.querySelector("{selector}")?.innerText') or ""

    def click(selector):
        eventually(lambda: evaluate(f'!!document.querySelector("{selector}")'))
        click = 'new MouseEvent("click", {bubbles: true, cancelable: true})'
        evaluate(f'document.querySelector("{selector}").dispatchEvent({click})')

    with tls_proxy(folder, running.url) as address:
        open_page(address)
        eventually(lambda: shown("pre").startswith(f"curl {address}v1/events"))
        running.post(rows(recent_month(a_day=600, share=0.5), model="fraud"))
        eventually(lambda: "Most of it is country = BR" in shown(".fall p"))  # with no reload
        assert shown(".concern strong") == "All is well"

        click(".steps a:nth-of-type(22) rect")
        assert eventually(lambda: evaluate(_DRAWN % "#period")) == 3
        assert "600 labelled events" in shown("#period h3")
        chosen = urlsplit(evaluate("location.href"))
        assert chosen.path == "/ml/evalmon/"
        assert parse_qs(chosen.query).keys() == {"model", "window", "range", "from", "to"}
        period = shown("#period h3")

        eventually(lambda: "of 1,000 events" in shown("#figures"))
        running.post(rows(columns(5), model="fraud") + rows(columns(5), model="other"))
        click("button[name=take]")
        eventually(lambda: evaluate("document.querySelectorAll('option').length") > 2)
        assert eventually(lambda: evaluate(_DRAWN % "#over-time")) == 4
        assert evaluate("document.documentElement.scrollWidth <= innerWidth")

        open_page(chosen.geturl())
        eventually(lambda: shown("#period h3") == period)
        assert shown("h2.model") == "fraud" and " s old" in shown("#age")
