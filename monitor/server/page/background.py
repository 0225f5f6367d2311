"""Work that a page wants again and again. An answer takes the last outcome, and hardly waits."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_REST = 5  # times as long as the work took, so that an open page takes a sixth of a core at most
_MOST_KEPT = 8
IDLE = 60.0  # seconds, after which nothing of a page stays in memory


class _Repeated(Generic[T]):
    def __init__(self) -> None:
        self.outcome: T | None = None
        self.has_failed = False
        self.seconds = self.due = 0.0
        self.is_resting = threading.Event()
        self.is_resting.set()


class RepeatedWork(Generic[T]):
    """One piece of work runs at a time, in a thread that ends with it."""

    def __init__(self, least_rest: float) -> None:
        self._least_rest = least_rest
        self._jobs: dict[Hashable, _Repeated[T]] = {}  # the last that was asked for is last
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._expiry = Expiry(self.clear)

    def get(self, key: Hashable, work: Callable[[], T], deadline: float) -> tuple[T | None, bool]:
        """The last outcome, if there is one by the `deadline`; and whether the work has failed."""
        self._expiry.postpone()
        with self._lock:
            job = self._jobs[key] = self._jobs.pop(key) if key in self._jobs else _Repeated()
            if len(self._jobs) > _MOST_KEPT:
                del self._jobs[next(iter(self._jobs))]
            if job.is_resting.is_set() and time.monotonic() >= job.due:
                job.is_resting.clear()
                threading.Thread(target=self._run, args=[key, job, work], daemon=True).start()
        if job.outcome is None or job.seconds < deadline - time.monotonic():
            job.is_resting.wait(deadline - time.monotonic())
        return job.outcome, job.has_failed

    def clear(self) -> None:
        with self._lock:
            self._jobs.clear()

    def _run(self, key: Hashable, job: _Repeated[T], work: Callable[[], T]) -> None:
        with self._turn:
            begun = time.thread_time()
            try:
                if self._jobs.get(key) is job:  # else nobody wants it any more
                    job.outcome, job.has_failed = work(), False
            except Exception:
                log.exception("a part of the page cannot be worked out")
                job.outcome, job.has_failed = None, True
            job.seconds = time.thread_time() - begun
        job.due = time.monotonic() + max(self._least_rest, _REST * job.seconds)
        job.is_resting.set()


class Expiry:
    """Calls `expire` once it has not been postponed for a while."""

    def __init__(self, expire: Callable[[], None]) -> None:
        self._expire, self._lock = expire, threading.Lock()
        self._timer: threading.Timer | None = None

    def postpone(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(IDLE, self._expire)
            self._timer.daemon = True
            self._timer.start()
