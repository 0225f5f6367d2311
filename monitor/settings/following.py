"""Settings for what a sidecar reads by itself: files, standard input and Kafka."""

import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from monitor.errors import InputError
from monitor.settings.declare import pairs, path, setting, several, text
from monitor.settings.group import Group
from monitor.units import MIB

MOST_PARTITIONS = 100_000
KAFKA_BUFFERS = 64 * MIB  # of a topic with a backlog: the client's queue, and six brokers' answers


class Replica(NamedTuple):
    number: int
    of: int


def replica(value: Any) -> Replica:
    """The number may be the end of a name, as a StatefulSet's pods have it.

    >>> replica("0/3"), replica("evalmon-2/3")
    (Replica(number=0, of=3), Replica(number=2, of=3))
    """
    found = re.fullmatch(r"(?:.+-)?(\d+) */ *(\d+)", text(value))
    if not found or int(found[1]) >= int(found[2]):
        raise ValueError(f"{value!r} is not of the form I/N, where I runs from 0 to N - 1")
    return Replica(int(found[1]), int(found[2]))


def partitions(value: Any) -> tuple[int, ...]:
    """
    >>> partitions("0,4-6")
    (0, 4, 5, 6)
    """
    numbers: set[int] = set()
    for part in several(text)(value):
        found = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        if not found or not int(found[1]) <= int(found[2] or found[1]) < MOST_PARTITIONS:
            raise ValueError(f"{part!r} is not a partition or a range of them, such as 0 or 4-7")
        numbers.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return tuple(sorted(numbers))


def source_names(value: Any) -> tuple[str, ...]:
    """A list, or one text with spaces: commas belong to a list of brokers."""
    names = several(text)(shlex.split(value) if isinstance(value, str) else value)
    if any(re.match(r"\w+://.*@", name) for name in names):
        raise ValueError(
            "a URL is shown in logs, so it takes no user or password: see kafka.options"
        )
    return names


def _registry_url(value: Any) -> str:
    if not re.fullmatch(r"https?://[^@\s]+", url := text(value)):
        raise ValueError("expected http://HOST:PORT. A login goes in kafka.registry_login")
    return url


class Kafka(Group):
    partitions: tuple[int, ...] = setting(
        (), partitions, "read only these partitions, such as 0,4-7 (default: all)", metavar="LIST"
    )
    replica: Replica | None = setting(
        None, replica, "read the partitions whose number, modulo N, is I", metavar="I/N"
    )
    options: dict[str, str] = setting({}, pairs(text, text), "librdkafka's settings", secret=True)
    options_file: Path | None = setting(
        None,
        path,
        "librdkafka's settings, such as SASL and TLS, as KEY=VALUE lines",
        metavar="FILE",
    )
    password: str | None = setting(None, text, "librdkafka's sasl.password", secret=True)
    registry: str | None = setting(
        None, _registry_url, "Schema Registry's address, for messages in Avro", metavar="URL"
    )
    registry_login: str | None = setting(None, text, "its USER:PASSWORD", secret=True)

    def check(self) -> None:
        if self.partitions and self.replica:
            raise InputError("kafka: give either partitions or replica, not both")

    def owns(self, partition: int) -> bool:
        if self.replica:
            return partition % self.replica.of == self.replica.number
        return not self.partitions or partition in self.partitions


class SourceSettings(Group):
    """Sources."""

    sources: tuple[str, ...] = setting(
        (),
        source_names,
        "a file or glob to follow, - for standard input, or kafka://BROKERS/TOPIC",
        flag="--source",
        metavar="SOURCE",
        repeatable=True,
    )
    kafka: Kafka = Kafka()

    @property
    def buffers(self) -> int:
        """The memory that the sources hold, outside the engine."""
        urls = (name for name in self.sources if name.startswith("kafka://"))
        return KAFKA_BUFFERS * sum(url.split("/", 3)[-1].count(",") + 1 for url in urls)
