"""What the live page of real sidecars says. It is all in the HTML, so these need no browser."""

import re
import signal
from html import unescape
from pathlib import Path

import numpy as np

from tests.support.browser import page_with, text_of
from tests.support.figures import columns, declining, rows
from tests.support.visits import recent_month


def cards(html):
    """Their texts, by name."""
    every = re.findall(r'<a class="card.*?</a>', html, re.DOTALL)
    return {text_of(re.search(r'"name">(.*?)<', own)[1]): text_of(own) for own in every}


def test_an_episode_is_told_with_its_events_and_outlives_a_restart_but_not_its_model(sidecar):
    flags = "--window", "1000", "--segment", "country", "--snapshot-grace", "1ms"
    running, made = sidecar(*flags), recent_month(fallen=range(26, 30), share=0.4, a_day=700)
    running.post(rows(made | {"id": np.char.add("r-", np.arange(21_000).astype(str))}))
    html = page_with(running, "Most of it is country = BR")
    assert re.search(r"Worse than usual for [45] days ROC AUC has fallen from", text_of(html))
    wrong = [int(id) for id in re.findall(r'"Id">r-(\d+)', html)]
    assert len(wrong) > 3 and min(wrong) > 25 * 700
    assert all((made["score"][row] >= 0.5) != made["label"][row] for row in wrong)
    assert re.search(r"country=BR [^=]*worse", text_of(html, "metrics"))
    assert re.search(r'class="heat">\s*<span>country = BR', html)
    timeline = running.get("/" + re.search(r'<img src="(.*?)" alt="ROC AUC over', html)[1])
    assert b"usual range" in timeline.body and b"episode" in timeline.body
    assert "matplotlib" not in Path(f"/proc/{running.process.pid}/maps").read_text()

    running.post(rows(columns(3000, skill=2.2)))
    page_with(running, "Resolved")
    running.stop(signal.SIGTERM)
    running = sidecar(*flags)
    assert "ROC AUC fell from its usual" in text_of(page_with(running, "1 episode in the last 30"))
    assert "No labelled event" not in text_of(page_with(running, "last hour", "?range=1h"))
    running.post(b"", path="/v1/forget?model=default")
    assert "No events yet" in text_of(page_with(running, "evalmon"))
    assert "default" not in (running.data_dir / "episodes.jsonl").read_text()


def test_what_an_address_names_in_vain_gets_a_notice(sidecar):
    running = sidecar("--window", "1000")
    assert "markupsafe" not in Path(f"/proc/{running.process.pid}/maps").read_text()  # unvisited
    running.post(rows(columns(500), model="fraud"))
    for address, words in {
        "model=fruad": "There is no model 'fruad'. Did you mean 'fraud'?",
        "window=5m": "There is no window 5m. This is 1000.",
        "range=9y": "There is no range 9y.",
        "taken=2020-01-01T00:00:00Z": "No snapshot of 2020-01-01T00:00:00Z is kept.",
        "from=noon&to=%2B": "The address names no period",
        "from=2020-01-01T00:00:00Z&to=2020-01-02": "holds nothing on 1 January 2020",
        "from=5&to=2": "The period must end after it begins",
        "from=2020-01-02&to=2020-01-01": "The period must end after it begins",
        "from=700&to=900": "The history holds nothing of events 701 to 900",
        "from=200&to=400": "Events 201 to 400 200 labelled events",
    }.items():
        html = page_with(running, words, f"?{address}")
        kept = re.search(r'data-address="(.*?)"', html)[1]
        assert not kept or address.partition("&")[0] in unescape(kept)
    assert running.get("/figures/0123.svg").status == 404


def test_each_card_says_what_is_wrong_and_the_worst_come_first(sidecar):
    running = sidecar("--window", "1000", "--floor", "roc_auc=0.7@5000")
    long = "payments/risk/eu-west/{}/gradient-boosting/champion/2027-01".format
    good = rows(columns(1500, skill=2.5))
    for name in ("renamed", *map(long, "ab")):
        running.post([event | {"model": name} for event in good])
    running.post([event | {"model": "z-broken"} for event in declining(6000)])
    running.post(rows(columns(300, skill=0.2), model="y-floor"))
    running.post([{"model": "renamed", "verdict_": e["label"], "score": e["score"]} for e in good])
    running.post([{"model": "ids", "id": f"req-{n}", "score": 0.3} for n in range(20)])
    running.post([{"model": "ids", "id": n, "label": n % 2} for n in range(20)])
    running.post([{"model": "ref", "txn_ref": n, "score": 0.3} for n in range(20)])
    running.post([{"model": "ref", "txn_ref": n, "label": n % 2} for n in range(20)])
    running.post([{"model": "logits", "label": 1, "score": 7}] * 20)
    html = page_with(running, "6 of 8 models need a look")
    shown = cards(html)
    assert list(shown)[:2] == ["z-broken", "y-floor"] and list(shown)[-2:] == [*map(long, "ab")]
    assert "<title>(6) evalmon" in html
    for name, *said in [
        ("z-broken", "degraded", "Worse than usual for", "reset-reference --model z-broken"),
        ("y-floor", "below floor", "ROC AUC over 5000 events is 0.", "below 0.7."),
        (
            "renamed",
            "labels stopped",
            "last 1,500 predictions",
            "'score'",
            "--field label=verdict_",
        ),
        ("ids", "the id 'req-19', and a label '19'", "--field id=NAME"),
        ("ref", "'txn_ref', 'score'", "--field id=txn_ref"),
        ("logits", "Its events are rejected", "--score-type logit"),
        (long("a"), " ok "),
    ]:
        assert all(words in shown[name] for words in said), shown[name]
    assert "--field score=NAME; for a column" not in shown["ref"]
    assert list(cards(page_with(running, "models", "?q=EU-west+/b/"))) == [long("b")]
    floors = text_of(page_with(running, "Floors", "?model=y-floor"), "floors")
    assert "ROC AUC below 5000 300" in floors


def test_a_firing_segment_is_on_its_models_card_and_first_in_its_table(sidecar):
    running = sidecar("--window", "1000", "--segment", "country", "--alert-segments")
    running.post(rows(recent_month(fallen=range(24, 30), share=0.03)))
    page_with(running, "country = BR has been worse")  # the card may be a moment behind the story
    html = page_with(running, "In country = BR, ROC AUC has fallen")
    assert "country = BR has been worse than usual for" in text_of(html, "health")
    assert re.search(r"Accuracy country=BR degraded: its alert fires", text_of(html, "metrics"))
    assert ">ok<" not in re.search(r'id="health".*?</section>', html, re.DOTALL)[0]


def test_the_schema_shows_before_any_label_and_a_doubted_one_is_not_offered(sidecar, log_file):
    running = sidecar(log_file([{"model": "new", "id": 1, "proba": 0.3}], "followed.jsonl"))
    running.post([{"model": "sure", "label": y, "pred": y, "score": 0.9} for y in (0, 1)])
    running.post([{"label": 1, "score": "<i>high</i>"}])
    html = page_with(running, "No labels yet", "?model=new")
    assert "score proba" in text_of(html, "schema") and '"new"' in text_of(html, "schema")
    for words in ("followed.jsonl ok", "Waiting for a label 1", "bad_score: 1", "<i>high</i>"):
        assert words in text_of(html, "ingestion")
    html = page_with(running, "--score-of predicted", "?model=sure")
    assert "Settings to paste" not in html


def test_the_numbers_are_the_results_with_what_was_asked_for(sidecar):
    asked = "--at-fpr=0.1%", "--at-top=0.05", "--cost=fp=0.001,fn=0.02", "--floor=cost=1e-5@1000"
    running = sidecar("--window", "1000", *asked)
    running.post(rows(columns()))
    html, [result] = page_with(running, "Above its limit"), running.results()
    metrics, mcc, said = result["metrics"], result["intervals"]["mcc"], text_of(html, "metrics")
    assert f"MCC {metrics['mcc']:.3f} {mcc['low']:.3f} to {mcc['high']:.3f}" in said
    assert all(title in said for title in ("Recall at 0.1% FPR", "Precision in top 5%"))
    assert f"Least cost {metrics['best_cost']:#.3g}" in said
    assert f"threshold {metrics['best_threshold_cost']}" in said
