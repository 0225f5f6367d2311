"""Which settings each Python call takes: all but those that it would ignore, listed here."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from monitor.errors import InputError
from monitor.settings.alerts import AlertSettings
from monitor.settings.comparing import CompareSettings, PairSettings
from monitor.settings.evaluation import EvaluationSettings, WindowSettings
from monitor.settings.fleet import FleetSettings
from monitor.settings.floors import FloorSettings
from monitor.settings.group import Group
from monitor.settings.loading import DECLARED, load_keywords
from monitor.settings.reading import ReadingSettings
from monitor.settings.schema import Settings
from monitor.settings.serving import ServeSettings, StoreSettings

Named = str | type[Group]  # a dotted key, a section, or a group of settings


class Ignored(NamedTuple):
    keys: frozenset[str]
    why: str
    unless: Callable[[Settings], object] | None = None  # other settings give them an effect


class Call(NamedTuple):
    name: str
    ignored: tuple[Ignored, ...]

    def load(self, keywords: Mapping[str, Any], config: str | Path | None = None) -> Settings:
        """Only keywords are refused, since a file may be shared with other calls and commands."""
        settings, given = load_keywords(keywords, config)
        for key in given:
            for keys, why, unless in self.ignored:
                if key in keys and not (unless and unless(settings)):
                    raise InputError(f"{key}: {self.name}() would ignore it, since {why}.")
        return settings

    def keys(self) -> list[str]:
        """Those that can have an effect."""
        never = {key for each in self.ignored if not each.unless for key in each.keys}
        return [key for key in DECLARED if key not in never]


def _keys(*named: Named) -> frozenset[str]:
    keys: list[str] = []
    for each in named:
        if isinstance(each, type):
            keys += dict(each.declarations())
        else:
            keys += [key for key in DECLARED if key.startswith(f"{each}.")] or [each]
    return frozenset(keys)


def _has_reference_file(settings: Settings) -> bool:
    return any(isinstance(own.reference, Path) for own in settings.every_model())


_OF_COMMANDS = (
    Ignored(
        _keys(ServeSettings, StoreSettings, FleetSettings, "snapshot")
        | _keys("limits.request", "limits.state", "limits.snapshots"),
        "only `evalmon serve` and `evalmon fleet` listen, follow sources and keep files",
    ),
    Ignored(
        _keys("fail_under"),
        "it has no exit status. Check the results, or run `evalmon replay --fail-under`",
    ),
    Ignored(_keys("format"), "it prints nothing. Run `evalmon replay --format`"),
    Ignored(
        _keys("alerts_file"),
        "only `evalmon replay --alerts` writes that file. A snapshot has the key 'alerts'",
    ),
    Ignored(
        _keys("mistakes_file"),
        "only `evalmon replay --mistakes` writes that file. A snapshot has the key 'mistakes'",
    ),
    Ignored(_keys("cluster"), "only the command `evalmon replay` runs on a cluster"),
)
_OF_LIVE_EVENTS = Ignored(
    _keys("segment_idle", "limits.ahead", "limits.samples", "limits.versions", "compare_memory"),
    "it is for live events, as in Monitor",
)
_OF_COMPARING = Ignored(_keys(PairSettings), "it compares no models. Call compare()")
_OF_FILES = _keys("encoding", "max_rejected", "limits.line", "limits.nesting")
_OF_REPLAYS = Ignored(
    _keys(
        "since",
        "until",
        "partition_margin",
        "labels",
        "as_of",
        "step",
        "report",
        "figure.format",
        "figure.fold_field",
    ),
    "it is for a replay of logs. Call replay()",
)
_WITHOUT_REPORT = Ignored(
    _keys("figure"), "it draws nothing without report=", lambda settings: settings.report
)

MONITOR = Call(
    "Monitor",
    (
        *_OF_COMMANDS,
        _OF_REPLAYS,
        Ignored(_OF_FILES, "it reads no file unless reference= is one", _has_reference_file),
    ),
)
REPLAY = Call(
    "replay",
    (
        *_OF_COMMANDS,
        _OF_LIVE_EVENTS,
        _OF_COMPARING,
        _WITHOUT_REPORT,
        Ignored(_keys("keep_mistakes"), "results hold no events. Call replay_snapshots()"),
        Ignored(
            _keys(AlertSettings),
            "results hold no alerts. Add report= or estimate=True, or call replay_snapshots()",
            lambda settings: settings.report or settings.estimate,
        ),
        Ignored(
            _keys(FloorSettings),
            "results hold no alerts. Add report=, or call replay_snapshots()",
            lambda settings: settings.report,
        ),
    ),
)
REPLAY_SNAPSHOTS = Call(
    "replay_snapshots",
    (
        *_OF_COMMANDS,
        _OF_LIVE_EVENTS,
        _OF_COMPARING,
        Ignored(
            _keys("report", "figure.format", "figure.log_fpr"),
            "it draws nothing. Call draw(), or replay() with report=",
        ),
    ),
)
COMPARE = Call(
    "compare",
    (
        *_OF_COMMANDS,
        _OF_LIVE_EVENTS,
        Ignored(
            _keys(
                EvaluationSettings, WindowSettings, AlertSettings, "step", "limits.segment_values"
            )
            - _keys("memory_limit")
            | _keys(FloorSettings, "figure.folds", "figure.fold_field"),
            "it tests fixed metrics on whole logs, with no windows, segments or alerts",
        ),
        _WITHOUT_REPORT,
    ),
)
RIVER_METRIC = Call(
    "RiverMetric",
    (
        *_OF_COMMANDS,
        _OF_REPLAYS,
        Ignored(_keys("windows", "metrics"), "it has its own arguments `metric` and `window`"),
        Ignored(
            _keys(AlertSettings, CompareSettings, ReadingSettings, "join", "figure")
            | _keys(
                FloorSettings, "segments", "segment_idle", "estimate", "history", "keep_mistakes"
            )
            | _keys("limits.ahead", "limits.samples", "limits.models", "limits.segment_values")
            | _keys("limits.versions")
            | _OF_FILES,
            "it gives one metric of the labels and predictions that river passes. Use Monitor",
        ),
    ),
)

CALLS = MONITOR, REPLAY, REPLAY_SNAPSHOTS, COMPARE, RIVER_METRIC
