"""The command line. A command is a module with `GROUPS`, `add_arguments` and `run`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from monitor.cli.options import add_settings, settings_from
from monitor.errors import InputError

COMMANDS = {
    "demo": "watch real models, whose quality drops partway",
    "serve": "run the sidecar: take events, serve metrics, save snapshots",
    "replay": "evaluate logs, on the events' own time",
    "send": "send logs or labels to a running sidecar, each row once",
    "history": "show a sidecar's or a fleet's results by day, hour or another step",
    "mistakes": "show a sidecar's most confident wrong predictions",
    "compare": "test whether one model is better than another",
    "fleet": "serve one merged view of many sidecars",
    "check": "validate the settings, and show how a file would be read",
    "draw": "draw the figures of a snapshot again",
    "forget": "delete all that a sidecar holds of a model",
    "reset-reference": "have a sidecar learn its alerts' reference anew",
    "completion": "print a script that completes commands and flags in your shell",
}
_SERVERS = ("demo", "serve", "fleet")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def program() -> int:
    """`main` as a whole process. Once all is written and every other exit handler has run, it ends
    without taking its modules and arrays apart, which is a tenth of a small replay."""
    status = None
    atexit.register(lambda: status == 0 and os._exit(0))
    status = main()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    # Nothing here gains from BLAS threads, and starting them takes longer than a small replay.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Rows and results are short-lived and have no cycles: looking for some doubles their cost.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"evalmon: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `evalmon replay ... | head`
        _drop_output()
        return 141
    except OSError as error:  # as on a full disk
        _drop_output()
        print(f"evalmon: {error}", file=sys.stderr)
        return 2
    return status


def _drop_output() -> None:
    """Or Python would fail again, with a traceback, as it flushes on its way out."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "evalmon", description="How well classifiers do in production, over sliding windows."
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=job) for name, job in COMMANDS.items()}
    if not arguments or arguments[0] not in COMMANDS:
        if not parser.parse_args(arguments).version:
            parser.print_help(sys.stderr)
            return 2
        from importlib.metadata import version

        print(f"evalmon {version('evalmon')}")
        return 0

    name, own = arguments[0], parsers[arguments[0]]
    if name in _SERVERS and sys.platform == "win32":
        raise InputError(f"{name} needs Linux or macOS. On Windows, use WSL or a container.")
    if name in _SERVERS:
        # A scrape's arrays live for a moment. Huge pages for them make it up to twice as slow on a
        # virtual machine, whose host takes those back in between.
        os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    command = import_module(f"monitor.cli.{name.replace('-', '_')}")
    own.description = command.__doc__
    command.add_arguments(own)
    add_settings(own, command.GROUPS)
    parsed = own.parse_intermixed_args(arguments[1:])
    _tune_heap(keeps_freed=name == "replay")
    return int(command.run(parsed, settings_from(parsed)))


def _tune_heap(keeps_freed: bool) -> None:
    """glibc would give each thread an arena, which then keeps that thread's peak of memory. It
    would also hand each large array back, though a replay is about to ask for another like it."""
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        import ctypes

        mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
        mallopt(_M_ARENA_MAX, 1)
        if keeps_freed:  # as glibc would set them by itself, after the first array of 32 MiB
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            mallopt(_M_TRIM_THRESHOLD, 64 << 20)
