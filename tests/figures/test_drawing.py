import warnings
from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from monitor import InputError, Monitor
from monitor.figures.catalog import BY_NAME
from monitor.figures.drawing import draw, draw_all, laid_out, page_svg, save
from monitor.figures.labels import distinct
from monitor.figures.sheets import FILE, NARROW
from monitor.settings.snapshots import Figures
from tests.support import needs
from tests.support.figures import ODD_NAMES, columns, rows, snapshot_from, texts

LONG = "electronics/computers and tablets/{}/accessories and spare parts, SECOND HAND"


def shown_texts(figure):
    """The boxes of the texts that are drawn, by text."""
    boxes, original = [], Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text() and text.get_rotation() % 90 == 0:
            boxes.append((text.get_text(), text.get_window_extent(renderer)))
        original(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    return boxes


@pytest.mark.parametrize(
    ("classes", "sheet"), [(2, FILE), (3, FILE), (15, FILE), (2, NARROW), (100, NARROW)]
)
def test_long_names_neither_overlap_nor_leave_the_figure(log_file, classes, sheet):
    names = [LONG.format(code) for code in range(classes)]
    made = columns(1500, classes)
    if classes == 2:
        made = {"label": made["label"], "scores": np.transpose([1 - made["score"], made["score"]])}
    log = log_file(rows(made, names, model=LONG, time="2027-01-02T10:00:00Z"))
    snapshot = snapshot_from(log, positive=names[1] if classes == 2 else None, reference=700)
    assert classes != 15 or snapshot["figures"] == list(BY_NAME)
    for name in snapshot["figures"]:
        canvas = laid_out(snapshot, name, False, sheet)
        boxes, whole = shown_texts(canvas.figure), canvas.figure.bbox
        if sheet.is_of_page:
            whole = canvas.extent.transformed(canvas.figure.dpi_scale_trans)
        assert len(boxes) > 8
        for text, box in boxes:
            assert whole.contains(*box.p0) and whole.contains(*box.p1), (name, text)
        for (one, box), (other, beside) in combinations(boxes, 2):
            assert not box.padded(-1.5).overlaps(beside.padded(-1.5)), (name, one, other)


def test_of_many_classes_the_worst_are_shown_and_the_figure_says_so():
    snapshot = snapshot_from(columns(3000, 30))
    aucs = {name: own["roc_auc"] for name, own in snapshot["result"]["per_class"].items()}
    shown = texts(draw(snapshot, "roc"))
    named = [text.split()[-1] for text in shown if ") class " in text]
    assert named == sorted(aucs, key=aucs.get)[:10]
    assert any("The 10 worst of 30 classes" in text for text in shown)
    assert any("The 15 of 30 classes" in text for text in texts(draw(snapshot, "confusion")))


def test_odd_names_stay_text_and_have_their_glyphs(log_file, tmp_path):
    if not any("CJK" in name for name in fontManager.get_font_names()):
        needs.missing("fonts-noto-cjk is not installed")
    snapshot = snapshot_from(log_file(rows(columns(800, len(ODD_NAMES)), ODD_NAMES, model="$a^{$")))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # as for a missing glyph
        for figure in draw_all(snapshot).values():
            figure.savefig(BytesIO(), dpi=30)
    for name in ("roc", "confusion"):
        shown = texts(draw(snapshot, name))
        assert all(any(text.endswith(own) for text in shown) for own in ODD_NAMES)
    svg = ElementTree.parse(save(snapshot, "roc", tmp_path, Figures(format="svg")))
    assert not [node for node in svg.iter() if node.tag.endswith("img")]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_script_without_a_font_is_warned_of_and_left_to_the_browser(log_file, monkeypatch):
    monkeypatch.setattr(
        fontManager, "ttflist", [f for f in fontManager.ttflist if "DejaVu" in f.name]
    )
    names = ["แมว", "बिल्ली", "dog"]
    snapshot = snapshot_from(log_file(rows(columns(300, 3), names)))
    assert any("No installed font has the letter U+" in t for t in texts(draw(snapshot, "roc")))
    svg = page_svg(laid_out(snapshot, "roc", False, NARROW)).decode()
    assert all(name in svg for name in names) and "No installed font" not in svg


def test_no_legend_covers_a_curve_on_a_logarithmic_axis():
    snapshot = snapshot_from(columns(1000, 4))
    for name in ("roc", "pairs"):
        figure = draw(snapshot, name, log_fpr=True)
        figure.draw_without_rendering()
        legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
        plots = [Bbox(axes.bbox.get_points()).padded(-1) for axes in figure.axes]
        assert legends and not any(own.get_window_extent().count_overlaps(plots) for own in legends)


def test_two_classes_have_the_positive_ones_roc_alone():
    legend = draw(snapshot_from(columns(300)), "roc").legends[0]
    assert [text.get_text().split("  ")[-1] for text in legend.get_texts()] == ["class 1", "chance"]


def test_the_threshold_curves_drop_just_above_the_highest_score():
    log = columns(3000)
    log["score"] = log["score"] * 0.62
    sweep = snapshot_from(log)["thresholds"]["per_class"]["1"]
    assert np.interp(log["score"].max() + 1e-9, sweep["threshold"], sweep["mcc"]) == 0
    assert np.interp(log["score"].max(), sweep["threshold"], sweep["mcc"]) > 0


def test_a_metric_that_is_never_defined_gets_no_panel_but_a_reason():
    label = columns(1000)["label"]
    figure = draw(snapshot_from({"label": label, "prediction": label}), "timeline")
    assert len(figure.axes) == 2
    assert any("never defined: ROC AUC" in text for text in texts(figure))
    one_class = {"label": np.ones(1000, int), "score": np.full(1000, 0.9)}
    assert "timeline" not in snapshot_from(one_class, metrics=["roc_auc"])["figures"]


def test_a_timeline_has_true_dates_and_leaves_days_without_events_empty():
    days = np.array([day for day in range(30) if not 10 <= day < 14]).repeat(300)
    times = np.datetime64("2027-06-01T00:00") + days * 1440 + np.tile(np.arange(300) * 4, 26)
    figure = draw(snapshot_from(columns(len(days)) | {"time": times}, windows=["1d"]), "timeline")
    x = figure.axes[0].lines[0].get_xdata() - np.datetime64("2027-06-01").astype(int)
    assert x[:2] == pytest.approx([0.5, 1.5]) and x[9:12] == pytest.approx(
        [9.5, np.nan, 14.5], nan_ok=True
    )
    shown = " ".join(texts(figure)[1:])
    assert "1 Jun 2027" in shown and "Jul" not in shown and "Labelled events" in shown


def test_a_timeline_marks_where_a_version_began():
    log = columns(2000) | {"model_version": ["v1"] * 1200 + ["v2"] * 800}
    snapshot = snapshot_from(log)
    assert snapshot["timeline"]["versions"] == [{"name": "v2", "seen": 1200, "time": None}]
    assert {"v2", "new version"} <= set(texts(draw(snapshot, "timeline")))


def test_the_footnote_counts_the_folds_that_are_drawn():
    log = columns(400) | {"fold": np.arange(400) // 100}
    log["label"][:100] = 0
    folds = snapshot_from(log, segments=["fold"])["folds"]
    assert len(folds["folds"]) == 3 and "3 are drawn, and 1 left out" in folds["source"]


def test_names_that_are_cut_stay_apart():
    names = [LONG.format(middle) for middle in ("a", "b", "x" * 40 + "1", "x" * 40 + "2")]
    assert len(set(distinct(names, 18))) == 4
    assert max(map(len, distinct(names, 18))) <= 18


def test_a_class_keeps_its_colour_across_figures_and_as_classes_appear():
    def colours(figure):
        legend = figure.legends[0]
        pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
        return {text.get_text().split()[-1]: line.get_color() for text, line in pairs}

    monitor = Monitor(windows=[4])
    for label in "mzmz":
        monitor.update(label, scores={"m": 0.6, "z": 0.4})
    before = colours(draw(monitor.snapshot(), "roc"))
    for label in "amzm":
        monitor.update(label, scores={"a": 0.2, "m": 0.5, "z": 0.3})
    for name in ("roc", "precision_recall"):
        after = colours(draw(monitor.snapshot(), name))
        assert (after["m"], after["z"]) == (before["m"], before["z"])
        assert len({after[own] for own in "amz"}) == 3


def test_a_logarithmic_axis_bends_a_straight_line():
    tied = snapshot_from({"label": [0, 1] * 500, "score": [0.5] * 1000})
    axes = draw(tied, "roc", log_fpr=True).axes[0]
    fpr, tpr = axes.lines[1].get_data()
    assert axes.get_xscale() == "log"
    assert np.count_nonzero((fpr > 0.001) & (fpr < 0.1)) > 50
    assert tpr == pytest.approx(fpr)


SMALL_LOGS = {
    "one event": ({"label": [1], "score": [0.9]}, {}, {"confusion", "reliability"}),
    "no scores": ({"label": list("abca"), "prediction": list("abab")}, {}, {"confused"}),
    "perfect": ({"label": [0, 1, 2] * 200, "scores": np.eye(3).tolist() * 200}, {}, {"pairs"}),
    "raw": ({"label": [0, 1, 1], "score": [-1e9, 3, 7e12]}, {"score_type": "raw"}, {"thresholds"}),
    "logits": ({"label": [0, 1, 0], "score": [40, 41, 42]}, {"score_type": "logit"}, {"roc"}),
    "reversed": ({"label": [0, 1] * 300, "score": [0.9, 0.1] * 300}, {}, {"timeline", "folds"}),
    "sorted": ({"label": [0] * 400 + [1] * 400, "score": np.linspace(0, 1, 800)}, {}, {"timeline"}),
    "no positive": ({"label": list("ab"), "scores": [{"a": 0.6, "b": 0.4}] * 2}, {}, {"roc"}),
    "absent class": (
        {"label": [0, 1, 0, 1], "scores": [[0.5, 0.3, 0.2]] * 4, "sample_weight": [0.1, 2, 0, 1]},
        {"positive": 2},
        {"roc", "pairs"},
    ),
}


@pytest.mark.parametrize("name", SMALL_LOGS)
def test_degenerate_windows_are_drawn_without_a_warning(name):
    log, settings, expected = SMALL_LOGS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figures = draw_all(snapshot_from(log, **settings), log_fpr=name == "perfect")
        shown = [text for figure in figures.values() for text in texts(figure)]
    assert expected <= figures.keys()
    assert not [text for text in shown if "nan" in text.split() or "None" in text]


def test_drawing_leaves_the_callers_style_alone_and_names_what_there_is():
    snapshot = snapshot_from({"label": list("abca"), "prediction": list("abab")})
    with matplotlib.rc_context({"font.size": 30}):
        draw(snapshot, "confusion")
        assert matplotlib.rcParams["font.size"] == 30
    with pytest.raises(InputError, match=r"no figure 'roc'\. It has: confusion"):
        draw(snapshot, "roc")
