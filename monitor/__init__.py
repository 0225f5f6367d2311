"""evalmon: how well classifiers do in production, over sliding windows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.api.compare import compare
    from monitor.api.monitor import Monitor
    from monitor.api.replay import replay, replay_snapshots
    from monitor.api.results import Results
    from monitor.api.river import RiverMetric
    from monitor.client import Client
    from monitor.engine.worst_segments import worst_segments
    from monitor.errors import InputError
    from monitor.figures.drawing import draw
    from monitor.stats.comparison import Comparison
    from monitor.stats.result import Result
    from monitor.stats.snapshot import Snapshot

__all__ = [
    "Client",
    "Comparison",
    "InputError",
    "Monitor",
    "Result",
    "Results",
    "RiverMetric",
    "Snapshot",
    "compare",
    "draw",
    "replay",
    "replay_snapshots",
    "worst_segments",
]

# Loaded on first use, so that each name costs only the libraries that it needs.
_HOMES = {
    "Client": "monitor.client",
    "Comparison": "monitor.stats.comparison",
    "InputError": "monitor.errors",
    "Monitor": "monitor.api.monitor",
    "Result": "monitor.stats.result",
    "Results": "monitor.api.results",
    "RiverMetric": "monitor.api.river",
    "Snapshot": "monitor.stats.snapshot",
    "compare": "monitor.api.compare",
    "draw": "monitor.figures.drawing",
    "replay": "monitor.api.replay",
    "replay_snapshots": "monitor.api.replay",
    "worst_segments": "monitor.engine.worst_segments",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
