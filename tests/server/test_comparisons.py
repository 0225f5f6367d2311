"""The three analyses of a real sidecar."""

import signal
import subprocess

import pandas as pd
from playwright.sync_api import expect
from pytest import approx

import monitor
from tests.support import needs
from tests.support.browser import PHONE, chromium, scrolls_sideways, visit
from tests.support.processes import eventually
from tests.support.two_models import numbers_of, shops, two_models, without

ODD = "<b>a&b</b>"


def test_json_prometheus_and_the_page_agree_after_a_kill(sidecar):
    flags = "--compare", f"{ODD},old", "--compare", "old,typo", "--window", "1h"
    flags += "--segment", "shop", "--estimate", "--reference", 1000
    running, (new, old) = sidecar(*flags), (shops(rows, ODD) for rows in two_models(3000))
    running.post([row | {"model": ODD} for row in new[:2000]])
    running.stop(signal.SIGKILL)
    running = sidecar(*flags)
    running.post([row | {"model": "old"} for row in old[:2000]])
    running.post([row | {"model": ODD} for row in without(new[2000:], "label")])
    eventually(lambda: running.value("evalmon_estimated_window_events", model=ODD))

    comparison, lacking = running.get("/v1/comparisons").json()
    expected = monitor.compare(pd.DataFrame(new[:2000]), pd.DataFrame(old[:2000]))
    assert numbers_of(comparison) == approx(numbers_of(expected))
    assert "typo has no labelled events" in lacking["verdict"]
    pair = {"a": ODD, "b": "old", "window": "1h"}
    for part in ("difference", "low", "high", "p"):
        assert (
            running.value(f"evalmon_comparison_{part}", metric="mcc", **pair)
            == comparison["mcc"][part]
        )
    assert running.value("evalmon_comparison_events", **pair) == 2000
    assert running.value("evalmon_comparison_paired", **pair) == 1
    assert running.value("evalmon_comparison_p", b="typo") is None

    worst = running.get("/v1/segments").json()
    evidence = [s for s in running.samples() if s.name == "evalmon_worst_segment_evidence"]
    assert [sample.value for sample in evidence] == [each["evidence"] for each in worst]
    assert len(worst) == 20 and worst[0]["segment"] == {"shop": ODD}
    promtool = [needs.program("promtool"), "check", "metrics"]
    subprocess.run(promtool, input=running.get("/metrics").body, check=True)

    with chromium() as browser:
        page = visit(browser, running.url, **PHONE)
        page.click(".card:has-text('a&b')")
        estimate = running.value("evalmon_estimated_roc_auc", model=ODD)
        expect(page.locator(".estimate .tile").first).to_contain_text(f"{estimate:.3f}")
        expect(page.locator(".segments tbody tr").first).to_contain_text(f"shop={ODD}worse")
        expect(page.locator(".comparison .verdict")).to_have_text(comparison["verdict"])
        page.locator(".comparison img").scroll_into_view_if_needed()
        page.locator(".comparison img").evaluate("image => image.decode()")
        assert not (page.errors or page.locator("main b").count() or scrolls_sideways(page))


def test_a_monitor_compares_single_events():
    live = monitor.Monitor(compare="new,old", windows=[1000])
    for model, rows in zip(("new", "old"), two_models(), strict=True):
        for row in rows:
            live.update(model=model, **row)
    [comparison] = live.comparisons()
    assert (comparison["paired"], comparison["events"], comparison["better"]) == (True, 400, "new")


def test_followed_csv_files_pair_by_id(sidecar, tmp_path):
    for model, rows in zip(("new", "old"), two_models(), strict=True):
        pd.DataFrame(rows).assign(model=model).to_csv(tmp_path / f"{model}.csv", index=False)
    running = sidecar("new.csv", "old.csv", "--compare", "new,old", "--window", 1000)
    eventually(lambda: running.value("evalmon_comparison_paired") == 1)
    assert running.value("evalmon_comparison_events") == 400
