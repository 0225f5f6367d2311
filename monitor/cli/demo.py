"""Run a sidecar, fed over HTTP by two real models: a month of history, and then a drop."""

import os
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import mkdtemp

from monitor.cli.demo_traffic import run_traffic
from monitor.server.sidecar import serve
from monitor.settings import Settings
from monitor.settings.declare import period
from monitor.settings.floors import floors
from monitor.settings.serving import ListenSettings
from monitor.settings.snapshots import SnapshotSettings
from monitor.settings.spans import span
from monitor.units import SECOND

GROUPS = (ListenSettings, SnapshotSettings)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon demo [--for TIME] [options]"
    parser.add_argument(
        "--for",
        dest="duration",
        type=period,
        metavar="TIME",
        help="stop after this long, such as 30s (default: run until Ctrl-C)",
    )


def run(arguments: Namespace, settings: Settings) -> int:
    settings = _for_demo(settings)
    stopping = threading.Event()
    seconds = arguments.duration and arguments.duration / SECOND

    def feed(url: str) -> None:
        try:
            run_traffic(url, settings.read_token(), seconds, stopping)
        finally:
            if not stopping.is_set():  # else no handler is left, and the signal would kill
                os.kill(os.getpid(), signal.SIGTERM)

    def start(url: str) -> None:
        print("Training two models, and sending a month of their past.", file=sys.stderr)
        threading.Thread(target=feed, args=[url], daemon=True).start()

    try:
        serve(settings, on_listening=start)
    finally:
        stopping.set()
    print(f"Snapshots are in {settings.data_dir / 'snapshots'}", file=sys.stderr)
    return 0


def _for_demo(settings: Settings) -> Settings:
    """Short windows, and a folder of its own: demo events must never reach real state."""
    usual = Settings()
    if settings.data_dir == usual.data_dir:
        settings = settings.but(data_dir=Path(mkdtemp(prefix="evalmon-demo-")))
    if settings.snapshot.every == usual.snapshot.every:
        settings = settings.but(snapshot=settings.snapshot.but(every=15 * SECOND))
    windows = settings.windows or (span("1000"), span("1m"))
    settings = settings.but(floors=settings.floors or floors("roc_auc=0.9@5000"))
    return settings.but(sources=(), windows=windows, segments=("page",), estimate=True)
