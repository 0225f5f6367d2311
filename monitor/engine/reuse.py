"""Uses slow results again for a moment, and makes the next just before they will be asked for."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

_MARGIN = 2  # on how long the next will take
_JITTER = 0.1  # seconds by which a reading may miss its time
_SHORT_PAUSE = 2.5  # seconds
_REMEMBERED = 32  # readings


class _Made(NamedTuple, Generic[T]):
    results: T
    begun: float
    seconds: float


class Reuse(Generic[T]):
    def __init__(self, make: Callable[[], tuple[T, bool]]) -> None:
        """`make` also says whether it was slow. It runs in one thread at a time."""
        self._make = make
        self._turn, self._is_busy = threading.Condition(), False
        self._slow: _Made[T] | None = None  # the last results, if they were
        self._readings = deque[float](maxlen=_REMEMBERED)
        self._planned = set[float]()  # results are wanted that were begun after each of these

    def read(self, max_age: float) -> T:
        """Results that were begun at most `max_age` seconds ago."""
        asked = time.monotonic()
        results = self._begun_after(asked - max_age)
        if max_age:
            with self._turn:
                self._readings.append(asked)
                self._plan(max_age)
        return results

    def outdate(self, meanwhile: Callable[[], None]) -> None:
        """Forgets the results, and does that while none are being made."""
        with self._turn:
            self._turn.wait_for(lambda: not self._is_busy)
            self._slow = None
            meanwhile()

    def _plan(self, max_age: float) -> None:
        """Nothing begins later than the next reading is due, so work ends when readings do."""
        if not (slow := self._slow) or (due := next_reading(self._readings)) is None:
            return
        life = max_age - _JITTER
        if slow.seconds > max(life, (due - self._readings[-1]) / 2):
            return  # it is the wait for results that sets this reader's pace
        since = max(slow.begun, due - life)
        start = since + max(life - _MARGIN * slow.seconds - _JITTER, 0)
        if start <= due and since not in self._planned:
            self._planned.add(since)
            timer = threading.Timer(start - time.monotonic(), self._ahead, [since, max_age])
            timer.daemon = True
            timer.start()

    def _ahead(self, since: float, max_age: float) -> None:
        last = self._readings[-1]
        try:
            self._begun_after(since)
        finally:
            with self._turn:
                self._planned.remove(since)
                if self._readings[-1] != last:  # which got the results before these
                    self._plan(max_age)

    def _begun_after(self, since: float) -> T:
        def recent() -> _Made[T] | None:
            return slow if (slow := self._slow) and slow.begun > since else None

        # With a lock, those who wait for some results could be kept waiting for the next too.
        with self._turn:
            self._turn.wait_for(lambda: recent() or not self._is_busy)
            if made := recent():
                return made.results
            self._is_busy = True
        try:
            begun, (results, is_slow) = time.monotonic(), self._make()
            self._slow = _Made(results, begun, time.monotonic() - begun) if is_slow else None
            return results
        finally:
            with self._turn:
                self._is_busy = False
                self._turn.notify_all()


def next_reading(times: Sequence[float]) -> float | None:
    """When the latest reader will be back: after a short pause like the last, or after the shortest
    period that it has kept twice. Others may read in between, as two Prometheus servers do.

    >>> next_reading([0, 4, 15, 19, 30]), next_reading([0, 4, 15, 19])
    (45.0, None)
    """
    ages = (last := max(times)) - np.sort(times)[-2::-1]
    is_kept = (np.abs(ages[:, None] - 2 * ages) < _JITTER).any(axis=0) | (ages < _SHORT_PAUSE)
    return float(last + ages[is_kept][0]) if is_kept.any() else None
