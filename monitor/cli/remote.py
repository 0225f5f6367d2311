"""A command's request to a running sidecar or fleet."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from monitor.client.transport import Endpoint, Reply
from monitor.errors import InputError, printable
from monitor.settings import Settings

T = TypeVar("T")

_TIMEOUT = 120  # seconds


def add_url(parser: ArgumentParser, of: str) -> None:
    help = f"{of} (default: where the settings listen)"
    parser.add_argument("url", nargs="?", metavar="URL", help=help)


def add_format(parser: ArgumentParser) -> None:
    """As `form`, since the setting `format` is a replay's."""
    choices, help = ("table", "json", "csv"), "(default: table)"
    parser.add_argument("--format", dest="form", choices=choices, default="table", help=help)


def ask(
    arguments: Namespace,
    settings: Settings,
    request: str,
    query: Mapping[str, Any],
    answer: type[T],
) -> T:
    """`request` is a method and a path. Parameters that are None are left out."""
    method, path = request.split()
    given = {name: value for name, value in query.items() if value is not None}
    with closing(endpoint_of(arguments.url, settings)) as endpoint:
        reply = endpoint.request(method, f"{path}?{urlencode(given, doseq=True, errors='replace')}")
    return answer_of(reply, endpoint.url, answer)


def endpoint_of(url: str | None, settings: Settings) -> Endpoint:
    listening = str(settings.listen._replace(host=settings.listen.host or "localhost"))
    return Endpoint(url or listening, settings.read_token(), _TIMEOUT)


def answer_of(reply: Reply, url: str, answer: type[T]) -> T:
    """Raises InputError for any other reply than the one expected."""
    if reply.status == 200:
        with suppress(ValueError):
            return msgspec.json.decode(reply.body, type=answer)
    if reply.status == 401:
        raise InputError(f"{url} wants its token: set EVALMON_TOKEN, or add --token-file.")
    if not isinstance(said := reply.content.get("error"), str):
        raise InputError(f"{url} does not answer as a sidecar does (status {reply.status})")
    raise InputError(f"{'' if reply.status else 'cannot reach '}{url}: {printable(said)}")
