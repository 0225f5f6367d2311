"""Results in a notebook."""

import base64
import io
import json
import posixpath
import re
from html.parser import HTMLParser

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.image import imread
from nbclient import NotebookClient
from sklearn.metrics import f1_score, roc_auc_score

from monitor import InputError, Monitor, Results, replay
from tests.support.needs import ROOT

ODD = ["<script>alert(1)</script>", "../a=b", "../a:b", "$x$ & y", "é" * 120, "é" * 120 + "x", "."]


@pytest.fixture(scope="module")
def log():
    chance = np.random.default_rng(0)
    score = chance.random(960)
    columns = {"score": score, "label": (chance.random(960) < score).astype(int)}
    time = pd.date_range("2026-03-01", periods=960, freq="6min")
    return pd.DataFrame(columns | {"shop": chance.choice(["a", "b"], 960)}, time)


@pytest.fixture(scope="module")
def results(log):
    return replay(log, windows=["1d"], segments=["shop"])


def test_they_are_a_list_of_dictionaries(results):
    assert json.loads(json.dumps(results)) == results and type(results[0]) is dict


def test_frames_are_tidy_and_alike(results, log):
    frame = results.to_pandas()
    assert not frame.duplicated(["model", "segment", "window", "end", "metric"]).any()
    auc = frame.query("metric == 'roc_auc' and segment == 'shop=a'")
    days = log.query("shop == 'a'").resample("D", label="right")
    assert auc["value"].tolist() == pytest.approx(
        [roc_auc_score(d.label, d.score) for _, d in days]
    )
    assert auc["end"].tolist() == [day.tz_localize("UTC") for day, _ in days]
    assert (auc["low"] < auc["value"]).all() and (auc["value"] < auc["high"]).all()
    by_class = results.to_pandas(per_class=True, wide=True).query("segment == ''")
    first = log[:240]
    assert by_class["f1"][:2].tolist() == pytest.approx(
        f1_score(first.label, first.score >= 0.5, average=None)
    )
    for options in ({}, {"wide": True}, {"per_class": True}):
        for some in (results, Results()):
            assert some.to_polars(**options).equals(pl.from_pandas(some.to_pandas(**options)))


def test_flat_keys_and_values_are_as_mlflow_wants_them():
    """The rules are those of mlflow.utils.validation, with Windows' lack of colons."""
    rows = [
        {"model": name, "shop": name, "label": label, "prediction": predicted}
        for name in ODD
        for label, predicted in [(name, name), (name, "b"), ("b", "b"), ("b", name)]
    ]
    flat = replay(rows, segments=["shop"], windows=[4, "all"]).flat(per_class=True)
    for key, value in flat.items():
        assert re.fullmatch(r"[/\w.\- ]{1,250}", key) and posixpath.normpath(key) == key
        assert not key.startswith(("..", "/")) and type(value) is float and np.isfinite(value)
    assert sum(key.endswith("/accuracy") for key in flat) == len(ODD) * 2 * 2


def test_flat_has_the_last_of_each_series(results):
    *_, last = (each for each in results if each["segment"] == {"shop": "b"})
    assert results.flat()["shop.b/roc_auc_low"] == last["intervals"]["roc_auc"]["low"]


def test_the_table_shows_users_text_as_text_and_stays_short():
    class Page(HTMLParser):
        def handle_starttag(self, tag, _):
            tags.append(tag)

        def handle_data(self, data):
            texts.append(data)

    tags, texts = [], []
    log = {"model": ODD[0], ODD[3]: ODD[0], "label": [0, 1] * 50, "score": [0.2, 0.9] * 50}
    Page().feed(replay(log, windows=[2], segments=[ODD[3]])._repr_html_())
    assert set(tags) == {"table", "thead", "tbody", "tr", "th", "td"} and tags.count("tr") == 22
    assert {ODD[0], f"{ODD[3]}={ODD[0]}", "… 80 more"} <= set(texts)


def test_the_plot_has_a_line_for_each_series(results):
    [axes] = results.plot("mcc", segments=True).axes
    whole = [each["metrics"]["mcc"] for each in results if not each["segment"]]
    assert len(axes.lines) == 3 and axes.lines[0].get_ydata().tolist() == whole
    assert str(axes.lines[0].get_xdata()[0]).startswith("2026-03-02T00:00")
    with pytest.raises(InputError, match="Did you mean 'roc_auc'"):
        results.plot("rocauc")


@pytest.mark.parametrize(
    "given",
    [
        lambda log: ([log], {}),
        lambda log: ([log.tz_localize("UTC").tz_convert("Asia/Tokyo")], {}),
        lambda log: ([log.to_period("min")], {}),
        lambda log: ([], {"label": log["label"], "score": log["score"].to_numpy()}),
        lambda log: ([log.assign(ts=log.index).shift(1, "D")], {}),  # a column beats it
    ],
)
def test_an_index_of_times_is_the_time(given, log):
    monitor, (frame, columns) = Monitor(timezone="UTC", clock=lambda: 1_772_900_000), given(log)
    monitor.update_many(*frame, **columns)
    assert [(day["end"][:10], day["events"]) for day in monitor.history()] == [
        (f"2026-03-0{day}", 240) for day in range(2, 6)
    ]


def test_the_example_notebook_runs_in_a_fresh_kernel_and_shows_its_pictures(tmp_path):
    notebook = nbformat.read(ROOT / "docs/examples/digits.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    shown = [output["data"] for output in outputs if "data" in output]
    pictures = [base64.b64decode(data["image/png"]) for data in shown if "image/png" in data]
    assert [imread(io.BytesIO(picture)).std() > 0.05 for picture in pictures] == [True, True]
    assert "scanner=south" in shown[0]["text/html"]
    assert "scanner" in (tmp_path / "digits-report/index.html").read_text()
