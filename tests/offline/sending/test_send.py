"""`evalmon send`, into real sidecars."""

import gzip
import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import numpy as np
import pandas as pd
import pytest
from msgspec import msgpack
from sklearn.metrics import roc_auc_score

from monitor.cli import send as command
from monitor.client.transport import Endpoint, Reply
from monitor.offline.external_sort import ExternalSort
from monitor.offline.partitions import Partitions
from monitor.offline.sending import shipment
from monitor.offline.sending.wire import PARCEL_TYPE
from tests.support.processes import EVALMON, Sidecar, eventually, free_port

DAY = 86_400
START = int(time.time()) // DAY * DAY - 32 * DAY
SETTINGS = """
windows: [300, 1h, all]
alert: {enabled: false}
models:
  shops: {segments: [shop]}
  fraud: {join: {default_label: 0, default_after: 1d}}
  coded: {map_labels: {0: 1, 1: 0}, map_predictions: {0: 1, 1: 0}, score_of: predicted}
  logits: {score_type: logit, classes: [cat, dog, fox]}
"""
_numbers = count()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("sidecar")).joinpath("evalmon.yaml").write_text(SETTINGS)
    yield (sidecar := Sidecar(folder, "--config", "evalmon.yaml"))
    sidecar.stop(signal.SIGKILL)


@pytest.fixture
def send(evalmon, running):
    return lambda *arguments: evalmon("send", *arguments, "--to", running.url)


@pytest.fixture
def model():
    return f"model-{next(_numbers)}"


def events(model, size=600, seed=0):
    """A month of them."""
    chance = np.random.default_rng(seed)
    score = chance.random(size).round(6)
    return pd.DataFrame(
        {
            "id": [f"{model}-{seed}-{number}" for number in range(size)],
            "model": model,
            "time": START + np.sort(chance.choice(30 * DAY, size, replace=False)),
            "score": score,
            "label": (chance.random(size) < score).astype(int),
        }
    )


def saved(frame, file):
    frame.to_csv(file, index=False)
    return file


def seen(sidecar, model):
    """The history is never an earlier reading."""
    reply = sidecar.get(f"/v1/history?model={model}&step=1000d")
    return sum(each["events"] for each in reply.json()) if reply.status == 200 else 0


def assert_as_replayed(running, evalmon, model, *files):
    def replayed(*flags):
        flags = ["--config", running.folder / "evalmon.yaml", "--format", "json", *flags]
        return [each for each in evalmon("replay", *files, *flags).results if not each["segment"]]

    def essence(result):
        return result["events"], result["confusion"], pytest.approx(result["metrics"]["roc_auc"])

    *_, last = replayed("--window", 300, "--step", 1_000_000)
    query = f"/v1/results?model={model}&window=300"
    eventually(lambda: seen(running, model) == last["seen"], 10)
    [now, *_] = eventually(
        lambda: [r for r in running.get(query).json() if r["seen"] == last["seen"]]
    )
    assert essence(now) == essence(last)
    days = running.get(f"/v1/history?model={model}&step=1d").json()
    expected = replayed("--window", "1d")
    assert [(d["end"], d["confusion"]) for d in days] == [
        (d["end"], d["confusion"]) for d in expected
    ]
    assert running.get(f"/v1/results?model={model}&window=1h").json()[0]["events"] == 0


@pytest.mark.parametrize("timed", ["predictions", "labels", "both"])
def test_a_backlog_lands_where_a_replay_puts_it(timed, send, running, evalmon, model, tmp_path):
    log = events(model).sample(frac=1, random_state=0)
    labels = log[["id", "label"]].assign(time=log["time"] + log.index % 7 * 9000)[:500]
    predictions = log.drop(columns=["label"] + ["time"] * (timed == "labels"))
    labels = labels.drop(columns=["time"] * (timed == "predictions")).sample(frac=1, random_state=1)
    files = saved(predictions, tmp_path / "p.csv"), "--labels", saved(labels, tmp_path / "l.csv")
    if timed == "labels":  # a replay by day would refuse predictions without a time
        assert "Sent 1,100 rows" in send(*files).out
        whole = log.drop(columns="time").merge(labels[["id", "time"]])
        files = [saved(whole, tmp_path / "whole.csv")]
    else:
        assert "Sent 1,100 rows" in send(*files).out
    assert_as_replayed(running, evalmon, model, *files)


def test_reused_ids_and_corrections_pair_as_in_a_replay(send, running, evalmon, model, log_file):
    rows = []
    for number, event in enumerate(events(model).to_dict("records")):
        label = {"id": f"{model}-{number % 50}", "label": event.pop("label")}
        wrong = label | {"label": 1 - label["label"], "time": event["time"] + 1}
        rows += [event | {"id": label["id"]}, *[wrong] * (number % 3 == 0), label]
    given = log_file(rows), "--field", "id=id"
    assert send(*given).status == 0
    assert_as_replayed(running, evalmon, model, *given)


def test_reports_come_with_the_predictions_that_mature(
    send, running, evalmon, tmp_path, monkeypatch
):
    log = events("fraud")
    reports = log.query("label == 1")[["id", "label"]].assign(time=log["time"] + DAY // 2)
    files = saved(log.drop(columns="label"), tmp_path / "p.csv"), saved(reports, tmp_path / "l.csv")
    bodies, post = [], Endpoint.post
    monkeypatch.setattr(Endpoint, "post", lambda *given: bodies.append(given[1]) or post(*given))
    assert send(*files).status == 0
    columns = msgpack.decode(bodies[1])["columns"]
    places = [at for at, label in enumerate(columns["send:label"]) if label]
    assert [columns["send:id"][at - 1] for at in places] == reports["id"].tolist()
    assert_as_replayed(running, evalmon, "fraud", *files, "--as-of", pd.Timestamp.now("UTC"))


@pytest.mark.parametrize("form", ["lists", "top two", "missing answers"])
def test_many_classes_pass_through_temporary_files(
    form, send, running, evalmon, model, log_file, monkeypatch
):
    for sorter in (ExternalSort.__init__, Partitions.__init__):  # the first default is a size
        monkeypatch.setattr(sorter, "__defaults__", (20_000, *sorter.__defaults__[1:]))
    chance, rows, labels = np.random.default_rng(0), [], []
    for event in events(model).drop(columns=["score", "label"]).to_dict("records"):
        scores, label = chance.dirichlet([1] * 5).tolist(), int(chance.integers(5))
        answer = {
            "lists": {"scores": scores},
            "top two": {"scores": {str(c): scores[c] for c in np.argsort(scores)[-2:]}},
            "missing answers": {"prediction": int(np.argmax(scores)) if scores[0] > 0.02 else None},
        }[form]
        rows.append(event | answer | {"sample_weight": int(chance.integers(1, 4))})
        labels.append({"id": event["id"], "label": label})
    given = [log_file(rows[::-1]), "--labels", log_file(labels, "labels.jsonl")]
    given += ["--missing-prediction", "wrong"] * (form == "missing answers")
    assert "Sent 1,200 rows" in send(*given).out
    monkeypatch.undo()
    assert_as_replayed(running, evalmon, model, *given)


@pytest.mark.parametrize("form", ["whole", "labels later", "matured"])
def test_a_backlog_after_live_events_does_not_displace_them(form, sidecar, evalmon, tmp_path):
    default = ["--default-label", "0", "--default-after", "1s"] * (form == "matured")
    running, log = sidecar("--window", "300", *default), events("m")
    live = events("m", 300, seed=1).assign(time=time.time() - 60).drop(columns="id")
    running.post(live.to_dict("records"))
    commands = [[saved(log, tmp_path / "whole.csv")]]
    if form != "whole":
        labels = saved(log[["id", "label"]], tmp_path / "labels.csv")
        commands = [[saved(log.drop(columns="label"), tmp_path / "p.csv")]]
        commands += [["--labels", labels]] * (form == "labels later")
    for files in commands:
        assert evalmon("send", *files, "--to", running.url).status == 0
    [result] = eventually(lambda: [each for each in running.results() if each["seen"] == 900], 10)
    assert result["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(live.label, live.score))


def test_the_sidecars_settings_apply_once(send, running, evalmon, tmp_path):
    coded = events("coded")
    coded = coded.assign(prediction=coded["score"] > 0.5, score=abs(coded["score"] - 0.5) + 0.5)
    logits = events("logits")
    logits["scores"] = np.random.default_rng(0).normal(size=(600, 3)).round(3).tolist()
    logits = logits.assign(label=np.resize(["cat", "dog", "fox"], 600)).drop(columns="score")
    for name, log in (("coded", coded), ("logits", logits)):
        file = saved(log, tmp_path / f"{name}.csv")
        assert send(file).status == 0
        assert_as_replayed(running, evalmon, name, file)
    refused = send(file, "--score-type", "probability")
    assert refused.status == 2 and "the sidecar applies this" in refused.err


def test_its_own_flags_say_how_to_read_and_the_sidecar_which_segments(send, running, tmp_path):
    log = events("shops").rename(columns={"label": "outcome", "score": "p"})
    log["time"] = pd.to_datetime(log["time"], unit="s").dt.strftime("%d %m %Y %Hh%M")
    log = log.assign(outcome=log["outcome"].map({0: "ok", 1: "bad"}), shop=log.index % 2)
    log.assign(model_version=log.index // 300).to_csv(
        file := tmp_path / "x.csv", sep=";", decimal=","
    )
    flags = "--field=label=outcome", "--field=score=p", "--time-format", "%d %m %Y %Hh%M"
    assert send(file, *flags, "--map-labels", "ok=0,bad=1").status == 0
    days = running.get("/v1/history?model=shops&step=1000d&segment=shop").json()
    assert sum(each["events"] for each in days if each["segment"] == {"shop": "1"}) == 300
    eventually(lambda: {"model_version": "1"} in [each["segment"] for each in running.results()])


def test_live_events_of_another_form_follow_a_backlog(send, running, model, tmp_path):
    log = events(model).assign(label=lambda log: log["label"].map({0: "cat", 1: "dog"}))
    log = log.assign(prob_cat=1 - log["score"], prob_dog=log["score"]).drop(columns="score")
    assert send(saved(log, tmp_path / "log.csv")).status == 0
    running.post([{"model": model, "label": 1, "score": 0.5}])  # someone's trial
    live = log.drop(columns="time")[:50].to_dict("records")
    assert running.post(live).json()["accepted"] == 50
    assert seen(running, model) == 650


def test_labels_may_count_now(send, running, model, tmp_path):
    log = events(model)
    send(saved(log.drop(columns="label"), tmp_path / "p.csv"))
    send("--labels", saved(log[["id", "label"]], tmp_path / "l.csv"), "--labels-now")
    query = f"/v1/results?model={model}&window=1h"
    eventually(lambda: running.get(query).status == 200, 10)
    assert running.get(query).json()[0]["events"] == 600


def test_a_file_is_known_again_in_any_form(send, running, model, tmp_path, monkeypatch):
    log = events(model).drop(columns="id")
    file = saved(log[:400], tmp_path / "log.csv")
    assert "Sent 400 rows" in send(file).out
    assert send(file).out.startswith(f"Sent 0 rows to {running.url}. 400 were there already")
    assert "Sent 100 rows" in send(saved(log[:500], file)).out
    (rotated := tmp_path / "log.1.gz").write_bytes(gzip.compress(file.read_bytes()))
    assert "were sent as" in send(rotated).err
    log[:500].sample(frac=1, random_state=0).to_parquet(tmp_path / "shuffled.parquet")
    assert "Sent 0 rows" in send(tmp_path / "shuffled.parquet").out
    with saved(log, file).open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert "Sent 100 rows" in send("-").out
    assert seen(running, model) == 600
    assert "Sent 600 rows" in send(file, "--again").out
    assert running.post(b"", path=f"/v1/forget?model={model}").status == 200
    assert "Sent 600 rows" in send(file).out and seen(running, model) == 600


def test_files_with_equal_rows_that_may_recur_all_count(send, running, model, log_file):
    rows = [
        {"model": model, "label": number % 2, "prediction": number // 2 % 2} for number in range(40)
    ]
    monday, tuesday = log_file(rows, "monday.jsonl"), log_file(rows, "tuesday.jsonl")
    assert [send(file).out.split()[1] for file in (monday, tuesday, monday)] == ["40", "40", "0"]
    assert "Sent 40 rows" in send(log_file(rows[::-1], "monday.jsonl")).out
    timed = events(model).to_dict("records")
    both = log_file(timed, "a.jsonl"), log_file(timed, "b.jsonl")
    assert [send(*both).out.split()[1] for _ in range(2)] == ["1,200", "0"]
    assert seen(running, model) == 1320


def test_rejected_lines_are_named_and_count_once_mended(send, running, model, tmp_path):
    log = events(model)
    broken = log.astype({"score": object})
    broken.loc[[0, 250], "score"] = "high"
    first = send(file := saved(broken, tmp_path / "log.csv"))
    assert f"{file}:252: score 'high'" in first.err and "Rejected: 2 bad_score" in first.out
    assert "Sent 2 rows" in send(saved(log, file)).out and seen(running, model) == 600
    broken["score"] = "high"
    refused = send(saved(broken, tmp_path / "bad.csv"))
    assert refused.status == 2 and "Nothing was sent" in refused.err


def test_a_label_of_an_unusual_name_is_not_passed_over(send, running, model, tmp_path):
    log = events(model).drop(columns="id").rename(columns={"label": "churned"})
    refused = send(file := saved(log, tmp_path / "log.csv"))
    assert refused.status == 2 and "--field label=churned;" in refused.err
    assert send(file, "--field", "label=churned").status == 0 and seen(running, model) == 600


def test_records_outlast_idempotency_keys_but_not_their_model(sidecar, evalmon, tmp_path):
    files = [saved(events(model), tmp_path / f"{model}.csv") for model in "ab"]
    running = sidecar("--no-alerting")
    assert evalmon("send", *files, "--to", running.url).status == 0
    running.stop(signal.SIGKILL)
    with closing(sqlite3.connect(running.data_dir / "state.sqlite")) as store, store:
        store.execute("DELETE FROM receipts")  # as after a day
    assert evalmon("forget", "a", "--data-dir", running.data_dir).status == 0
    running = sidecar("--no-alerting")
    assert "Sent 600 rows" in evalmon("send", *files, "--to", running.url).out
    assert seen(running, "a") == seen(running, "b") == 600


def test_a_last_row_that_was_cut_short_counts_once(send, running, model, tmp_path):
    text = events(model)[["model", "time", "label", "score"]].to_csv(index=False)
    (file := tmp_path / "log.csv").write_text(text[: text.index("\n", 5000) - 3])
    assert send(file).status == 0
    file.write_text(text)
    assert send(file).status == 0 and seen(running, model) == 600


OVERLAPS = {  # what is sent first, and what then
    "a run": lambda log: (log[:400].round(1), log[300:].round(1)),
    "one row": lambda log: (log[:400], log[399:]),
    "shuffled": lambda log: (log[:400], log[300:].sample(frac=1, random_state=0)),
    "both sides": lambda log: (log[100:500], log),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_an_overlap_is_refused_and_the_advice_holds(overlap, send, running, model, tmp_path):
    first, second = OVERLAPS[overlap](events(model).drop(columns="id"))
    send(saved(first, tmp_path / "week-1.csv"))
    refused = send(file := saved(second, tmp_path / "week-2.csv"))
    assert refused.status == 2 and "would count twice" in refused.err
    assert seen(running, model) == 400
    for flag in re.findall(r"--(?:since|until) \S+Z", refused.err):
        assert send(file, *flag.split()).status == 0
    assert seen(running, model) == 600


def test_a_table_whose_labels_were_filled_in_counts_each_once(send, running, model, tmp_path):
    log = events(model)
    file = saved(log.assign(label=log["label"].where(log.index % 2 == 0)), tmp_path / "table.csv")
    assert send(file).status == 0
    refused = send(saved(log, file))
    assert refused.status == 2 and "send it with --labels" in refused.err
    assert send("--labels", file).status == 0 and seen(running, model) == 600


def test_other_flags_do_not_make_a_file_new(send, running, model, tmp_path):
    log = events(model).drop(columns="id").round(1)
    log["time"] = pd.to_datetime(log["time"], unit="s")
    file, cut = saved(log, tmp_path / "log.csv"), log["time"][300]
    assert "Sent 300 rows" in send(file, "--until", cut).out
    narrow = "--since", log["time"][100], "--until", log["time"][105]
    for flags in (("--timezone", "Asia/Tokyo"), narrow):
        refused = send(file, *flags)
        assert refused.status == 2 and "with other flags" in refused.err
    assert send(file, "--since", cut).status == 0 and seen(running, model) == 600


@pytest.mark.parametrize("form", ["counts", "dates", "coarse scores"])
def test_two_shops_rows_may_be_alike(form, send, running, model, tmp_path):
    for shop in range(2):
        log = events(model, seed=shop).drop(columns="id")
        counts = {"time": START + np.arange(600) // 4 * 3600, "label": [0, 0, 1, 1] * 150}
        counts |= {"model": model, "prediction": [0, 1] * 300}
        log = {
            "counts": pd.DataFrame(counts).assign(sample_weight=(log["score"] * 9 + 1).round()),
            "dates": pd.DataFrame(counts)[: 1 + shop],
            "coarse scores": log.assign(time=log["time"] // DAY * DAY).round(2),
        }[form]
        file = saved(log, tmp_path / f"{shop}.csv")
        assert f"Sent {len(log)} rows" in send(file, "--other-events").out


@pytest.mark.parametrize("live", [slice(400, 600), slice(0, 600), slice(200, 400), slice(599, 600)])
def test_events_that_came_live_are_refused_and_the_advice_holds(
    live, send, running, model, tmp_path
):
    log = events(model).drop(columns="id")
    running.post(log[live].to_dict("records"))
    refused = send(file := saved(log, tmp_path / "log.csv"))
    assert refused.status == 2 and "--other-events" in refused.err
    assert seen(running, model) == len(log[live])
    for flag in re.findall(r"--(?:since|until) \S+Z", refused.err):
        assert send(file, *flag.split()).status == 0
    assert seen(running, model) == 600


@pytest.mark.parametrize("size", [5000, 60_000], ids=["single events", "periods"])
def test_a_few_rows_out_of_a_sent_file_are_refused(size, send, running, model, tmp_path):
    log = events(model, size).drop(columns="id")
    send(saved(log, tmp_path / "all.csv"))
    refused = send(saved(log[2100:2110], tmp_path / "part.csv"))
    assert refused.status == 2 and "would count twice" in refused.err
    assert seen(running, model) == size


def test_another_replicas_log_needs_a_flag_or_the_same_command(send, running, model, tmp_path):
    a, b, c = (saved(events(model, seed=n), tmp_path / f"{n}.csv") for n in range(3))
    assert [send(*files).status for files in ([a], [b], [a, b])] == [0, 2, 0]
    assert [send(c, "--other-events").out.split()[1] for _ in range(2)] == ["600", "0"]
    assert seen(running, model) == 1800


def test_rotated_logs_may_overlap_by_seconds(send, running, model, tmp_path):
    log = events(model).assign(time=START + np.arange(600) // 3 + np.arange(600) % 5)
    for first in (200, 400, 0):
        assert send(saved(log[first : first + 200], tmp_path / f"{first}.csv")).status == 0
    assert seen(running, model) == 600


def test_what_the_sidecar_rejects_is_named_and_not_lost(send, running, model, tmp_path):
    log = events(model)
    log.loc[590:, "time"] += 40 * DAY
    refused = send(file := saved(log, tmp_path / "log.csv"))
    assert refused.status == 2 and f"{file}:592: time" in refused.err and not seen(running, model)
    assert "Rejected: 10 future_time" in send(file, "--max-rejected", "5%").out
    assert seen(running, model) == 590


@pytest.mark.parametrize("change", ["none", "grown", "alone"])
def test_it_goes_on_from_any_request(change, send, running, evalmon, model, tmp_path, monkeypatch):
    log = events(model)
    mixed = log.assign(label=log["label"].where(log.index % 2 == 0)).sample(frac=1, random_state=0)
    labels = saved(log[["id", "label"]][1::2], tmp_path / "l.csv")
    files = saved(mixed[: 500 if change == "grown" else 600], tmp_path / "p.csv"), labels
    monkeypatch.setattr(shipment, "_A_PARCEL", 150)
    post, posts = Endpoint.post, count(1)

    def stop_after_some(*given):
        reply = post(*given)
        if next(posts) % 3 == 0:
            raise KeyboardInterrupt
        return reply

    monkeypatch.setattr(Endpoint, "post", stop_after_some)
    assert send(*files).status == 130
    saved(mixed, files[0])
    assert change != "alone" or send(labels).status in (0, 130)
    assert any(send(*files).status == 0 for _ in range(6))
    assert seen(running, model) == 600
    if change == "none":
        assert_as_replayed(running, evalmon, model, *files)


def test_it_waits_when_told_and_tries_again_when_no_answer_comes(
    send, running, model, tmp_path, monkeypatch
):
    post, pauses = Endpoint.post, []
    replies = [Reply(429, b"", 3), Reply(503, b"", 7), Reply(None, b""), Reply(None, b"")]

    def flaky(*given):
        reply = None if replies and replies[0].status else post(*given)
        return replies.pop(0) if replies else reply

    monkeypatch.setattr(Endpoint, "post", flaky)
    monkeypatch.setattr(command.time, "sleep", pauses.append)
    outcome = send(saved(events(model), tmp_path / "log.csv"))
    assert pauses[:2] == [3, 7] and "waiting for" in outcome.err
    assert "Sent 600 rows" in outcome.out and seen(running, model) == 600


def test_the_same_command_twice_at_once_counts_once(running, model, tmp_path):
    line = [
        *EVALMON,
        "send",
        saved(events(model, 50_000), tmp_path / "log.csv"),
        "--to",
        running.url,
    ]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(subprocess.call, [line, line])) == [0, 0]
    assert seen(running, model) == 50_000


def test_kills_on_either_side_leave_the_exact_count(sidecar, tmp_path):
    log, address = events("m", 60_000), f"127.0.0.1:{free_port()}"
    is_whole = log.index % 2 == 0
    log.assign(label=log["label"].where(is_whole)).to_parquet(tmp_path / "log.parquet")
    saved(log.loc[~is_whole, ["id", "label"]].sample(frac=1, random_state=0), tmp_path / "l.csv")
    flags = "--listen", address, "--window", "all", "--no-alerting"
    running = sidecar(*flags, "--limits-request", "20KiB")  # for many requests
    line = [
        *EVALMON,
        "send",
        "log.parquet",
        "--labels",
        "l.csv",
        "--to",
        address,
        "--retry-for",
        "0s",
    ]

    def sent():
        records = running.get("/v1/send/files").json()["records"].values()
        return sum(sum(record[-1][:2]) for record in records if record[-1])

    for victim in ("sender", "sidecar", "sender"):
        before = sent()
        with subprocess.Popen(line, cwd=tmp_path) as sender:
            eventually(lambda before=before: sent() > before)
            sender.kill() if victim == "sender" else running.stop(signal.SIGKILL)
        assert sender.returncode == (2 if victim == "sidecar" else -signal.SIGKILL)
        if victim == "sidecar":
            running = sidecar(*flags, "--limits-request", "20KiB")
    assert subprocess.call(line, cwd=tmp_path) == 0
    confusion = pd.crosstab(log["label"], log["score"] >= 0.5).to_numpy().tolist()
    assert eventually(lambda: running.results()[0]["confusion"] == confusion, 5)
    assert not running.value("evalmon_repeated_halves_total")


def test_a_sidecar_that_is_not_there_and_bad_parcels_get_clear_errors(evalmon, running, log_file):
    outcome = evalmon("send", log_file([]), "--to", f"127.0.0.1:{free_port()}")
    assert outcome.status == 2 and "cannot reach" in outcome.err
    uneven = {"updates": [], "columns": {"send:label": [1], "send:score": []}}
    for body in (b"{}", msgpack.encode(uneven)):
        assert running.post(body, {"Content-Type": PARCEL_TYPE}).status == 400
    odd = uneven | {"columns": {"send:label": [[1]], "send:score": [json.dumps({})]}}
    assert not running.post(msgpack.encode(odd), {"Content-Type": PARCEL_TYPE}).json()["is_taken"]


def test_a_time_without_a_zone_is_read_as_the_sidecar_reads_a_posted_one(
    sidecar, evalmon, log_file
):
    running = sidecar("--window", 10, env=os.environ | {"TZ": "Asia/Tokyo"})
    row = {"label": 1, "score": 0.9, "time": "2025-06-01 12:00:00"}
    running.post([row | {"model": "posted"}])
    assert evalmon("send", log_file([row | {"model": "sent"}]), "--to", running.url).status == 0
    assert [each["end"] for each in running.results()] == ["2025-06-01T03:00:00Z"] * 2
