"""The three analyses in the table, the figures and the report."""

import json

import numpy as np
import pytest

from monitor import replay
from monitor.api.compare import compare
from monitor.api.replay import replay_snapshots
from monitor.figures.comparison import draw_comparison
from monitor.figures.drawing import draw
from tests.support.browser import PHONE, chromium, load_images, scrolls_sideways, visit
from tests.support.printing import assert_every_row_is_printed
from tests.support.two_models import shops, two_models, without

ODD = "<b>$a&b$</b>"
ESTIMATE = "--estimate", "--reference", 1000


@pytest.fixture
def log(log_file):
    """Labels stop after 3,000 events."""
    events = shops(two_models(4000)[0], ODD)
    return log_file(events[:3000] + without(events[3000:], "label"))


def test_the_table_keeps_the_estimate_apart(evalmon, log):
    [result] = replay(log, estimate=True, reference=1000)
    measured, estimated = evalmon("replay", log, *ESTIMATE).out.split("Estimated, not measured")
    estimate = result["estimated"]
    auc = f"{estimate['metrics']['roc_auc']:.4f}"
    assert f"{result['metrics']['roc_auc']:.4f}" in measured and auc not in measured
    for shown in (auc, f"{estimate['gap']['mcc']:+.4f}", f"{estimate['drift']['scores']:.4f}"):
        assert shown in estimated


def test_a_series_gains_columns_when_estimates_begin(evalmon, log):
    flags = "--window", 500, "--step", 5, "--metrics", "roc_auc"
    before, after = evalmon("replay", log, *ESTIMATE, *flags).out.split("\n\n")
    assert "est. roc_auc" not in before and "est. roc_auc" in after.splitlines()[0]
    assert len(before.splitlines()) + len(after.splitlines()) == 2 + 800


def test_the_timeline_goes_on_with_estimates(log):
    [snapshot] = replay_snapshots(log, estimate=True, reference=1000, windows=[500])
    line = draw(snapshot, "timeline").axes[0].lines[1]
    assert line.get_xdata().tolist() == list(range(1, 9))
    assert line.get_ydata()[-1] == round(snapshot["result"]["estimated"]["metrics"]["roc_auc"], 5)


@pytest.mark.parametrize("log_fpr", [False, True])
def test_the_figure_has_both_curves(log_file, log_fpr):
    new, old = (log_file(rows, f"{n}.jsonl") for n, rows in enumerate(two_models(3000)))
    comparison = compare(new, old)
    _, *curves = draw_comparison(comparison, log_fpr=log_fpr).axes[0].lines
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in curves]
    assert areas == pytest.approx([comparison["roc_auc"][side] for side in "ab"], abs=2e-3)


def test_a_figure_file_is_written_even_without_scores(evalmon, log_file, tmp_path):
    log = log_file([{"model": model, "label": "a", "prediction": "a"} for model in (ODD, "old")])
    assert evalmon("compare", log, "--figure", tmp_path / "roc.SVG").status == 0
    assert (tmp_path / "roc.SVG").read_text().startswith("<?xml")
    assert ".png or .svg" in evalmon("compare", log, "--figure", tmp_path / "roc.gif").err
    assert "cannot write" in evalmon("compare", log, "--figure", tmp_path / "no/roc.png").err


def test_the_reports_show_all_three_and_keep_names_as_text(evalmon, log, log_file, tmp_path):
    flags = "--segment", "shop", "--format", "json", "--report", tmp_path / "replay"
    estimate = evalmon("replay", log, *ESTIMATE, *flags).results[0]["estimated"]
    rows = [
        r | {"model": m} for m, own in zip((ODD, "old"), two_models(), strict=True) for r in own
    ]
    assert evalmon("compare", log_file(rows, "two.jsonl"), "--report", tmp_path / "two").status == 0
    comparison = json.loads((tmp_path / "two/comparison.json").read_text())
    with chromium() as browser:
        page = visit(browser, (tmp_path / "replay/index.html").as_uri(), **PHONE)
        assert f"{estimate['metrics']['roc_auc']:.3f}" in page.inner_text(".estimated .tile")
        assert page.inner_text("tr:has(.bad:text('worse')) td") == f"shop={ODD}"
        other = visit(browser, (tmp_path / "two/index.html").as_uri(), **PHONE)
        assert other.inner_text(".verdict") == comparison["verdict"]
        assert comparison["better"] == ODD and load_images(other) == ["Both ROC curves"]
        assert_every_row_is_printed((tmp_path / "two/index.html").read_text(), other.pdf(), 3)
        for each in (page, other):
            assert not (each.errors or each.locator("b").count() or scrolls_sideways(each))
