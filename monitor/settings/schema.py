"""All the groups of settings, as one object."""

import os
from contextlib import suppress
from datetime import UTC
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from monitor.settings.alerts import AlertSettings
from monitor.settings.comparing import CompareSettings
from monitor.settings.evaluation import EvaluationSettings, Retention, WindowSettings
from monitor.settings.fleet import FleetSettings
from monitor.settings.floors import FloorSettings
from monitor.settings.joining import JoinSettings
from monitor.settings.limits import LimitSettings
from monitor.settings.model import VERSION, ModelSettings, ScoreSettings
from monitor.settings.reading import ReadingSettings
from monitor.settings.replaying import ReplaySettings
from monitor.settings.serving import ServeSettings, StoreSettings
from monitor.settings.snapshots import SnapshotSettings
from monitor.settings.spans import Span, span
from monitor.units import DAY, MIB

# The groups that every command which reads events takes.
ENGINE_GROUPS = (
    WindowSettings,
    EvaluationSettings,
    ScoreSettings,
    AlertSettings,
    FloorSettings,
    ReadingSettings,
    JoinSettings,
    LimitSettings,
)


class Settings(
    EvaluationSettings,
    ModelSettings,
    ReadingSettings,
    CompareSettings,
    FleetSettings,
    LimitSettings,
    ReplaySettings,
    ServeSettings,
    SnapshotSettings,
    StoreSettings,
):
    models: dict[str, ModelSettings] = {}  # noqa: RUF012

    def of_model(self, model: str) -> ModelSettings:
        return self.models.get(model, self)

    def every_model(self) -> list[ModelSettings]:
        """Those of all models, and those of single ones."""
        return [self, *self.models.values()]

    def every_window(self) -> list[Span]:
        """Each once, under its name."""
        return list(
            {each.name: each for own in self.every_model() for each in own.windows}.values()
        )

    @cached_property
    def named_segments(self) -> tuple[str, ...]:
        """Of all models."""
        return tuple(dict.fromkeys(name for own in self.every_model() for name in own.segments))

    @cached_property
    def segment_fields(self) -> tuple[str, ...]:
        """Those of a batch's columns, of which one is empty if its model has no use for it."""
        return (*(name for name in self.named_segments if name != VERSION), VERSION)

    def is_version(self, model: str, field: str) -> bool:
        """One that is asked for as a segment is shown and limited as any other segment."""
        is_read = field == VERSION and self.fields.get("version") != ""
        return is_read and VERSION not in self.of_model(model).segments

    @cached_property
    def named_fields(self) -> tuple[str, ...]:
        """Those that are read although they have no role."""
        conditions = (name for own in self.every_model() for name, _ in own.join.default_unless)
        return tuple(dict.fromkeys([*self.named_segments, *conditions]))

    def for_serving(self) -> Self:
        """With the defaults of a live stream filled in."""
        windows = tuple(map(span, ("1000", "1h", "24h")))
        history = Retention(keep=400 * DAY) if self.history.keep is None else self.history
        served = self._with_defaults(windows=windows, memory_limit=512 * MIB)
        return served.but(history=history, keep_mistakes=self._mistakes)

    def for_replay(self, with_mistakes: bool = False) -> Self:
        """With the defaults of a replay filled in."""
        windows = (span("all"),)
        filled = self._with_defaults(windows=windows, timezone=UTC, memory_limit=_memory() // 4)
        return filled.but(keep_mistakes=self._mistakes * bool(with_mistakes or self.mistakes_file))

    @property
    def _mistakes(self) -> int:
        return 100 if self.keep_mistakes is None else self.keep_mistakes

    def _with_defaults(self, **defaults: Any) -> Self:
        models = {
            name: own.but(windows=own.windows or defaults["windows"])
            for name, own in self.models.items()
        }
        filled = {key: getattr(self, key) or defaults[key] for key in defaults}
        return self.but(models=models, **filled)


def _memory() -> int:
    """The machine's, or the container's where that is less."""
    if not hasattr(os, "sysconf"):  # Windows
        return 8192 * MIB
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, ValueError):
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes)
