"""Building blocks of Prometheus metric families."""

import math
from collections.abc import Iterator, Mapping

from prometheus_client.metrics_core import Metric

from monitor.stats.result import Interval

Labels = dict[str, str]


class TooManySamples(Exception):
    pass


class Families:
    """Collects samples by family. An undefined value adds nothing, so it is absent, not NaN."""

    def __init__(self, most: float = math.inf) -> None:
        """Past `most` samples, it raises TooManySamples: for gauges, at once."""
        self._most = self._room = most
        self._families: dict[str, Metric] = {}

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._families.values())

    def gauge(self, name: str, help: str, labels: Labels, value: float | None) -> None:
        if value is not None:
            self._room -= 1
            if self._room < 0:
                raise TooManySamples
            self.family(name, help, "gauge").add_sample(f"evalmon_{name}", labels, value)

    def require_room(self) -> None:
        if sum(len(family.samples) for family in self) > self._most:
            raise TooManySamples

    def interval(self, name: str, labels: Labels, interval: Interval | None) -> None:
        if interval:
            self.gauge(f"{name}_low", f"Low end of {name}'s 95% interval", labels, interval["low"])
            self.gauge(
                f"{name}_high", f"High end of {name}'s 95% interval", labels, interval["high"]
            )

    def counter(self, name: str, help: str, label: str, counts: Mapping[str, float]) -> None:
        family = self.family(name, help, "counter")
        for key, count in sorted(counts.items()):
            family.add_sample(f"evalmon_{name}_total", {label: key}, count)

    def family(self, name: str, help: str, kind: str) -> Metric:
        if name not in self._families:
            self._families[name] = Metric(f"evalmon_{name}", help, kind)
        return self._families[name]
