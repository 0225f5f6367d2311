"""A short-lived process of low priority, so that curves and matplotlib never weigh on the sidecar.

Calls and answers cross a pipe between the two processes; none of that is stored.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class WorkError(Exception):
    """The call raised, or its process ran out of time or was killed."""


class Worker:
    """Runs one call at a time. Its process starts with a call, and ends when calls stop."""

    def __init__(self, niceness: int, linger: float = 5.0) -> None:
        self._niceness = niceness
        self._linger = linger
        self._process: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None
        self._calling = threading.RLock()
        self._starting = threading.Lock()
        self._closed = False

    def call(self, function: Callable[..., T], *arguments: Any, seconds: float) -> T:
        with self._calling:
            if self._idle:
                self._idle.cancel()
            if self._process and self._process.poll() is not None:
                self._rest()  # it was killed while idle
            process = self._running()
            assert process.stdin and process.stdout
            begun, overdue = time.monotonic(), _after(seconds, process.kill)
            try:
                pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                failure, answer = pickle.load(process.stdout)
            except Exception as error:
                self._rest()
                late = time.monotonic() - begun >= seconds
                cause = f"it took over {seconds:.3g} s" if late else repr(error)
                raise WorkError(f"the drawing process ended: {cause}") from None
            finally:
                overdue.cancel()
            self._idle = _after(self._linger, self._rest)
        if failure:
            raise WorkError(failure)
        return answer  # type: ignore[no-any-return]

    def _rest(self) -> None:
        """Ends the process, once it is idle."""
        with self._calling:
            if process := self._process:
                self._process = None
                process.kill()
                with suppress(OSError), process:  # closes its pipes, and waits for it
                    pass

    def close(self) -> None:
        """Cuts short a call in progress, and refuses later ones."""
        with self._starting:
            self._closed = True
            if process := self._process:
                process.kill()
        self._rest()

    def _running(self) -> "subprocess.Popen[bytes]":
        with self._starting:
            if self._closed:
                raise WorkError("the sidecar is stopping")
            if self._process is None:
                self._process = subprocess.Popen(
                    # With -P, a module named `monitor` in the current folder is not taken for us.
                    [sys.executable, "-P", "-m", __name__, str(self._niceness)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    process_group=0,  # out of Ctrl-C's reach
                    umask=0o077,
                )
            return self._process


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


def _serve() -> None:
    os.nice(int(sys.argv[1]))
    pipe = os.dup(1)
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    sidecar_is_gone = suppress(EOFError, pickle.UnpicklingError, BrokenPipeError)
    with sidecar_is_gone, open(pipe, "wb") as answers:
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str | None, Any]:
    try:
        return None, function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}", None


if __name__ == "__main__":
    _serve()
