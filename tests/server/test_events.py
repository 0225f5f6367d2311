import gzip
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse

import pytest

from tests.support.processes import Sidecar, eventually

GOOD, BAD = {"label": 1, "score": 0.9}, {"label": 1, "score": "high"}
LINE = json.dumps(GOOD).encode() + b"\n"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    limits = ["--limits-request", "3MiB", "--http-timeout", "2s"]
    running = Sidecar(tmp_path_factory.mktemp("sidecar"), "--window", "all", *limits)
    yield running
    running.stop(signal.SIGKILL)


def events(sidecar):
    return sidecar.value("evalmon_events_total") or 0


def connect(sidecar):
    return socket.create_connection(("127.0.0.1", int(sidecar.url.rpartition(":")[2])), timeout=30)


def head(length, more=b""):
    return b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n" % (
        length,
        more,
    )


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
        return response


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (LINE.strip(), 1),
        (json.dumps(GOOD, indent=2).encode(), 1),
        (json.dumps([GOOD] * 3, indent=2).encode(), 3),
        (LINE * 100_000, 100_000),
        (gzip.compress(LINE * 2) + gzip.compress(LINE), 3),
        (b"[]", 0),
    ],
    ids=["object", "indented", "array", "lines", "gzip", "no events"],
)
def test_each_form_counts_by_the_time_of_its_answer(shared, body, count):
    before, reply = events(shared), shared.post(body)
    assert (reply.status, reply.json()) == (200, {"accepted": count, "rejected": 0, "errors": []})
    eventually(lambda: events(shared) == before + count, seconds=5)


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"", {}, 400, "empty"),
        (b"label,score", {}, 400, "bad_json"),
        (gzip.compress(LINE * 9)[:-9], {}, 400, "gzip"),
        (LINE, {"Content-Encoding": "br"}, 415, "gzip"),
        (LINE, {"Idempotency-Key": "k" * 300}, 400, "limits.name"),
        (LINE * 150_000, {}, 413, "limits.request"),
        (gzip.compress(LINE * 150_000), {"Content-Encoding": "gzip"}, 413, "limits.request"),
    ],
    ids=["empty", "not JSON", "torn", "brotli", "long key", "large", "large unpacked"],
)
def test_refusals_say_why_and_count_nothing(shared, body, headers, status, words):
    before, connection = events(shared), HTTPConnection(shared.url.removeprefix("http://"))
    connection.request("POST", "/v1/events", body, headers)
    reply = connection.getresponse()
    assert reply.status == status and words in reply.read().decode()
    assert events(shared) == before


def test_a_sender_that_will_close_the_connection_still_gets_its_refusal(shared):
    assert shared.post(LINE * 1_000_000).status == 413
    with connect(shared) as connection:  # and need not send the body first
        connection.sendall(head(10**10, b"Connection: close\r\n"))
        assert answer(connection).status == 413


def test_chunks_are_taken_up_to_the_limit(shared):
    for chunks, status in ((2, 200), (200, 413)):
        connection = HTTPConnection(shared.url.removeprefix("http://"))
        connection.request("POST", "/v1/events", iter([LINE * 1000] * chunks))
        assert connection.getresponse().status == status


def test_requests_that_share_a_commit_each_get_their_own_errors(shared):
    def post(number):
        return shared.post([GOOD] * number + [BAD, GOOD]).json()

    with ThreadPoolExecutor(16) as pool:
        for number, receipt in enumerate(pool.map(post, range(64))):
            assert (receipt["accepted"], receipt["rejected"]) == (number + 1, 1)
            assert [(e["line"], e["reason"]) for e in receipt["errors"]] == [
                (number + 1, "bad_score")
            ]


def test_errors_are_the_first_hundred_and_their_file_is_bounded(shared):
    receipt = shared.post(LINE * 60_000 + b"x\n" * 500).json()
    assert receipt["rejected"] == 500
    assert [error["line"] for error in receipt["errors"]] == list(range(60_001, 60_101))
    for _ in range(400):
        shared.post(b"x\n" * 100)
    sizes = [file.stat().st_size for file in shared.data_dir.glob("rejected.jsonl*")]
    assert 2**21 < sum(sizes) < 2**22 + 2**18
    assert shared.log.count("event rejected") <= 20


def test_pipelined_requests_are_answered_in_order(shared):
    health = b"GET /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n"
    last = head(2, b"Connection: close\r\n") + b"x\n"
    with connect(shared) as connection:
        connection.sendall(head(len(LINE)) + LINE + health + head(len(LINE)) + LINE + last)
        text = connection.makefile("rb").read()
    assert [part[:3] for part in text.split(b"HTTP/1.1 ")[1:]] == [b"200", b"404", b"200", b"400"]


def test_slow_senders_are_cut_off_and_idle_ones_are_not(shared):
    idle, before = connect(shared), events(shared)
    idle.sendall(head(len(LINE)) + LINE)
    assert answer(idle).status == 200
    starts = (b"", b"POST /v1/ev", head(100) + LINE, head(10**6) + LINE)
    slow = [connect(shared) for _ in starts]
    for connection, start in zip(slow, starts, strict=True):
        connection.sendall(start)
    assert [answer(connection).status for connection in slow] == [408] * 4
    idle.sendall(head(len(LINE)) + LINE)
    assert answer(idle).status == 200
    eventually(lambda: events(shared) == before + 2, seconds=5)


CHUNKED = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (b"GET / HTTP/1.1\r\nX-Long: " + b"x" * 66_000, 431),
        (b"GET / HTTP/1.1\r\nX-Long: " + b"x" * 66_000 + b"\r\n\r\n", 431),
        (b"label,score\n1,0.9\n", 400),
        (b"GET /caf\xe9 HTTP/1.1\r\n\r\n", 400),
        (head(5, b"Content-Length: 6\r\n"), 400),
        (head(5, b"Transfer-Encoding: chunked\r\n"), 400),
        (CHUNKED + b"not a size\r\n", 400),
    ],
    ids=["endless", "long", "no HTTP", "path", "two lengths", "length and chunks", "bad chunk"],
)
def test_a_bad_request_is_refused_and_ends_its_connection(shared, request_, status):
    with connect(shared) as connection:
        connection.sendall(request_)
        response = answer(connection)
        assert (response.status, response.headers["Connection"]) == (status, "close")


def test_a_client_that_reads_no_answers_is_cut_off(shared):
    with connect(shared) as connection, pytest.raises(ConnectionError):
        while True:
            connection.sendall(b"GET /static/style.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
    assert shared.post(GOOD).status == 200


def test_a_sender_that_asks_first_is_told_to_go_on_or_refused(shared):
    with connect(shared) as connection:
        connection.sendall(head(len(LINE), b"Expect: 100-continue\r\n"))
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(LINE)
        assert answer(connection).status == 200
        connection.sendall(head(10**10, b"Expect: 100-continue\r\n"))
        response = answer(connection)
        assert (response.status, response.headers["Connection"]) == (413, "close")


def test_an_offer_of_http_2_is_declined_and_the_events_count(shared):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEA"}
    with closing(HTTPConnection(shared.url.removeprefix("http://"))) as connection:
        for count in (1, 20_000):
            connection.request("POST", "/v1/events", LINE * count, offer)
            assert json.load(connection.getresponse())["accepted"] == count


def test_head_gives_the_length_of_get_and_no_body(shared):
    with connect(shared) as connection:
        connection.sendall(b"HEAD /-/healthy HTTP/1.0\r\n\r\n")
        headers, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    length = len(shared.get("/-/healthy").body)
    assert length and b"content-length: %d" % length in headers.splitlines()
    assert body == b""


def test_an_abandoned_upload_counts_nothing_and_frees_its_room(sidecar):
    running = sidecar("--http-buffer", "100KiB")
    with connect(running) as large:
        large.sendall(head(len(LINE) * 3700) + LINE * 3600)
        eventually(lambda: running.post(BAD).status == 429)
    eventually(lambda: running.post(GOOD).status == 200)
    assert events(running) == 1


def test_a_request_under_way_is_answered_before_the_sidecar_stops(sidecar):
    running = sidecar()
    with connect(running) as idle, connect(running) as busy:
        busy.sendall(head(len(LINE), b"Expect: 100-continue\r\n"))
        assert busy.recv(99).startswith(b"HTTP/1.1 100")
        running.process.terminate()
        assert idle.recv(1) == b""
        busy.sendall(LINE)
        assert answer(busy).status == 200
    assert running.process.wait(120) == 0


def test_overload_gives_429_until_there_is_room(sidecar):
    running = sidecar("--http-buffer", "100KiB")
    with connect(running) as large:
        large.sendall(head(len(LINE) * 3700) + LINE * 3600)
        reply = eventually(lambda: (r := running.post(BAD)).status == 429 and r)
        assert reply.headers["Retry-After"] == "1"
        assert running.get("/-/healthy").status == 200
        large.sendall(LINE * 100)
        assert answer(large).status == 200
    assert running.post(LINE * 10_000).status == 200  # larger than the buffer, but alone
    assert running.value("evalmon_http_requests_total", code="429") == 1


def test_a_key_counts_once_at_once_and_across_a_kill(sidecar):
    first = sidecar()

    def post(_):
        return first.post([GOOD, GOOD, BAD], {"Idempotency-Key": "batch-1"})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, range(8)))
    assert sum("Idempotent-Replayed" not in reply.headers for reply in replies) == 1
    first.stop(signal.SIGKILL)
    second = sidecar()
    replies.append(second.post([GOOD, GOOD, BAD], {"Idempotency-Key": "batch-1"}))
    assert len({(reply.status, reply.body) for reply in replies}) == 1
    assert (events(second), second.value("evalmon_rejected_events_total")) == (2, 1)
    assert second.get("/v1/status").json()["rejected"]["recent"][0]["line"] == 3


@pytest.mark.parametrize(
    ("last", "status"),
    [
        (head(len(LINE)) + LINE, b"200"),
        (b"GET /v1/history HTTP/1.1\r\nHost: localhost\r\n\r\n", b"200"),
        (head(2 * len(LINE)) + LINE, b"400"),
    ],
    ids=["post", "get", "cut short"],
)
@pytest.mark.parametrize("earlier", [0, 4])
def test_a_client_that_closes_its_side_gets_every_answer(shared, earlier, last, status):
    with connect(shared) as connection:
        connection.sendall((head(len(LINE)) + LINE) * earlier + last)
        connection.shutdown(socket.SHUT_WR)
        received = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    statuses = [each[:3] for each in received.split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200"] * earlier + [status]
