"""Takes the bodies of requests to the store, many in one commit."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue

from msgspec import Struct

from monitor.engine.durable import DurableEngine, Transaction
from monitor.offline.sending.wire import PARCEL_TYPE
from monitor.server.http.answers import JSON, RETRY, Answer, Refused, Respond, refusal
from monitor.server.http.uploads import decompress
from monitor.server.parcels import ParcelReceiver
from monitor.server.receipts import Receipts
from monitor.server.rejected import RejectedLog
from monitor.sources.bodies import as_json_lines, pieces
from monitor.sources.lines import LineDecoder
from monitor.sources.text import count_lines
from monitor.store.database import StoreUnavailable
from monitor.units import MIB

log = logging.getLogger(__name__)

_GROUP_BYTES = 2 * MIB
_GATHER_MILLISECONDS = 3
_REPLAYED = (*JSON, (b"idempotent-replayed", b"true"))
_UNAVAILABLE = refusal(503, "the store cannot be written, and nothing was counted", RETRY)
_FAILED = refusal(500, "evalmon failed on this request, and counted none of it. See its log.")


class _Request(Struct):
    body: bytes
    headers: Mapping[str, str]
    respond: Respond
    key: str | None = None
    lines: bytes = b""
    answer: Answer = _FAILED


class Ingestor:
    """Requests that arrive while one group is being worked on form the next, as one table."""

    def __init__(self, durable: DurableEngine, rejected: RejectedLog) -> None:
        self._durable, self._rejected = durable, rejected
        self.parcels = ParcelReceiver(durable)
        self._limits = durable.live.settings.limits
        self._decoder = LineDecoder("http", durable.live.settings)
        self._waiting: deque[_Request] = deque()
        self._calls = SimpleQueue[bool]()  # True for work, False to stop
        self._called = False
        self._senders = 0  # requests that were under way when the last group ended
        self._loop: asyncio.AbstractEventLoop
        self._thread = threading.Thread(target=self._work, name="ingest")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._calls.put(False)
        self._thread.join()

    def submit(self, headers: Mapping[str, str], body: bytes, respond: Respond) -> None:
        """From the event loop, where `respond` is called too."""
        self._waiting.append(_Request(body, headers, respond))
        if not self._called:
            self._called, self._loop = True, asyncio.get_running_loop()
            self._loop.call_soon(self._call)  # after the other requests that have already come

    def _call(self) -> None:
        self._called = False
        self._calls.put(True)

    def _work(self) -> None:
        while self._calls.get():
            while self._waiting:
                self._gather()
                self._answer_group()

    def _gather(self) -> None:
        """A commit costs as much as a hundred requests, so wait a little for senders that are
        known to be about. A lone sender never waits."""
        for _ in range(_GATHER_MILLISECONDS):
            if len(self._waiting) >= self._senders * 0.75:
                return
            time.sleep(0.001)

    def _answer_group(self) -> None:
        taken, usable, size = [], [], 0
        while self._waiting and size < _GROUP_BYTES:
            taken.append(request := self._waiting.popleft())
            try:
                if request.headers.get("content-type") == PARCEL_TYPE:
                    size = _GROUP_BYTES  # it takes as long as a whole group
                    request.answer = self._receive(request)
                    break
                self._prepare(request)
                usable.append(request)
                size += len(request.lines)
            except Refused as refused:
                request.answer = refused.answer
            except Exception:
                log.exception("cannot read a request")
        if usable:
            self._commit(usable)
        self._senders = len(taken) + len(self._waiting) if size < _GROUP_BYTES else 0
        with suppress(RuntimeError):  # the server has stopped waiting
            self._loop.call_soon_threadsafe(_deliver, taken)

    def _receive(self, request: _Request) -> Answer:
        try:
            return self.parcels.receive(request.body, self._key_of(request))
        except StoreUnavailable as error:
            log.error("requests refused", extra={"why": error})
            return _UNAVAILABLE

    def _key_of(self, request: _Request) -> str | None:
        key, limit = request.headers.get("idempotency-key"), self._limits.name
        if key and len(key) > limit:
            raise Refused(400, f"the Idempotency-Key is longer than {limit} bytes (limits.name)")
        return key

    def _prepare(self, request: _Request) -> None:
        headers, request.key = request.headers, self._key_of(request)
        body = decompress(request.body, headers.get("content-encoding"), self._limits.request)
        request.lines = as_json_lines(body, headers)
        if request.lines.isspace():
            raise Refused(400, "the body is empty. Send an object, an array or JSON Lines.")

    def _commit(self, group: list[_Request]) -> None:
        try:
            with self._durable.transaction() as transaction:
                answers, receipts = self._ingest_once(transaction, group)
        except StoreUnavailable as error:
            log.error("requests refused", extra={"why": error})
            answers = [_UNAVAILABLE] * len(group)
        except Exception:
            if len(group) > 1:  # so that a request costs only itself
                for request in group:
                    self._commit([request])
            else:
                log.exception("cannot ingest a request")
            return
        else:
            self._rejected.add(receipts.rejections())
        for request, answer in zip(group, answers, strict=True):
            request.answer = answer

    def _ingest_once(
        self, transaction: Transaction, group: list[_Request]
    ) -> tuple[list[Answer], Receipts]:
        """A request whose key is known, if only from this group, gets the first one's answer."""
        texts = [request.lines for request in group]
        firsts: dict[str, int] = {}
        repeats: dict[int, str] = {}
        for place, key in enumerate([request.key for request in group]):
            if key and (key in firsts or transaction.receipt(key)):
                texts[place], repeats[place] = b"", key
            elif key:
                firsts[key] = place
        receipts = Receipts(list(map(count_lines, texts)))
        for piece, first_line in pieces(b"".join(texts)):
            receipts.add(transaction.ingest(self._decoder.decode(piece, first_line)))
        answers = receipts.answers()
        for key, place in firsts.items():
            transaction.remember(key, b"%d" % answers[place].status + answers[place].body)
        for place, key in repeats.items():
            kept = transaction.receipt(key)
            assert kept is not None
            answers[place] = Answer(int(kept[:3]), kept[3:], _REPLAYED)
        return answers, receipts


def _deliver(requests: list[_Request]) -> None:
    for request in requests:
        request.respond(request.answer)
