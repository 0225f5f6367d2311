"""A bounded queue of lines, and the thread that sends them."""

from __future__ import annotations

import atexit
import logging
import os
import random
import sys
import threading
import time
import weakref
from typing import NamedTuple

from .transport import Endpoint, Reply

log = logging.getLogger(__name__.rpartition(".")[0])

_BATCH_BYTES = 2**19
_CRASHES = 5  # answers of 500, after which a batch is given up, so that it blocks no other
# In seconds:
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0
_WARN_EVERY = 60
_EXIT_WAIT = 5
_BEAT = 0.2


class DeliveryCounts(NamedTuple):
    accepted: int  # on the sidecar's disk
    rejected: int  # by the sidecar, as bad events
    dropped: int  # here: the queue was full, or the event is not JSON
    queued: int


class Outbox:
    """Callers only append to the buffer, and the thread only takes from its front. Each of those
    is one step of the interpreter, so `put` needs no lock."""

    def __init__(self, endpoint: Endpoint, room: int, interval: float) -> None:
        self._endpoint, self._room, self._interval = endpoint, room, interval
        self._retiring = self._closed = False
        self._start_empty()
        _all.add(self)

    def _start_empty(self) -> None:
        self._buffer = bytearray()
        self._progress = threading.Condition()  # guards the numbers below, and is never held long
        self._taken = self._accepted = self._rejected = self._dropped = self._reported = 0
        self._why_dropped = ""
        self._warned: dict[str, float] = {}
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._batch_bytes = _BATCH_BYTES
        self._trying_since: float | None = None  # of the batch that is under way
        self._endpoint.forget()

    def put(self, line: bytes) -> None:
        if self._closed:
            return self.drop(1, "the client is closed")
        if len(self._buffer) + len(line) >= self._room:
            return self.drop(1, f"the queue is full ({self._room:,} bytes: max_queued)")
        self._buffer.extend(line + b"\n")
        return None if self._thread else self._start()

    def put_when_room(self, line: bytes, patience: float) -> bool:
        """Waits unless a batch has been under way for `patience`. False if the line is dropped."""
        while self._thread and self._buffer and len(self._buffer) + len(line) >= self._room:
            if (since := self._trying_since) is None:
                self._wake.set()
            left = patience - (0 if since is None else time.monotonic() - since)
            if left <= 0:
                break
            with self._progress:
                self._progress.wait(min(left, _FIRST_PAUSE))
        dropped = self._dropped
        self.put(line)
        return self._dropped == dropped

    def drop(self, count: int, why: str) -> None:
        with self._progress:
            self._dropped, self._why_dropped = self._dropped + count, why
        if self._closed:
            self._report_drops()
        elif not self._thread:
            self._start()

    def counts(self) -> DeliveryCounts:
        with self._progress:
            return DeliveryCounts(
                self._accepted, self._rejected, self._dropped, self._buffer.count(b"\n")
            )

    def flush(self, timeout: float) -> bool:
        with self._progress:
            goal = self._taken + len(self._buffer)
            self._wake.set()
            self._progress.wait_for(lambda: self._taken >= goal or self._closed, timeout)
            return self._taken >= goal

    def close(self, timeout: float) -> None:
        self.flush(timeout)
        with self._progress:
            self._closed = True
            if left := self._buffer.count(b"\n"):
                self._dropped += left
                self._why_dropped = "the sidecar had not taken them when the client closed"
            self._buffer.clear()
            self._progress.notify_all()
        self._wake.set()
        self._warned.clear()
        self._report_drops()

    def retire(self) -> None:
        """No one holds the client any more: the thread ends once all is sent."""
        self._retiring = True

    def _start(self) -> None:
        with self._progress:
            if self._thread:
                return
            self._thread = threading.Thread(target=self._run, name="evalmon-client", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # no thread is to be had just now; the next event tries again
            self._thread = None
        processes = sys.modules.get("multiprocessing")
        if processes and processes.parent_process():  # such a child ends without atexit
            processes.util.Finalize(None, _close_all, exitpriority=0)

    def _run(self) -> None:
        while not self._closed and (self._buffer or not self._retiring):
            # On the clock's beat, so that a model server's workers share the sidecar's commits.
            self._wake.wait(self._interval - time.time() % min(self._interval or _BEAT, _BEAT))
            self._wake.clear()
            more = True
            while more and (batch := self._next_batch()):
                more = len(batch) < len(self._buffer)
                self._trying_since = time.monotonic()
                self._deliver(batch)
                self._trying_since = None
            self._report_drops()
        self._endpoint.close()

    def _next_batch(self) -> bytes:
        end = self._buffer.rfind(b"\n", 0, self._batch_bytes) + 1 or self._buffer.find(b"\n") + 1
        return bytes(self._buffer[:end])

    def _deliver(self, batch: bytes) -> None:
        """Every try has the same key, so one whose answer was lost does not count twice."""
        key, pause, crashes = os.urandom(16).hex(), _FIRST_PAUSE, 0
        while not self._closed:
            reply = self._endpoint.post(batch, key)
            crashes += reply.status == 500
            if reply.status == 413 and batch.count(b"\n") > 1:
                self._batch_bytes = len(batch) // 2
                return self._wake.set()
            if "accepted" in reply.content or reply.status == 413 or crashes >= _CRASHES:
                return self._finish(batch, reply)
            self._warn("evalmon takes no events, and they are kept for now (%s)", reply.problem)
            self._report_drops()
            self._wake.wait(min(max(pause, reply.retry_after), 60) * random.uniform(1, 1.5))
            self._wake.clear()
            pause = min(2 * pause, _LONGEST_PAUSE)
        return None

    def _finish(self, batch: bytes, reply: Reply) -> None:
        receipt = reply.content
        if errors := receipt.get("errors"):
            first = errors[0].get("message")
            self._warn("evalmon rejected %d events: %s", receipt["rejected"], first)
        with self._progress:
            if self._closed:
                return
            if "accepted" not in receipt:
                self.drop(batch.count(b"\n"), reply.problem)
            self._accepted += receipt.get("accepted", 0)
            self._rejected += receipt.get("rejected", 0)
            del self._buffer[: len(batch)]
            self._taken += len(batch)
            self._progress.notify_all()

    def _report_drops(self) -> None:
        total, why = self._dropped, self._why_dropped
        if total > self._reported and self._warn("%d events dropped so far: %s", total, why):
            self._reported = total

    def _warn(self, message: str, *values: object) -> bool:
        now = time.monotonic()
        if is_due := now >= self._warned.get(message, now):
            self._warned[message] = now + _WARN_EVERY
            log.warning(message, *values)
        return is_due


_all: weakref.WeakSet[Outbox] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    deadline = time.monotonic() + _EXIT_WAIT
    for outbox in list(_all):
        outbox.close(max(deadline - time.monotonic(), 0))


def _after_fork() -> None:
    """What was queued is the parent's to send."""
    for outbox in _all:
        outbox._start_empty()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
