import gc
import json
import pickle
import subprocess
import sys
import threading
import time
import uuid
from decimal import Decimal
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from monitor import Client, InputError
from monitor.client import encoding
from tests.support.processes import eventually, free_port


@pytest.fixture
def stub():
    """A server that answers with the statuses in `plan` first. None hangs up without an answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.headers["Idempotency-Key"], body))
            server.may_answer.wait(30)
            if status := server.plan.pop(0) if server.plan else 200:
                receipt = {"accepted": body.count(b"\n"), "rejected": 0} if status == 200 else {}
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(json.dumps(receipt).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.plan, server.requests, server.may_answer = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def sent(stub):
    return [json.loads(line) for _, body in stub.requests for line in body.splitlines()]


def python(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_predictions_and_labels_meet_in_a_real_sidecar(sidecar, monkeypatch, caplog):
    monkeypatch.setenv("EVALMON_TOKEN", "sécret")
    running = sidecar("--limits-request", "10KiB")  # so that the client has to split its batches
    monkeypatch.setenv("EVALMON_URL", running.url)
    with Client(model="fraud") as client:
        for number in np.arange(400):
            client.log_prediction(number, np.float32(0.1 + number % 2 * 0.8))
            client.log_label(number, number % 2 == 1)
        client.log(label=1, score="high")
    assert client.counts == (800, 1, 0, 0)
    assert "not a finite number" in caplog.text
    result = running.get("/v1/results", {"Authorization": "Bearer sécret".encode()}).json()[0]
    assert (result["model"], result["confusion"]) == ("fraud", [[200, 0], [0, 200]])


def test_values_as_models_give_them(stub):
    row = np.array([[0.25, 0.75]])
    with Client(stub.url) as client:
        client.log(scores=row, score=row[:, 1], prediction=np.array(["b"]), label=pd.NA)
        row[:] = 0
        client.log({"scores": dict(zip(np.array(["a", "b"]), row[0], strict=True))}, id=np.int8(7))
        client.log_label("x", 1, time=pd.Timestamp("2027-01-02T10:00:00Z"))
        client.log_label("x", 1, time=np.datetime64("2027-01-02T10:00:00", "s"))
    assert sent(stub) == [
        {"scores": [0.25, 0.75], "score": 0.75, "prediction": "b", "label": None},
        {"scores": {"a": 0, "b": 0}, "id": 7},
        {"id": "x", "label": 1, "time": "2027-01-02T10:00:00+00:00"},
        {"id": "x", "label": 1, "time": "2027-01-02T10:00:00"},
    ]


def test_without_msgspec_the_same_is_sent():
    values = [
        *(np.float32(0.5), np.float64("nan"), float("inf"), np.array([[0.5, np.nan]]), np.True_),
        *({np.int64(1): 0.5, np.str_("é"): 0.25}, (1, None), pd.NA, pd.NaT, np.datetime64("NaT")),
        *(uuid.uuid4(), Decimal("0.25"), HTTPStatus.OK, pd.Timestamp("2027-01-02T10:00:00Z")),
    ]
    assert encoding.encode is not encoding._encode_with_json
    for event in ({"value": value} for value in values):
        plain = json.loads(encoding._encode_with_json(event), parse_constant=str)
        assert plain == json.loads(encoding.encode(event))


@pytest.mark.parametrize(
    "frame", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table], ids=lambda f: f.__module__
)
def test_many_from_a_frame_and_arrays(frame, stub):
    times = np.array(["2027-01-02T10:00", "NaT"], "datetime64[us]")
    data = frame({"id": ["a", "b"], "label": [1, None], "time": times})
    with Client(stub.url, model="m") as client:
        assert client.log_many(data, scores=np.eye(2), weight=np.ones((2, 1)), shop="x") == 2
    same = {"weight": 1, "shop": "x", "model": "m"}
    first, second = sent(stub)
    assert first.pop("time").startswith("2027-01-02T10:00:00")
    assert first == {"id": "a", "label": 1, "scores": [1, 0], **same}
    assert second == {"id": "b", "label": None, "time": None, "scores": [0, 1], **same}


def test_many_from_events_and_from_a_column_a_class(stub, caplog):
    scores = pd.DataFrame({"cat": [0.75, 0.5], "dog": [0.25, 0.5]})
    with Client(stub.url) as client:
        assert client.log_many([{"id": 1}, {"id": object()}], scores=scores) == 1
        assert client.log_many(label=[0, 1], score=[0.5]) == client.log_many(np.ones(3)) == 0
    assert sent(stub) == [{"id": 1, "scores": {"cat": 0.75, "dog": 0.25}}]
    assert client.counts == (1, 0, 3, 0) and "Pass arrays by name" in caplog.text


def test_many_with_pandas_own_types_and_gaps_in_the_model(stub):
    frame = pd.DataFrame({"model": ["a", None], "time": pd.period_range("2027-01-02", periods=2)})
    with Client(stub.url, model="m") as client:
        client.log_many(frame, age=pd.cut([1, 1], [0, 2]), took=pd.to_timedelta([1, 1], "s"))
    same = {"age": "(0, 2]", "took": "P0DT0H0M1S"}
    assert sent(stub) == [
        {"model": "a", "time": "2027-01-02T00:00:00", **same},
        {"model": "m", "time": "2027-01-03T00:00:00", **same},
    ]


def test_many_wait_for_room_and_land_at_their_index(sidecar):
    running, day = sidecar(), pd.Timestamp.now("UTC").floor("D") - pd.Timedelta(days=3)
    frame = pd.DataFrame({"label": [0, 1] * 2500}, pd.date_range(day, periods=5000, freq="s"))
    with Client(running.url, max_queued=50_000, interval=60) as client:
        assert client.log_many(frame, score=frame["label"] / 2 + 0.25) == 5000
    [result] = running.get("/v1/history?step=1d").json()
    assert (result["events"], pd.Timestamp(result["end"])) == (5000, day + pd.Timedelta(days=1))


def test_many_stop_waiting_for_a_sidecar_that_is_away(monkeypatch):
    client = Client(f"127.0.0.1:{free_port()}", max_queued=1200, timeout=0.1)
    assert client.log_many(label=[1] * 500) == 100  # of 12 bytes
    monkeypatch.setattr(client._outbox._progress, "wait", pytest.fail)
    assert client.log_many(label=[1] * 500) == 0
    assert client.counts == (0, 0, 900, 100)
    monkeypatch.undo()
    client.close(0)


def test_what_cannot_be_sent_is_counted_and_never_raised(stub, caplog):
    loop = []
    loop.append(loop)
    with Client(stub.url) as client:
        client.log(label=object())
        client.log(7)
        client.log_prediction("a", scores=loop)
        client.log(label=1, score=0.5)
    client.log(label=1, score=0.5)
    assert client.counts == (1, 0, 4, 0)
    assert "3 events dropped" in caplog.text


def test_every_try_has_the_same_key_and_body(stub):
    stub.plan = [None, 503, 429, 401]
    with Client(stub.url) as client:
        client.log(label=1, score=0.5)
        eventually(lambda: stub.requests)
        client.log(label=0, score=0.5)
    assert len(set(stub.requests[:5])) == 1 and stub.requests[5][0] != stub.requests[0][0]
    assert client.counts == (2, 0, 0, 0)


def test_a_server_that_hangs_costs_only_the_events_past_the_queue(stub, caplog):
    stub.may_answer.clear()
    with Client(stub.url, max_queued=2400, interval=0.01) as client:
        for _ in range(1000):
            client.log(label=1, score=0.5)  # 24 bytes
        assert not client.flush(0.05)
        assert client.counts == (0, 0, 900, 100)
        stub.may_answer.set()
    assert client.counts == (100, 0, 900, 0)
    assert "the queue is full" in caplog.text


def test_closing_without_a_sidecar_counts_what_is_left(caplog):
    client = Client(f"127.0.0.1:{free_port()}")
    client.log(label=1, score=0.5)
    client.close(timeout=0.1)
    assert client.counts == (0, 0, 1, 0) and "1 events dropped" in caplog.text


def test_clients_that_start_apart_send_at_the_same_moments(stub, monkeypatch):
    wait, phases = threading.Event.wait, []

    def noted(event, seconds=None):
        if threading.current_thread().name == "evalmon-client":
            phases.append(abs((time.time() + seconds + 0.1) % 0.2 - 0.1))
        return wait(event, seconds)

    monkeypatch.setattr(threading.Event, "wait", noted)
    for number in range(8):
        time.sleep(0.02)
        with Client(stub.url) as client:
            client.log(id=number)
    assert len(sent(stub)) == 8 and np.percentile(phases, 75) < 0.01


def test_threads_lose_nothing(stub):
    with Client(stub.url, interval=0.001) as client:
        threads = [
            threading.Thread(target=lambda n=n: [client.log(id=f"{n}-{i}") for i in range(20_000)])
            for n in range(4)
        ]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    assert len({event["id"] for event in sent(stub)}) == len(sent(stub)) == 80_000


def test_a_client_that_is_let_go_sends_its_events_and_ends_its_thread(stub):
    pickle.loads(pickle.dumps(Client(stub.url, model="m", interval=0.01))).log(id=1)
    gc.collect()
    eventually(lambda: sent(stub) == [{"id": 1, "model": "m"}])
    eventually(lambda: all(each.name != "evalmon-client" for each in threading.enumerate()))


def test_forks_and_exits_send_each_event_once(stub):
    script = """
import multiprocessing, os, sys
from monitor import Client
client = Client(sys.argv[1], interval=60)
client.log(id="sent before")
client.flush()
client.log(id="queued before")
if not os.fork():
    client.log(id="fork")
    sys.exit()
os.wait()
worker = multiprocessing.get_context("fork").Process(target=lambda: client.log(id="worker"))
worker.start()
worker.join()
client.log(id="last")
"""
    python(script, stub.url)
    assert [event["id"] for event in sent(stub)] == [
        "sent before",
        "fork",
        "worker",
        "queued before",
        "last",
    ]
    assert len({key for key, _ in stub.requests}) == len(stub.requests)


def test_importing_it_loads_none_of_the_engine():
    loaded = python("import sys; from monitor import Client; print(*sys.modules)").stdout.split()
    own = {name.split(".")[1] for name in loaded if name.startswith("monitor.")}
    assert own == {"client", "errors"} and "numpy" not in loaded


@pytest.mark.parametrize("url", ["ftp://localhost", "http://me:secret@localhost", "localhost:port"])
def test_a_bad_url_is_refused_when_the_client_is_made(url):
    with pytest.raises(InputError, match="URL") as refusal:
        Client(url)
    assert "secret" not in str(refusal.value)
