"""The sockets, and the HTTP server on them."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

from monitor.errors import InputError
from monitor.server.http.connection import Connection
from monitor.server.http.front import Front
from monitor.settings.serving import Address
from monitor.units import SECOND

_BACKLOG = 2048
_TICK_SECONDS = 0.1
_STOP_SECONDS = 10


def listen(address: Address) -> socket.socket:
    host = address.host or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(
            (host, address.port), family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        why = (error.strerror or "").partition(" (while")[0]
        raise InputError(f"cannot listen on {address}: {why}") from None


def is_loopback(address: Address) -> bool:
    try:
        found = socket.getaddrinfo(address.host or "0.0.0.0", None)
    except (OSError, UnicodeError):
        raise InputError(f"cannot listen on {address}: the name is not known") from None
    return all(ip_address(place[0]).is_loopback for *_, place in found)


def url_of(listener: socket.socket) -> str:
    return f"http://{Address(*listener.getsockname()[:2])}"


@contextmanager
def answering(listener: socket.socket, front: Front, timeout: int) -> Iterator[None]:
    """Serves in a thread. On leaving, answers the requests that are under way."""
    import uvloop  # which Windows lacks, and completion imports every command

    stopping = threading.Event()
    serving = _serve(listener, front, timeout / SECOND, stopping)
    (thread := threading.Thread(target=uvloop.run, args=[serving], name="http")).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


async def _serve(
    listener: socket.socket, front: Front, timeout: float, stopping: threading.Event
) -> None:
    connections = set[Connection]()
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(front, connections), sock=listener, backlog=_BACKLOG
    )
    while not stopping.is_set():
        await asyncio.sleep(_TICK_SECONDS)
        now = time.monotonic()
        for connection in list(connections):
            connection.check_time(now, timeout)
    server.close()
    deadline = time.monotonic() + _STOP_SECONDS
    while connections and time.monotonic() < deadline:
        for connection in list(connections):
            connection.shut_down()
        await asyncio.sleep(_TICK_SECONDS / 10)
    for connection in list(connections):
        connection.abort()
