"""Settings of the commands that listen: `serve`, `fleet` and `demo`."""

from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from monitor.errors import InputError
from monitor.settings.declare import one_of, path, period, setting, several, text
from monitor.settings.following import SourceSettings
from monitor.settings.group import Group
from monitor.units import DAY, MIB, SECOND, parse_size


class Address(NamedTuple):
    host: str  # empty for every address, of IPv4 and IPv6
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address(value: Any) -> Address:
    host, colon, port = text(value).rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{value!r} is not of the form HOST:PORT")
    return Address(host.strip("[]"), int(port))


def host_name(value: Any) -> str:
    """
    >>> host_name("https://Monitor.example.com:8443/")
    'monitor.example.com'
    """
    spelt = text(value)
    if not (name := urlsplit(spelt if "//" in spelt else f"//{spelt}").hostname):
        raise ValueError(f"{value!r} is not a host name")
    return name.rstrip(".")


class TokenSettings(Group):
    """The token."""

    token: str | None = setting(None, text, "what requests must carry", secret=True)
    token_file: Path | None = setting(
        None,
        path,
        "a file with the token that requests carry; or set EVALMON_TOKEN",
        metavar="FILE",
    )

    def read_token(self) -> str | None:
        if self.token_file is None:
            return self.token or None
        if self.token:
            raise InputError("Give the token in one way: EVALMON_TOKEN or --token-file, not both.")
        try:
            token = self.token_file.read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise InputError(f"--token-file {self.token_file}: {error.strerror}") from None
        if not token or not token.isprintable():
            raise InputError(f"--token-file {self.token_file}: expected one line of UTF-8 text")
        return token


class Http(Group):
    timeout: int = setting(
        30 * SECOND, period, "how long a sender may take over one request (30s)", metavar="TIME"
    )
    buffer: int = setting(
        64 * MIB, parse_size, "bytes of requests under way; past it, 429 (64MiB)", metavar="SIZE"
    )


class ListenSettings(TokenSettings):
    """Serving."""

    listen: Address = setting(
        Address("127.0.0.1", 8099),
        address,
        "the address of the whole HTTP interface (127.0.0.1:8099)",
        metavar="HOST:PORT",
    )
    metrics_listen: Address | None = setting(
        None,
        address,
        "a second address, with only /metrics and the health paths, and no token",
        metavar="HOST:PORT",
    )
    allowed_hosts: tuple[str, ...] = setting(
        (),
        several(host_name),
        "a public name that a proxy reaches this process under",
        flag="--allow-host",
        metavar="NAME",
        repeatable=True,
    )
    data_dir: Path = setting(
        Path("evalmon-data"), path, "state and snapshots (./evalmon-data)", metavar="DIR"
    )
    log_format: str = setting(
        "logfmt", one_of("logfmt", "json"), "logfmt (default) or json", metavar="FORMAT"
    )
    http: Http = Http()


class ServeSettings(SourceSettings, ListenSettings):
    """Serving, and sources."""


class StoreSettings(Group):
    """Stored state."""

    model_idle: int = setting(
        14 * DAY, period, "retire a model after this long without events (14d)", metavar="TIME"
    )
