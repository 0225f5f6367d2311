"""Draws a report's figure files on a second core, while the page is made on the first."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

from monitor.settings.snapshots import Figures
from monitor.sources.parallel import workers_allowed
from monitor.stats.snapshot import Snapshot

DrawFiles = Callable[[Snapshot, Path, Figures], object]


@contextmanager
def drawing_aside() -> Iterator[DrawFiles]:
    """On leaving, all are drawn. Where no process can be forked, each is drawn at once."""
    if not workers_allowed():
        yield _draw
        return
    import monitor.figures.drawing  # noqa: F401 (once, for both processes)

    quiet = signal.SIGINT, signal.SIG_DFL  # Ctrl-C ends it without a traceback
    pool = ProcessPoolExecutor(1, get_context("fork"), signal.signal, quiet)
    begun: list[Future[None]] = []
    try:
        yield lambda *arguments: begun.append(pool.submit(_draw, *arguments))
        for each in begun:
            each.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _draw(snapshot: Snapshot, folder: Path, options: Figures) -> None:
    from monitor.figures.drawing import save

    for name in snapshot["figures"]:
        save(snapshot, name, folder, options)
