"""A command's request to a running sidecar or fleet."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from monitor.errors import InputError, printable
from monitor.settings import Settings

T = TypeVar("T")

_TIMEOUT = 120  # seconds


class _ErrorBody(msgspec.Struct):
    error: str


def add_url(parser: ArgumentParser, of: str) -> None:
    help = f"{of} (default: where the settings listen)"
    parser.add_argument("url", nargs="?", metavar="URL", help=help)


def ask(
    arguments: Namespace,
    settings: Settings,
    request: str,
    query: Mapping[str, Any],
    answer: type[T],
) -> T:
    """`request` is a method and a path. Parameters that are None are left out."""
    url = arguments.url or str(settings.listen._replace(host=settings.listen.host or "localhost"))
    url = url if "://" in url else f"http://{url}"
    method, path = request.split()
    given = {name: value for name, value in query.items() if value is not None}
    target = f"{path}?{urlencode(given, doseq=True, errors='replace')}"
    status, body = _send(method, url, target, settings.read_token())
    if status == 401:
        raise InputError(f"{url} wants its token: set EVALMON_TOKEN, or add --token-file.")
    try:
        if status == 200:
            return msgspec.json.decode(body, type=answer)
        said = msgspec.json.decode(body, type=_ErrorBody).error
    except ValueError:
        raise InputError(f"{url} does not answer as a sidecar does (status {status})") from None
    raise InputError(f"{url}: {printable(said)}")


def _send(method: str, url: str, target: str, token: str | None) -> tuple[int, bytes]:
    """Follows no redirect and uses no proxy, so that the token goes nowhere else."""
    try:
        parts = urlsplit(url)
        connect = {"http": HTTPConnection, "https": HTTPSConnection}.get(parts.scheme)
        if not (connect and parts.hostname):
            raise ValueError("expected a URL such as http://127.0.0.1:8099")
        headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
        with closing(connect(parts.netloc, timeout=_TIMEOUT)) as connection:
            connection.request(method, parts.path.rstrip("/") + target, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"cannot reach {url}: {getattr(error, 'strerror', None) or error}"
        ) from None
