"""Which of the catalog's metrics are computed, by the settings."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from monitor.errors import InputError, did_you_mean
from monitor.lazy import cached_property
from monitor.stats.catalog import Metric, asked_for, catalog
from monitor.stats.headlines import flag_hint


class Selection(Struct, frozen=True, dict=True):
    metrics: Sequence[Metric]
    intervals: bool
    fluctuations: bool = False  # of segments, which keep them where they have no intervals

    @property
    def names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    @cached_property
    def asked(self) -> list[str]:
        return [metric.name for metric in self.metrics if metric.asked]

    @property
    def is_stackable(self) -> bool:
        return not self.intervals and all(metric.stackable for metric in self.metrics)

    @property
    def slides(self) -> bool:
        """Whether `SlidingStats` can be enough. They keep no table to choose a threshold from."""
        return not any(metric.asked for metric in self.metrics)

    @cached_property
    def needs_tables(self) -> bool:
        """Of scores. An AUC without its interval can do without."""
        return self.intervals or not all(each.stackable or each.additive for each in self.metrics)

    @cached_property
    def needs_pairs(self) -> bool:
        has_ovo = any(name.startswith("roc_auc_ovo") for name in self.names)
        return has_ovo or (self.intervals and "roc_auc" in self.names)

    @property
    def has_auc(self) -> bool:
        return any(name.startswith("roc_auc") for name in self.names)

    def only(self, names: Collection[str]) -> "Selection":
        """These and what was asked for, without intervals."""
        return Selection([m for m in self.metrics if m.name in names or m.asked], intervals=False)

    def stackable(self) -> "Selection":
        metrics = [metric for metric in self.metrics if metric.stackable]
        return replace(self, metrics=metrics, intervals=False)

    def essential(self) -> "Selection":
        """For live segments and estimates: what is quick, and what was asked for."""
        metrics = [metric for metric in self.metrics if metric.stackable or metric.asked]
        return replace(self, metrics=metrics, intervals=False)

    def require(self, where: str, name: str) -> Metric:
        for metric in self.metrics:
            if metric.name == name:
                return metric
        hint = flag_hint(name) or did_you_mean(name, self.names)
        raise InputError(f"{where}: {name!r} is not a computed metric. {hint}")


class MetricSettings(Protocol):
    """The settings that say what is computed."""

    @property
    def metrics(self) -> Sequence[str]: ...
    @property
    def betas(self) -> Sequence[float]: ...
    @property
    def at_fpr(self) -> Sequence[float]: ...
    @property
    def at_top(self) -> Sequence[float]: ...
    @property
    def cost(self) -> tuple[float, float] | None: ...


def selection_of(settings: MetricSettings, everything: bool = False) -> Selection:
    """With `everything`, whatever `--metrics` says."""
    asked = asked_for(settings.at_fpr, settings.at_top, settings.cost)
    return select(() if everything else settings.metrics, settings.betas, asked)


def select(
    names: Sequence[str] = (), betas: Sequence[float] = (2.0,), asked: Iterable[Metric] = ()
) -> Selection:
    """The metrics that `--metrics` names, or all for no names; and then those `asked` for.

    >>> select(["roc_auc", "mcc"]).names
    ['roc_auc', 'roc_auc_macro', 'roc_auc_weighted', 'mcc']
    """
    metrics = [*catalog(betas), *(replace(metric, asked=True) for metric in asked)]
    known = {name for metric in metrics for name in (metric.name, metric.family) if name}
    wanted = {name.lower() for name in names}
    for name in wanted - known - {"intervals"}:
        hint = flag_hint(name) or did_you_mean(name, known)
        raise InputError(f"metrics: {name!r} is not known. {hint}")
    if wanted - {"intervals"}:
        metrics = [each for each in metrics if each.asked or {each.name, each.family} & wanted]
    with_intervals = not wanted or "intervals" in wanted
    return Selection(metrics, with_intervals, fluctuations=with_intervals)
