"""Settings of `evalmon fleet`."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from monitor.settings.declare import count, period, setting, several, text
from monitor.settings.group import Group
from monitor.units import MIB, MINUTE, SECOND, parse_size

_USUAL_PORTS = {"http": 80, "https": 443}
_SIDECARS_PORT = 8099


class Target(NamedTuple):
    """One sidecar; or with `every_address`, one at each address of the host's name."""

    scheme: str
    host: str
    port: int
    path: str = ""
    every_address: bool = False

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _USUAL_PORTS[self.scheme] else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{'dns+' * self.every_address}{self.scheme}://{self.authority}{self.path}"


def target(value: Any) -> Target:
    """
    >>> [str(target(each)) for each in ("pod-1", "dns+http://evalmon:8099/", "https://a.test/x")]
    ['http://pod-1:8099', 'dns+http://evalmon:8099', 'https://a.test/x']
    """
    if isinstance(value, Target):
        return value
    spelt = text(value)
    if "@" in spelt or "?" in spelt:
        raise ValueError("a URL is shown in metrics, so it takes no secret: set EVALMON_TOKEN")
    try:
        parts = urlsplit(spelt if "://" in spelt else f"http://{spelt}")
        scheme, port = parts.scheme.removeprefix("dns+"), parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        host = ""
    if not host or scheme not in _USUAL_PORTS or not parts.path.isascii() or " " in spelt:
        raise ValueError(f"{spelt!r} is not of the form http://HOST:PORT or dns+http://NAME:PORT")
    port = port or (_USUAL_PORTS[scheme] if "://" in spelt else _SIDECARS_PORT)
    path = parts.path.rstrip("/").removesuffix("/v1/summary")
    return Target(scheme, host, port, path, parts.scheme != scheme)


def targets(value: Any) -> tuple[Target, ...]:
    """A list, or one text with commas or spaces."""
    return several(target)(value.replace(",", " ").split() if isinstance(value, str) else value)


class Fleet(Group):
    members: tuple[Target, ...] = setting(
        (),
        targets,
        "a sidecar, or with dns+http:// every address of a name",
        flag="--member",
        metavar="URL",
        repeatable=True,
    )
    every: int = setting(5 * SECOND, period, "the time between pulls (5s)", metavar="TIME")
    timeout: int = setting(
        30 * SECOND, period, "how long a member may take to answer (30s)", metavar="TIME"
    )
    keep: int = setting(
        2 * MINUTE, period, "how long a silent member's last summary counts (2m)", metavar="TIME"
    )
    memory: int = setting(
        256 * MIB,
        parse_size,
        "for the members' summaries and the history; scores are rounded to fit (256MiB)",
        metavar="SIZE",
    )
    max_summary: int = setting(
        64 * MIB, parse_size, "bytes of one member's summary (64MiB)", metavar="SIZE"
    )
    max_members: int = setting(1000, count, "addresses of one DNS name (1,000)", metavar="N")

    @property
    def history_memory(self) -> int:
        """For the pooled history, and as much again for the members' changes to it."""
        return self.memory // 4


class FleetSettings(Group):
    """The fleet."""

    fleet: Fleet = Fleet()
