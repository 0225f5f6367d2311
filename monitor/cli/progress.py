"""What a command tells besides its results: notes, and on a terminal, progress bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from monitor.errors import printable


@contextmanager
def progress_bar(task: str, wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """Gives a function to tell the share of the task that is done."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        identity = bar.add_task(task, total=1)
        yield lambda share: bar.update(identity, completed=share)


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)
