"""Work on large arrays, spread over the cores. numpy lets go of the interpreter's lock for it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")

THREADS = min(os.cpu_count() or 1, 4)


def in_threads(work: Callable[[In], Out], tasks: Iterable[In], worthwhile: bool) -> Iterator[Out]:
    """Like `map`, but a few tasks ahead. On small arrays threads only get in each other's way."""
    if not worthwhile or THREADS == 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[Out]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def ahead(items: Iterator[Out]) -> Iterator[Out]:
    """The items, none of which is None. A thread makes the next two while one is used."""
    with ThreadPoolExecutor(1) as thread:
        yield from made_by(thread, items, 2)


def made_by(thread: Executor, items: Iterator[Out], early: int) -> Iterator[Out]:
    """As `ahead`, with a single thread that has other work too, and so many items `early`."""
    coming = deque(thread.submit(next, items, None) for _ in range(early))
    while (item := coming.popleft().result()) is not None:
        coming.append(thread.submit(next, items, None))
        yield item
