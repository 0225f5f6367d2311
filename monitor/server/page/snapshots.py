"""The snapshot whose figures a model's page shows, and the way to the others."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

import msgspec

from monitor.files import DATA_FILE
from monitor.outputs.pages.pictures import Picture, of_snapshot
from monitor.server.snapshots.store import SnapshotEntry, SnapshotStore
from monitor.stats.mistake import Mistake
from monitor.units import format_time

_LISTED = 30  # on either side of the chosen one


class _Headlines(TypedDict):
    window: str
    events: int
    unscored: NotRequired[int]
    classes: list[str]
    positive: str | None
    metrics: dict[str, float | None]
    intervals: dict[str, Any]


class SnapshotHead(msgspec.Struct):
    """Without the curves, which only the drawing process reads."""

    result: _Headlines
    colours: list[int]
    figures: list[str]
    mistakes: list[Mistake] = []


class ShownSnapshot(NamedTuple):
    entry: dict[str, Any]
    earlier: dict[str, Any] | None
    later: dict[str, Any] | None
    listed: list[dict[str, Any]]  # the newest first
    is_chosen: bool  # by the address
    age: int
    result: dict[str, Any]
    names: list[str]
    figures: list[Picture]
    colours: dict[str, int]


@lru_cache(8)
def head_of(folder: Path) -> SnapshotHead | None:
    """None if it has been removed meanwhile, or is damaged."""
    try:
        return msgspec.json.decode((folder / DATA_FILE).read_bytes(), type=SnapshotHead)
    except (OSError, msgspec.DecodeError):
        return None


def shown_snapshot(
    store: SnapshotStore, entries: list[SnapshotEntry], taken: str | None, now: int, log_fpr: bool
) -> ShownSnapshot | None:
    """The one that was `taken` then; or else the latest."""
    places = range(len(entries)) if taken else ()
    chosen = next((at for at in places if format_time(entries[at].taken) == taken), None)
    place = len(entries) - 1 if chosen is None else chosen
    if not entries or not (head := head_of(folder := store.folder_of(entries[place]))):
        return None
    near = {
        at: entries[at].listed
        for at in reversed(range(max(place - _LISTED, 0), min(place + _LISTED + 1, len(entries))))
    }
    return ShownSnapshot(
        *(near[place], near.get(place - 1), near.get(place + 1), list(near.values())),
        is_chosen=chosen is not None,
        age=now - entries[place].taken,
        result={"unscored": 0, **head.result},
        names=head.figures,
        figures=of_snapshot(folder / DATA_FILE, head.figures, log_fpr),
        colours=dict(zip(head.result["classes"], head.colours, strict=False)),
    )
