"""The life of a command that serves: listen, start, answer until told to stop."""

import ctypes
import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from queue import SimpleQueue

from prometheus_client import CollectorRegistry, ProcessCollector

from monitor.errors import InputError
from monitor.server.http.front import Front, Site
from monitor.server.http.guards import Guard
from monitor.server.http.listeners import answering, is_loopback, listen, url_of
from monitor.server.logs import structured_logs
from monitor.server.routes import ServerCollector
from monitor.settings.serving import ListenSettings

log = logging.getLogger(__name__)

# Registers its collectors, starts its work and gives its paths; on leaving, stops its work.
Start = Callable[[CollectorRegistry], AbstractContextManager[Site]]


def run(
    settings: ListenSettings, start: Start, on_listening: Callable[[str], None] | None = None
) -> None:
    """Returns after SIGTERM or SIGINT. `on_listening` is given the URL, once it is ready."""
    token, hosts = settings.read_token(), (*settings.allowed_hosts, settings.listen.host.lower())
    if not token and not is_loopback(settings.listen):
        raise InputError(
            f"--listen {settings.listen} can be reached from other machines, so it needs a token: "
            "set EVALMON_TOKEN, or add --token-file. To open only /metrics, use --metrics-listen."
        )
    answers, registry = Counter[int](), CollectorRegistry()
    registry.register(ServerCollector(answers))
    ProcessCollector(registry=registry)
    fronts = [(settings.listen, Front(Guard(token, hosts), answers))]
    if settings.metrics_listen:
        guard = Guard(None, hosts, for_scrapers=True)
        fronts.append((settings.metrics_listen, Front(guard, answers, only_metrics=True)))

    # The servers stop before the work does, so that what they took in is finished.
    with (
        structured_logs(settings.log_format),
        _stop_signals() as stops,
        ExitStack() as work,
        ExitStack() as servers,
    ):
        urls = []
        for address, front in fronts:
            listener = servers.enter_context(listen(address))
            urls.append(url_of(listener))
            servers.enter_context(answering(listener, front, settings.http.timeout))
        log.info("listening on %s", urls[0], extra={"metrics": urls[1]} if urls[1:] else {})
        site = work.enter_context(start(registry))
        for _, front in fronts:
            front.open(site)
        log.info("ready")
        if on_listening:
            on_listening(urls[0])
        log.info("stopping", extra={"signal": signal.Signals(stops.get()).name})


@contextmanager
def _stop_signals() -> Iterator[SimpleQueue[int]]:
    stops = SimpleQueue[int]()  # which, unlike an Event, is safe in a signal's handler
    received = Counter[int]()

    def stop(number: int, _: object) -> None:
        received[number] += 1
        if received[signal.SIGINT] > 1:  # all that was acknowledged is on disk
            os._exit(130)
        stops.put(number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stops
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def prepare_for_threads() -> None:
    """Call before any thread starts."""
    # A commit lets go of the interpreter many times, and waits this long for it during a scrape.
    sys.setswitchinterval(0.001)


def release_free_memory() -> None:
    """glibc keeps what a scrape or a large request has freed, until it is told to give it back."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
