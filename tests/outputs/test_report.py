import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor import replay
from monitor.events.rejections import RejectionCounts
from monitor.figures.catalog import title_in
from monitor.outputs.report import folder
from monitor.outputs.report.inputs import Given, Inputs
from tests.support.browser import PHONE, chromium, load_images, scrolls_sideways, text_of, visit
from tests.support.figures import ODD_NAMES, columns, month, rows, snapshot_from
from tests.support.printing import assert_every_row_is_printed

_CUT_OFF = """() => [...document.querySelectorAll("td, .tile")].filter((cell) =>
  cell.scrollWidth > cell.clientWidth + 1 || cell.getBoundingClientRect().right > 390).length"""


@pytest.fixture
def undrawn(monkeypatch, tmp_path):
    """Gives the text of a report without figures, which take most of the time."""
    monkeypatch.setattr(folder, "MOST_DRAWN", 0)

    def text(log, **settings):
        replay(log, report=tmp_path, **settings)
        return text_of((tmp_path / "index.html").read_text())

    return text


def test_the_page_leads_with_the_finding_stands_alone_and_prints_whole(
    evalmon, log_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(folder, "MOST_DRAWN", 1)
    model, made = "../<script>alert(1)</script>", month(share=0.4, a_day=600)
    after_midnight = rows(columns(2), time=int(made["time"][-1]) + 600, country="A")
    odd = rows(columns(300, 25), [*ODD_NAMES, *"abcdefghijklmnopq"], model=model, time=1.8e9)
    others = [e for n in range(18) for e in rows(columns(30, seed=n), model=f"m{n}", time=1.8e9)]
    flags = "--window", "1d", "--segment", "country", "--report", tmp_path / "r"
    outcome = evalmon("replay", log_file(rows(made) + after_midnight + odd + others), *flags)
    assert str(tmp_path / "r/index.html") in outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.jsonl", "r"]
    finding = "from 20 to 24 June 2027. Most of it is country = BR (0."
    assert finding in " ".join(outcome.out.split())
    last = json.loads((tmp_path / "r/default/1d/snapshot.json").read_text())
    assert len(list(tmp_path.glob("r/*/*/*.png"))) == len(last["figures"])

    alone = shutil.move(tmp_path / "r/index.html", tmp_path / "alone.html")
    with chromium() as browser:
        page = visit(browser, alone.as_uri(), offline=True)
        titles = load_images(page)
        assert titles[:3] == ["ROC AUC over time", "ROC, during and before", "ROC, one-vs-rest"]
        assert [url for url in page.asked if not url.startswith("data:")] == [alone.as_uri()]
        assert finding in page.inner_text(".concern") and "1 of 20" in page.inner_text(".concern")
        assert all(name in page.inner_text("body") for name in [model, *ODD_NAMES])
        assert page.locator("script, td img").count() == 0
        whole = page.locator("#model-default .whole")
        auc = roc_auc_score(made["label"], made["score"])
        assert f"{auc:.3f}" in whole.locator(".tile").first.inner_text()
        assert "18,002 labelled events" in whole.inner_text()
        assert whole.locator(".segments tbody tr").first.inner_text().startswith("country=BR\tfell")
        assert "2 labelled events" in page.inner_text("#model-default .window h2")
        times = page.locator(".fall [data-label^=Time]").all_inner_texts()
        assert times and all("2027-06-19" < time < "2027-06-25 03" for time in times)
        assert page.errors == []
        assert_every_row_is_printed(alone.read_text(), page.pdf(format="A4"))

        phone = visit(browser, alone.as_uri(), color_scheme="dark", **PHONE)
        phone.locator("details").evaluate_all("(all) => all.forEach((own) => (own.open = true))")
        assert not scrolls_sideways(phone) and phone.evaluate(_CUT_OFF) == 0
        svg = phone.evaluate("() => atob(document.images[0].currentSrc.split(',')[1])")
        scale = phone.locator("img").first.bounding_box()["width"] / float(
            re.search(r'width="([\d.]+)pt"', svg)[1]
        )
        assert min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg))) * scale > 10
        background = phone.evaluate("() => getComputedStyle(document.body).backgroundColor")
        assert background == "rgb(15, 16, 18)"


def test_it_says_what_was_read_and_what_was_left_out(evalmon, log_file, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MOST_DRAWN", 0)
    events = rows(columns(1000))
    events[:100] = [{"label": 1, "score": "high"}] * 100
    events[100:460] = [{"score": 0.5}] * 360
    flags = "--max-rejected", "20%", "--no-alert-drift", "--report", tmp_path
    assert evalmon("replay", log_file(events[::-1], "june.jsonl"), *flags).status == 0
    said = text_of((tmp_path / "index.html").read_text())
    assert said.startswith(
        "evalmon Replay of june.jsonl 10% of the rows are rejected, and 40% of the predictions"
    )
    for words in ("--max-rejected 20% --no-alert-drift", "Rejected 100 (bad_score)", "score score"):
        assert words in said


def test_an_address_loses_its_secrets():
    log = SimpleNamespace(rows=1, labelled=1, predictions=1, immature=0, unlabelled=0)
    log.rejections, name = RejectionCounts(), "https://me:hush@store/a.csv?signature=hush"
    inputs = Inputs.of(Given([name], f"evalmon replay '{name}'", [f"read {name} as CSV"]), log, [])
    assert "hush" not in repr(inputs) and inputs.names == "a.csv"


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ({"label": list("abab"), "prediction": list("abba")}, "since the events have no scores"),
        ({"label": [1, 1], "score": [0.2, 0.9]}, "since the events are all of one class"),
        ({"label": ["fraud", "legit"], "prediction": ["fraud"] * 2}, "Recall, macro 0.500"),
    ],
)
def test_it_says_why_curves_are_left_out_and_what_is_a_mean(undrawn, log, said):
    assert said in undrawn(log)


def test_of_many_versions_it_says_that_it_lists_some(undrawn):
    log = columns(420) | {"model_version": [f"v{n // 20}" for n in range(420)]}
    assert "Versions only the latest 20" in undrawn(log)


def test_a_column_of_folds_is_drawn_unasked_and_changes_no_result(
    evalmon, log_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(folder, "MOST_DRAWN", 0)
    made = columns(600) | {"Fold": np.arange(600) % 3}
    line = "replay", log_file(rows(made)), "--window", 200, "--format", "json"
    assert evalmon(*line, "--report", tmp_path).results == evalmon(*line).results
    snapshot = json.loads((tmp_path / "default/all/snapshot.json").read_text())
    aucs = [roc_auc_score(made["label"][n::3], made["score"][n::3]) for n in range(3)]
    for own in (snapshot, snapshot_from(made)):
        assert [fold["auc"] for fold in own["folds"]["folds"]] == pytest.approx(aucs)
        assert title_in(own, "folds") == "Mean ROC over folds"
    assert title_in(snapshot_from(columns(600)), "folds") != "Mean ROC over folds"


@pytest.mark.parametrize("window", ["1d", "100"])
def test_a_segment_that_stopped_is_dated(undrawn, window):
    made = month(fallen=(), a_day=50)
    made["country"][:100] = "ZZ"
    last = undrawn(made, segments=["country"], windows=[window]).split("Segments in it")[1]
    assert re.search(r"country=ZZ [^=]*, as of 2027-06-0[23]", last) and last.count("as of") == 1


def test_folds_are_the_full_windows_that_do_not_overlap():
    log = columns(1050)
    folds = snapshot_from(log, windows=[250], step=50)["folds"]["folds"]
    parts = np.split(np.arange(1000), 4)
    assert [fold["name"] for fold in folds][:2] == ["events 1 to 250", "events 251 to 500"]
    aucs = [roc_auc_score(log["label"][part], log["score"][part]) for part in parts]
    assert [fold["auc"] for fold in folds] == pytest.approx(aucs)


def test_many_windows_leave_a_few_folds_spread_over_the_whole_replay():
    snapshot = snapshot_from(columns(20_000), windows=[25], metrics=["mcc"])
    starts = [int(fold["name"].split()[1].replace(",", "")) for fold in snapshot["folds"]["folds"]]
    assert 6 <= len(starts) <= 12
    assert starts[-1] > 16_000
    assert len(set(np.diff(starts))) == 1
    assert list(snapshot["timeline"]["metrics"]) == ["mcc"]


@pytest.mark.parametrize(
    ("events", "settings", "said"),
    [
        (5000, {}, "No alert fired."),
        (100, {}, "too few labelled events"),
        (5000, {"alerting": False}, "turned off"),
        (100, {"floor": "mcc=0.1@1d"}, "not judged, since the events have no times"),
    ],
)
def test_silence_is_good_news_only_of_a_watched_model(undrawn, events, settings, said):
    page = undrawn(columns(events), **settings)
    assert said in page and ("No alert fired" in page) == (said == "No alert fired.")
    assert ("Nothing was watched" in page) != ("No alert fired" in page)


def test_past_the_limit_the_better_models_get_data_but_no_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MOST_DRAWN", 1)
    log = {
        "label": list("ababab"),
        "prediction": list("ababba"),
        "model": ["good"] * 4 + ["bad"] * 2,
    }
    (tmp_path / "good/all").mkdir(parents=True)
    (tmp_path / "good/all/roc.png").write_text("of an earlier report")
    assert len(replay(log, report=tmp_path)) == 2
    assert [path.name for path in tmp_path.glob("good/all/*")] == ["snapshot.json"]
    assert (tmp_path / "bad/all/confusion.png").exists()
    assert "evalmon draw good/all/snapshot.json" in (tmp_path / "index.html").read_text()


def test_a_folder_that_cannot_be_made_is_refused_before_any_result(evalmon, log_file):
    log = log_file(rows(columns(10)))
    status, out, err = evalmon("replay", log, "--format", "json", "--report", log / "report")
    assert (status, out) == (2, "")
    assert "cannot write the report" in err
