"""`evalmon replay` as a function."""

import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from monitor.api.columns import table_of
from monitor.api.results import Results
from monitor.client.frames import column_names, is_scalar
from monitor.errors import InputError
from monitor.events.parsed import ParsedTable
from monitor.events.time_range import LogReader
from monitor.offline.fold_column import as_asked, first_fields, with_folds
from monitor.offline.replay import Replay
from monitor.settings import Settings
from monitor.settings.calls import REPLAY, REPLAY_SNAPSHOTS, Call
from monitor.settings.keywords import (
    ReplayKeywords,
    ReplaySnapshotsKeywords,
)
from monitor.sources.files import read_logs
from monitor.stats.snapshot import Snapshot

log = logging.getLogger("evalmon")


def replay(
    *logs: Any, config: str | Path | None = None, **settings: Unpack[ReplayKeywords]
) -> Results:
    """Evaluate logs on their events' own time, as `evalmon replay` does.

    Parameters
    ----------
    *logs : path, glob, folder, data frame, mapping of columns, or list of rows
        The events. Each field's role is found by its name, or given in `fields`.
    config : str or Path, optional
        A YAML file of settings. It may hold keys that this call has no use for.
    **settings
        Settings by their keys in docs/settings.md, such as `windows=["1d"], step="1h"`.
        They beat the file. One that this call would ignore is refused.

    Returns
    -------
    Results
        A list in time order: one for each step of each window, model and segment. By default the
        window is the whole log.

    Raises
    ------
    InputError
        For bad settings or input, where the command exits with status 2.

    Examples
    --------
    >>> events = {"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]}
    >>> [result["metrics"]["roc_auc"] for result in replay(events, windows=[2])]
    [1.0, 0.0]
    """
    run, asked = _read(REPLAY, logs, settings, config)
    if run.settings.report is None:
        return Results(run.results())
    from monitor.outputs.report.folder import Report
    from monitor.outputs.report.inputs import Given

    names = list(map(_name_of, logs))
    keywords = {"config": config, **settings} if config else settings
    given = [
        f"{key}={_name_of(own) if key == 'labels' else repr(own)}" for key, own in keywords.items()
    ]
    report = Report(run, Given(names, f"replay({', '.join([*names, *given])})"))
    results = Results(as_asked(run.floors.watch(run.results(report.add)), asked))
    report.write(run.floors.findings())
    return results


def replay_snapshots(
    *logs: Any, config: str | Path | None = None, **settings: Unpack[ReplaySnapshotsKeywords]
) -> list[Snapshot]:
    """Replay logs, and give the data that a report would be drawn from.

    Parameters
    ----------
    *logs : path, glob, folder, data frame, mapping of columns, or list of rows
        The events. Each field's role is found by its name, or given in `fields`.
    config : str or Path, optional
        A YAML file of settings. It may hold keys that this call has no use for.
    **settings
        Settings by their keys in docs/settings.md, such as `segments=["fold"]`.
        They beat the file. One that this call would ignore is refused.

    Returns
    -------
    list of Snapshot
        The last of each window of each model, with the whole replay's timeline, folds and alerts.

    Raises
    ------
    InputError
        For bad settings or input, where the command exits with status 2.

    Examples
    --------
    >>> [snapshot] = replay_snapshots({"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]})
    >>> snapshot["figures"]
    ['roc', 'confusion', 'confusion_rates', 'thresholds', 'precision_recall', 'reliability']
    """
    from monitor.outputs.report.story import Stories

    run, _ = _read(REPLAY_SNAPSHOTS, logs, settings, config)
    stories = Stories(run.settings)
    deque(run.floors.watch(run.results(stories.add)), maxlen=0)
    for gap in run.floors.gaps():
        log.warning("%s", gap)
    return [stories.snapshot(story, run.alerts, run.engine) for story in stories]


def _read(
    call: Call, logs: Sequence[Any], keywords: Mapping[str, Any], config: str | Path | None
) -> tuple[Replay, Settings]:
    """With the settings as they were asked for."""
    if hasattr(keywords.get("labels"), "columns"):  # a frame of labels is read as a log is
        logs, keywords = [keywords["labels"], *logs], {**keywords, "labels": None}
    settings = call.load(keywords, config)
    if settings.cluster:
        raise InputError("cluster: only the command `evalmon replay` runs on a cluster")
    is_drawn = settings.report or call is REPLAY_SNAPSHOTS
    fields = _first_fields(logs[-1], settings.for_replay()) if is_drawn and logs else ()
    run = Replay(with_folds(settings, fields), with_alerts=call is REPLAY_SNAPSHOTS)
    run.log.read(_tables([*run.settings.labels, *logs], run.settings))
    for loss in run.losses():
        log.warning("%s", loss)
    return run, settings


def _first_fields(one: Any, settings: Settings) -> Iterable[str]:
    if isinstance(one, str | PathLike):
        return first_fields([os.fspath(one)], settings)
    if isinstance(one, list | tuple):
        return _first_fields(one[0], settings) if one else ()
    return column_names(one) if isinstance(one, Mapping) or hasattr(one, "columns") else ()


def _name_of(one: Any) -> str:
    """Never its events."""
    return os.fspath(one) if isinstance(one, str | PathLike) else f"<a {type(one).__name__}>"


def _tables(logs: Sequence[Any], settings: Settings) -> Iterator[ParsedTable]:
    """Files that stand next to each other are read together, as the command reads them."""
    for are_files, some in groupby(logs, lambda one: isinstance(one, str | PathLike)):
        if are_files:
            yield from read_logs(list(map(Path, some)), settings)
            continue
        for one in some:
            if isinstance(one, list | tuple) and not (one and _is_row(one[0])):
                yield from _tables(one, settings)
            else:
                yield LogReader(settings).read(table_of(one, {}))


def _is_row(value: Any) -> bool:
    """One event, as against a mapping of columns."""
    return isinstance(value, Mapping) and any(map(is_scalar, value.values()))
