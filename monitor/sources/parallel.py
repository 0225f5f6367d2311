"""Work on the parts of a file in forked processes, with the results in order.

With a ProcessPoolExecutor a replay takes 5 to 10% longer. It also gives a chunk to whichever worker
is free, so what a worker has learned about the fields would differ from run to run.
"""

import contextlib
import gc
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import cycle, islice
from typing import BinaryIO, NoReturn, TypeVar

from monitor.errors import InputError
from monitor.units import MIB

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_MOST_WORKERS = 4  # more would only wait for the process that validates


def workers_allowed() -> int:
    """None beside another thread, which might hold a lock that the forked copy would need."""
    # A progress bar's thread holds only the locks of the terminal, which no worker writes to.
    threads = [each for each in threading.enumerate() if type(each).__module__ != "rich.live"]
    if len(threads) > 1 or not hasattr(os, "fork") or not _began_without_native_threads():
        return 0
    cores = len(os.sched_getaffinity(0))
    return min(cores, _MOST_WORKERS) if cores > 1 else 0


@cache
def _began_without_native_threads() -> bool:
    """Asked once, since the threads that Arrow starts later are made to survive a fork."""
    try:
        return len(os.listdir("/proc/self/task")) == threading.active_count()
    except OSError:  # not Linux
        return False


def map_in_order(
    work: Callable[[Task], Outcome],
    tasks: Iterator[Task],
    workers: int,
    file: BinaryIO | None = None,
    first: Iterable[Outcome] = (),
) -> Iterator[Outcome]:
    """Each worker runs through its own copy of `tasks`, which may read `file`, and does every so
    many of them. It waits while its pipe is full, so memory stays bounded. `first` is given out
    while they start."""
    pipes: dict[int, BinaryIO] = {}
    try:
        for turn in range(workers):
            import fcntl  # which not every system has

            reading, writing = os.pipe()
            with contextlib.suppress(OSError):
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, MIB)
            try:
                process = os.fork()
            except OSError:  # out of processes or memory; nothing has been read yet
                os.close(reading)
                os.close(writing)
                break
            if not process:
                for other in (reading, *(pipe.fileno() for pipe in pipes.values())):
                    os.close(other)
                _serve(map(work, islice(tasks, turn, None, workers)), file, writing)
            os.close(writing)
            pipes[process] = os.fdopen(reading, "rb")
        yield from first
        if not workers or len(pipes) < workers:
            yield from map(work, tasks)
            return
        for pipe in cycle(pipes.values()):
            if isinstance(outcome := _receive(pipe), StopIteration):
                return
            yield outcome  # type: ignore[misc]
    finally:
        for process, pipe in pipes.items():
            pipe.close()
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)


def _own_position(file: BinaryIO) -> None:
    """A forked process shares the position in a file until it opens the file again."""
    again = os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)
    os.lseek(again, os.lseek(file.fileno(), 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(again, file.fileno())


def _receive(pipe: BinaryIO) -> object:
    try:
        outcome = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise InputError("a process that was reading the log was killed") from None
    if isinstance(outcome, Exception) and not isinstance(outcome, StopIteration):
        raise outcome
    return outcome


def _serve(outcomes: Iterator[object], file: BinaryIO | None, writing: int) -> NoReturn:
    try:
        gc.freeze()  # the parent's objects are not this process's to finalise
        gc.set_threshold(200_000)  # a chunk's lists are no garbage
        with os.fdopen(writing, "wb") as pipe:
            try:
                if file:
                    _own_position(file)
                for outcome in outcomes:
                    pickle.dump(outcome, pipe, pickle.HIGHEST_PROTOCOL)
                    pipe.flush()
                pickle.dump(StopIteration(), pipe)
            except Exception as error:
                pickle.dump(error, pipe)
    finally:
        os._exit(0)  # never the parent's exit handlers, or its buffered output
