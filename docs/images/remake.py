"""Remakes these pictures from real runs: `python -m docs.images.remake`.

Most are of the demo. The report's needs the real streams of `benchmarks/traffic.py`.
"""

import tempfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import Browser

from benchmarks.traffic import REAL
from monitor import compare, replay
from monitor.figures.comparison import draw_comparison
from tests.support.browser import chromium, visit
from tests.support.figures import columns, rows
from tests.support.processes import Sidecar, eventually
from tests.support.two_models import two_models

FIGURES = {"roc": "digits", "confusion": "digits", "timeline": "phishing", "reference": "phishing"}

_LOADED = """() => Promise.all([...document.images].map((image) => {
  image.loading = "eager";
  return image.decode().catch(() => {});
}))"""


def keep(name: str, png: bytes) -> None:
    small = Image.open(BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


def photograph(browser: Browser, name: str, url: str, last: str) -> None:
    """The page down to the end of the element `last`."""
    page = visit(browser, url, viewport={"width": 1200, "height": 900})
    page.wait_for_selector(last)
    page.evaluate("() => Object.defineProperty(document, 'hidden', {value: true})")  # it rests
    page.evaluate(_LOADED)
    box = page.locator(last).first.bounding_box()
    clip = {"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"] + 10}
    keep(name, page.screenshot(full_page=True, clip=clip))
    page.close()


def all_degraded(demo: Sidecar) -> bool:
    return {own["state"] for own in demo.get("/v1/status").json()["alerts"]} == {"degraded"}


def of_demo(browser: Browser, folder: Path) -> None:
    demo = Sidecar(folder, "--data-dir", "data", "--snapshot-every", "5s", command="demo")
    try:
        eventually(lambda: all_degraded(demo), seconds=180)
        time.sleep(8)  # until the timeline shows the new level
        photograph(browser, "page", f"{demo.url}/?model=phishing&range=1h", "#over-time:has(img)")
        for name, model in FIGURES.items():
            keep(name, demo.get(f"/v1/snapshots/{model}/1000/latest/{name}.png").body)
        eventually(lambda: all_degraded(demo), seconds=180)
        demo.post(rows(columns(2000, skill=2.5), model="spam"))
        demo.post([{"model": "churn", "id": f"req-{n}", "score": 0.3} for n in range(50)])
        demo.post([{"model": "churn", "id": n, "label": n % 2} for n in range(50)])
        demo.post([{"model": "ranker", "label": 1, "score": 2.7}] * 50)
        photograph(browser, "cards", demo.url, ".cards:has-text('ranker')")
    finally:
        demo.stop()


def of_report(browser: Browser, folder: Path) -> None:
    log = pl.read_parquet(REAL / "flights_at_takeoff.parquet")
    log = log.filter((when := pl.col("time").dt).month().is_between(5, 6))
    is_harmed = (when.month() == 6) & when.day().is_between(20, 24) & (pl.col("origin") == "JFK")
    others = pl.Series(np.random.default_rng(0).permutation(log["score"].to_numpy()))
    log = log.with_columns(score=pl.when(is_harmed).then(others).otherwise("score"))
    log.write_parquet(file := folder / "flights.parquet")
    replay(file, windows=["1d"], segments=["origin"], report=folder / "report")
    photograph(browser, "report", (folder / "report/index.html").as_uri(), ".heat-map")


def of_comparison() -> None:
    new, old = (pl.DataFrame(own) for own in two_models(3000))
    both = pl.concat([new.with_columns(model=pl.lit("new")), old.with_columns(model=pl.lit("old"))])
    draw_comparison(compare("new", "old", both)).savefig(image := BytesIO(), format="png")
    keep("comparison", image.getvalue())


if __name__ == "__main__":
    of_comparison()
    with tempfile.TemporaryDirectory() as made, chromium() as started:
        of_report(started, Path(made))
        of_demo(started, Path(made))
