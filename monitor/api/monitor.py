"""evalmon inside another program."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from time import time as seconds_now
from typing import TYPE_CHECKING, Any, Unpack

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.api.columns import table_of
from monitor.api.results import Results
from monitor.api.views import chosen_view
from monitor.arrays import Array
from monitor.engine.evaluator import LiveResults
from monitor.engine.history_query import HistoryQuery, When
from monitor.engine.live import LiveEngine
from monitor.engine.mistakes_query import mistakes_of
from monitor.errors import InputError, did_you_mean
from monitor.events.roles import find_roles
from monitor.events.table import Table
from monitor.settings import Settings
from monitor.settings.calls import MONITOR
from monitor.settings.fleet import FleetSettings
from monitor.settings.keywords import (
    MonitorKeywords,
)
from monitor.settings.model import VERSION
from monitor.settings.serving import ServeSettings
from monitor.sources.reference import ReferenceFiles
from monitor.stats.alert_status import DriftStatus
from monitor.stats.comparison import Comparison
from monitor.stats.floor_status import FloorStatus
from monitor.stats.mistake import Mistake
from monitor.stats.snapshot import Snapshot
from monitor.units import SECOND

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from prometheus_client import CollectorRegistry

log = logging.getLogger("evalmon")

_BUFFERED = 8192
_ROLES = ("label", "score", "scores", "prediction", "time", "weight", "model", "id", "version")
_WIDTH = len(_ROLES) + 2


class Monitor:
    """Sliding-window metrics, as `evalmon serve` keeps them.

    It is safe to share between threads, and can be pickled and copied with all that it holds.

    Parameters
    ----------
    config : str or Path, optional
        A YAML file of settings. It may hold keys that this call has no use for.
    clock : callable, default=time.time
        Gives seconds since the epoch. Time windows end at its value.
    **settings
        Settings by their keys in docs/settings.md, such as `windows=[1000, "1h"]`.
        They beat the file. One that this call would ignore is refused.

    Raises
    ------
    InputError
        For bad settings.

    See Also
    --------
    replay : Evaluates past events on their own time.

    Examples
    --------
    >>> monitor = Monitor(windows=[1000])
    >>> monitor.update_many(label=[0, 0, 1], score=[0.1, 0.4, 0.35])
    3
    >>> monitor.update(label=1, score=0.8)
    >>> monitor.results()[0]["metrics"]["roc_auc"]
    0.75
    """

    def __init__(
        self,
        *,
        config: str | Path | None = None,
        clock: Callable[[], float] = seconds_now,
        **settings: Unpack[MonitorKeywords],
    ) -> None:
        # A file that is shared with a sidecar may hold secrets, which must stay out of a pickle.
        loaded = MONITOR.load(settings, config).but(**vars(ServeSettings()) | vars(FleetSettings()))
        self._start(loaded, ReferenceFiles(loaded.for_serving()), clock)

    def _start(
        self, settings: Settings, references: ReferenceFiles, clock: Callable[[], float]
    ) -> None:
        self._given, self._clock = (settings, references, clock), clock
        self._live = LiveEngine(settings, references.of, lambda: round(clock() * SECOND))
        self._live.evaluator.want_curves(False)
        self._pending: list[Any] = []  # single events, flat: the roles, segment and arrival
        self._lock = threading.RLock()
        self._rows = 0
        self._warned: set[str] = set()

    def update(
        self,
        label: Any = None,
        score: float | None = None,
        *,
        scores: Mapping[Any, float] | Sequence[float] | Array | None = None,
        prediction: Any = None,
        time: datetime | str | float | None = None,
        weight: float | None = None,
        model: str | None = None,
        id: str | int | None = None,
        segment: Mapping[str, Any] | None = None,
        version: str | int | None = None,
    ) -> None:
        """Add one event. A bad one is counted in `rejected` and logged; it never raises.

        Parameters
        ----------
        label : str, int or bool, optional
            The true class. It may come in a call of its own, with the prediction's `id`.
        score : float, optional
            The positive class's score, in a two-class model.
        scores : mapping or sequence of float, optional
            A score for each class: by name, or in the order of the setting `classes`.
        prediction : str, int or bool, optional
            The predicted class; by default, what the scores give.
        time : datetime, str or float, optional
            By default, now.
        weight : float, optional
            The sample weight; by default 1.
        model : str, optional
            Each model has windows of its own.
        id : str or int, optional
            Joins a prediction with a label that comes apart from it.
        segment : mapping, optional
            The event's value for each field of the settings `segments` and `default_unless`.
        version : str or int, optional
            The model's version. Each recent one has results of its own.

        Examples
        --------
        >>> monitor = Monitor(windows=[1000])
        >>> monitor.update(scores={"cat": 0.8, "dog": 0.2}, id="photo-17")
        >>> monitor.update(label="cat", id="photo-17")
        >>> monitor.results()[0]["confusion"]
        [[1, 0], [0, 0]]
        """
        if type(score) is not float and score is not None:
            score = _copied(score)
        if scores is not None:
            scores = _copied(scores)
        if segment is not None:
            segment = dict(segment) if hasattr(segment, "keys") else [segment]  # type: ignore[assignment]
        pending, now = self._pending, self._clock()
        # One call, so that threads cannot interleave and no lock is needed.
        pending.extend(
            (label, score, scores, prediction, time, weight, model, id, version, segment, now)
        )
        if len(pending) >= _BUFFERED * _WIDTH:
            self._flush()

    def update_many(self, data: Any = None, /, **columns: Any) -> int:
        """Add many events.

        Parameters
        ----------
        data : data frame, mapping of columns, or list of rows, optional
            From pandas, polars or Arrow. Its fields' roles are found as in a file.
        **columns : array-like or scalar
            Columns named as the arguments of `update`, or by a segment's field:
            `label=y, scores=model.predict_proba(X)`. A scalar stands for every row.

        Returns
        -------
        int
            How many events were accepted. The others are counted in `rejected`.

        Raises
        ------
        InputError
            If the columns differ in length, or a keyword is no role or segment.

        Examples
        --------
        >>> Monitor().update_many({"y_true": [0, 1], "y_score": [0.2, 0.9]}, model="fraud")
        2
        """
        settings, segment = self._live.settings, columns.pop("segment", None)
        columns |= segment if isinstance(segment, Mapping) else {"segment": segment}
        known = {
            *_ROLES,
            *settings.named_fields,
            *chain(*find_roles(columns, settings.fields).values()),
        }
        for name in [name for name in columns.keys() - known if columns[name] is not None]:
            raise InputError(f"{name!r} is no role or segment. {did_you_mean(name, known)}")
        with self._lock:
            self._flush()
            return self._ingest(table_of(data, self._as_mapped(columns), self._rows + 1))

    def results(self) -> Results:
        """Evaluate the windows as they are now.

        Returns
        -------
        Results
            A list: one for each window of each model and segment, as `/v1/results` has them.

        Examples
        --------
        >>> monitor = Monitor(windows=[1000])
        >>> monitor.update_many(label=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8])
        4
        >>> [result] = monitor.results()
        >>> result["window"], result["metrics"]["accuracy"]
        ('1000', 0.75)
        """
        whole = (current := self._read()).with_matrices(current.results)
        return Results(map(msgspec.to_builtins, whole))  # a quick deep copy

    def history(
        self,
        since: When | None = None,
        until: When | None = None,
        *,
        step: int | str | timedelta = "1d",
        model: str | None = None,
        segments: str | Sequence[str] = (),
    ) -> Results:
        """Evaluate the past, step by step, as `/v1/history` does.

        Parameters
        ----------
        since, until : str, timedelta, datetime or float, optional
            A duration back from now, such as "14d", or a time; one without a zone is in UTC.
            By default, all that is kept. A step that reaches in between is given whole.
        step : str, timedelta or int, default="1d"
            A duration, aligned as in a replay; or a number of events.
        model : str, optional
            By default, every model.
        segments : str or sequence of str, optional
            Also each value of a field, as "country"; or one value, as "country=DE".

        Returns
        -------
        Results
            A list: one for each step that has events, oldest first. Where the history is coarser
            than `step`, a result covers several steps, and its "window" says how much.

        Raises
        ------
        InputError
            For a bad argument, a model or segment without a history, or too many results.

        Examples
        --------
        >>> from time import time
        >>> monitor = Monitor()
        >>> monitor.update_many(label=[0, 1], score=[0.1, 0.8], time=time() - 3 * 86400)
        2
        >>> monitor.update_many(label=[0, 1], score=[0.4, 0.35])
        2
        >>> [(day["window"], day["metrics"]["roc_auc"]) for day in monitor.history("14d")]
        [('1d', 1.0), ('1d', 0.0)]
        """
        segments = [segments] if isinstance(segments, str) else segments
        query = HistoryQuery.of(self._live.clock(), since, until, step, model, segments)
        self._flush()
        return Results(query.results(self._live.views(), self._live.engine.selection))

    def mistakes(self, model: str | None = None, window: str | int | None = None) -> list[Mistake]:
        """Find a window's most confident wrong predictions, as `/v1/mistakes` does.

        Parameters
        ----------
        model : str, optional
            By default, every model.
        window : str or int, optional
            As it is spelt in `windows`; by default the first.

        Returns
        -------
        list of dict
            Up to `keep_mistakes` of each model, the most confident first.

        Examples
        --------
        >>> monitor = Monitor()
        >>> monitor.update_many(id=["a", "b", "c"], label=[0, 1, 1], score=[0.7, 0.1, 0.8])
        3
        >>> [(each["id"], each["label"], each["score"]) for each in monitor.mistakes()]
        [('b', '1', 0.1), ('a', '0', 0.7)]
        """
        self._flush()
        name = None if window is None else str(window)
        return mistakes_of(self._live.views(), self._live.settings, None, model, name)

    def floors(self) -> list[FloorStatus]:
        """Hold each model against the floors of the setting `floors`.

        Returns
        -------
        list of dict
            One for each floor of each model, as `/v1/status` has them. Its "state" is "ok",
            "below" or "undefined".

        Examples
        --------
        >>> monitor = Monitor(floors=["roc_auc=0.8@7d"])
        >>> monitor.update_many(label=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8])
        4
        >>> [(floor["value"], floor["state"]) for floor in monitor.floors()]
        [(0.75, 'below')]
        """
        return deepcopy(self._read().floors)

    def drift(self) -> list[DriftStatus]:
        """Hold each model's scores and predictions, labelled or not, against their usual range.

        Returns
        -------
        list of dict
            One for each model, as `/v1/status` has them. Its "state" is "learning", "ok" or
            "firing", and its "summary" says why.

        Examples
        --------
        >>> monitor = Monitor(clock=lambda: 1_700_020_500)
        >>> scores = [n * 0.618 % 1 for n in range(20_000)] + [0.5] * 500
        >>> monitor.update_many(score=scores, time=range(1_700_000_000, 1_700_020_500))
        20500
        >>> [(own["state"], own["summary"][:21]) for own in monitor.drift()]
        [('firing', 'Scores have collapsed')]
        """
        return deepcopy(list(self._read().drift))

    def comparisons(self) -> list[Comparison]:
        """Test the pairs of models that the setting `compare` names.

        Returns
        -------
        list of Comparison
            One for each pair in each window, as `/v1/comparisons` has them.

        Examples
        --------
        >>> monitor = Monitor(windows=[1000], compare=["new,old"])
        >>> events = {"id": list(range(40)), "label": [0, 0, 1, 1] * 10}
        >>> monitor.update_many(events, score=[0.1, 0.4, 0.6, 0.9] * 10, model="new")
        40
        >>> monitor.update_many(events, score=[0.1, 0.6, 0.4, 0.9] * 10, model="old")
        40
        >>> [(each["paired"], each["better"]) for each in monitor.comparisons()]
        [(True, 'new')]
        """
        return deepcopy(self._read().comparisons)

    def snapshot(self, model: str | None = None, window: str | int | None = None) -> Snapshot:
        """Take one window's result with its curves.

        Parameters
        ----------
        model : str, optional
            May be left out where there is only one.
        window : str or int, optional
            As it is spelt in `windows`; by default the first.

        Returns
        -------
        Snapshot
            As a snapshot's JSON has it. `draw` makes figures of it.

        Raises
        ------
        InputError
            If there is no such model or window, or no labelled event yet.

        Examples
        --------
        >>> monitor = Monitor(windows=[1000])
        >>> monitor.update_many(label=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8])
        4
        >>> monitor.snapshot(window=1000)["thresholds"]["current"]
        0.5
        """
        from monitor.outputs.snapshot.document import evaluated_window, snapshot_of
        from monitor.outputs.snapshot.estimates import estimated_in, with_estimates
        from monitor.outputs.snapshot.timeline import LIVE_WINDOWS, timeline_of

        self._flush()
        view = chosen_view(self._live.views(), model, window)
        evaluated = evaluated_window(view, self._live.settings)
        timeline = timeline_of(view, self._live.engine.selection, LIVE_WINDOWS)
        timeline = with_estimates(timeline, estimated_in(evaluated.result))
        return snapshot_of(evaluated, self._live.clock(), timeline=timeline)

    def figures(
        self, model: str | None = None, window: str | int | None = None
    ) -> "dict[str, Figure]":
        """Draw all the figures of `snapshot(model, window)`.

        Parameters
        ----------
        model : str, optional
            May be left out where there is only one.
        window : str or int, optional
            As it is spelt in `windows`; by default the first.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            By name, such as "roc" and "confusion".

        Examples
        --------
        >>> monitor = Monitor(windows=[1000])
        >>> monitor.update_many(label=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8])
        4
        >>> monitor.figures()["roc"]
        <Figure size 1040x728 with 1 Axes>
        """
        from monitor.figures.drawing import draw_all

        return draw_all(self.snapshot(model, window), log_fpr=self._live.settings.figure.log_fpr)

    @property
    def rejected(self) -> dict[str, int]:
        """The events that were rejected.

        Returns
        -------
        dict of str to int
            How many, by reason.

        Examples
        --------
        >>> monitor = Monitor()
        >>> monitor.update(label=1, score=7.5)
        >>> monitor.rejected
        {'score_out_of_range': 1}
        """
        self._flush()
        with self._live.lock:
            return dict(self._live.counters.rejected)

    def register(self, registry: "CollectorRegistry | None" = None) -> None:
        """Expose the metrics to Prometheus. Each scrape evaluates the windows that have changed.

        Parameters
        ----------
        registry : prometheus_client.CollectorRegistry, optional
            By default, the program's own.

        Examples
        --------
        >>> from prometheus_client import CollectorRegistry
        >>> monitor = Monitor(windows=[1000])
        >>> monitor.update_many(label=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8])
        4
        >>> monitor.register(registry := CollectorRegistry())
        >>> registry.get_sample_value("evalmon_roc_auc", {"model": "default", "window": "1000"})
        0.75
        """
        from prometheus_client import REGISTRY

        from monitor.outputs.prometheus import ResultsCollector

        self._live.evaluator.want_curves(True)
        (registry or REGISTRY).register(
            ResultsCollector(
                self._read, self._live.engine.selection, self._live.settings.limits.samples
            )
        )

    def __getstate__(self) -> tuple[Any, ...]:
        from monitor.engine.copying import EngineCopy

        with self._lock:
            self._flush()
            return self._given, EngineCopy.of(self._live), self._rows, set(self._warned)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._start(*state[0])
        engine, self._rows, self._warned = state[1:]
        engine.restore(self._live)

    def _read(self) -> LiveResults:
        self._flush()
        return self._live.read()

    def _flush(self) -> None:
        with self._lock:
            values = self._pending[:]
            del self._pending[: len(values)]
            if not values:
                self._live.catch_up()
                return
            *roles, segments, arrivals = (values[place::_WIDTH] for place in range(_WIDTH))
            given = {r: c for r, c in zip(_ROLES, roles, strict=True) if _has_values(c)}
            columns = self._as_mapped(given or {"label": roles[0]})
            for name in self._live.settings.named_fields:  # a list is what the reader will reject
                cells = [s.get(name) if type(s) is dict else s for s in segments]
                columns[name] = cells if _has_values(cells) else columns.get(name, cells)
            table = replace(
                Table.of_columns("python", columns, self._rows + 1),
                has_key=lambda name: [cell is not None for cell in columns[name]],
            )
            self._ingest(table, arrivals)

    def _as_mapped(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Roles under the names that the reader looks for."""
        names = {"weight": "sample_weight", "version": VERSION} | self._live.settings.fields
        if "version" in self._live.settings.named_fields:  # then that keyword is the segment's
            del names["version"]
        return {names.get(role, role): column for role, column in columns.items()}

    def _ingest(self, table: Table, arrivals: list[float] | None = None) -> int:
        times = np.rint(np.array(arrivals) * SECOND).astype(np.int64) if arrivals else None
        validated = self._live.ingest(table, times)
        self._rows += len(table)
        for rejected in validated.rejected:
            if rejected.reason not in self._warned:
                self._warned.add(rejected.reason)
                first = next(iter(rejected))
                log.warning(
                    "event %d rejected: %s Others like it are only counted, in Monitor.rejected.",
                    first.line,
                    first.message.rstrip(".") + ".",
                )
        return validated.accepted


def _copied(scores: Any) -> Any:
    """The caller may reuse its buffer before the event is read."""
    if isinstance(scores, np.ndarray):
        return scores.item() if scores.size == 1 else scores.ravel().tolist()
    if isinstance(scores, list):
        return scores[:]
    return dict(scores) if hasattr(scores, "keys") else scores


def _has_values(column: list[Any]) -> bool:
    try:
        return column[0] is not None or column.count(None) < len(column)
    except (TypeError, ValueError):  # an array, or pandas' NA, will not say if it equals None
        return True
