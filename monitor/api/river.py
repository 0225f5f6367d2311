"""evalmon's metrics where river expects its own."""

from typing import Any, Unpack

from river.metrics.base import MultiClassMetric

from monitor.api.carried import CarriedMetric, columns_of
from monitor.api.monitor import Monitor
from monitor.errors import InputError, did_you_mean
from monitor.settings.calls import RIVER_METRIC
from monitor.settings.keywords import (
    RiverMetricKeywords,
)
from monitor.stats.carried import room_of
from monitor.stats.headlines import flag_hint
from monitor.stats.selection import selection_of

_MOST_UNREAD = 1 << 16  # values, three an event
_FEWEST_READINGS = 3  # that a carried window must last for, to repay its making


class RiverMetric(MultiClassMetric):
    """One of evalmon's metrics over a sliding window, as a river metric.

    Parameters
    ----------
    metric : str, default="roc_auc"
        A name from docs/metrics.md.
    window : int or str, default="all"
        A number of events, a duration such as "1h", or "all".
    **settings
        Settings by their keys in docs/settings.md, such as `positive="spam"`.
        They beat the file. One that this call would ignore is refused.

    Raises
    ------
    InputError
        For an unknown metric, or bad settings.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, preprocessing
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, RiverMetric("roc_auc", 500))
    roc_auc: 0.9674
    """

    def __init__(
        self,
        metric: str = "roc_auc",
        window: int | str = "all",
        **settings: Unpack[RiverMetricKeywords],
    ) -> None:
        self.metric, self.window, self.settings = metric, window, settings
        metrics = selection_of(RIVER_METRIC.load(settings), everything=True).metrics
        known = {each.name: each for each in metrics}
        if metric not in known:
            hint = flag_hint(metric) or did_you_mean(metric, known)
            raise InputError(f"{metric!r} is not a metric. {hint}")
        self._is_loss = known[metric].is_loss
        name = known[metric].family or metric
        self._monitor = Monitor(
            windows=[window],
            metrics=[name],
            alerting=False,
            history_keep="0s",
            keep_mistakes=0,
            **settings,
        )
        self._carried: CarriedMetric | None = None
        self._events = self._events_read = 0

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Add one event.

        Parameters
        ----------
        y_true : str, int or bool
            The true class.
        y_pred : dict, float, str, int, bool or None
            A score for each class, the positive class's score, or the predicted class. None and an
            empty dict add nothing.
        w : float, default=1.0
            The sample weight.

        Examples
        --------
        >>> metric = RiverMetric("accuracy")
        >>> metric.update("cat", {"cat": 0.8, "dog": 0.2}, w=3)
        >>> metric.update("dog", "cat")
        >>> metric
        accuracy: 0.7500
        """
        is_by_class = isinstance(y_pred, dict)
        if y_pred is None or (is_by_class and not y_pred):  # the model has learnt nothing yet
            return
        self._events += 1
        if carried := self._carried:
            carried.unread += y_true, {**y_pred} if is_by_class else y_pred, w
            if len(carried.unread) > _MOST_UNREAD:
                self._hand_over()
            return
        weight = None if w == 1 else w
        if is_by_class:
            self._monitor.update(y_true, scores=y_pred, weight=weight)
        elif isinstance(y_pred, float):
            self._monitor.update(y_true, y_pred, weight=weight)
        else:
            self._monitor.update(y_true, prediction=y_pred, weight=weight)

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Not supported, since old events leave the window by themselves.

        Raises
        ------
        TypeError
            Always.

        Examples
        --------
        >>> RiverMetric().revert(True, 0.9)
        Traceback (most recent call last):
        TypeError: RiverMetric slides by itself: pass window=N in place of utils.Rolling
        """
        raise TypeError("RiverMetric slides by itself: pass window=N in place of utils.Rolling")

    def get(self) -> float:
        """Evaluate the window.

        Returns
        -------
        float
            NaN while the metric is undefined, since river needs a float.

        Examples
        --------
        >>> metric = RiverMetric("roc_auc")
        >>> metric.update(True, 0.9)
        >>> metric.get()
        nan
        >>> metric.update(False, 0.2)
        >>> metric.get()
        1.0
        """
        if self._carried and not self._carried.catch_up():
            self._hand_over()
        step, self._events_read = self._events - self._events_read, self._events
        if not self._carried and self._repays_carrying(step):
            self._monitor._flush()
            self._carried = CarriedMetric.of(self._monitor._live, self.metric)
        if self._carried:
            return self._carried.value()
        results = self._monitor.results()
        value = results[0]["metrics"][self.metric] if results else None
        return float("nan") if value is None else value

    @property
    def monitor(self) -> Monitor:
        """The Monitor that holds the events.

        Returns
        -------
        Monitor
            With all that were added so far.

        Examples
        --------
        >>> metric = RiverMetric("roc_auc")
        >>> metric.update(True, 7.5)
        >>> metric.monitor.rejected
        {'score_out_of_range': 1}
        """
        self._hand_over()
        return self._monitor

    @property
    def requires_labels(self) -> bool:
        """False, so that river passes scores where the model has them."""
        return False

    @property
    def bigger_is_better(self) -> bool:
        """False for the losses: `log_loss`, `brier`, `ece` and the costs."""
        return not self._is_loss

    def __repr__(self) -> str:
        return f"{self.metric}: {self.get():.4f}"

    def __getstate__(self) -> dict[str, Any]:
        self._hand_over()
        return vars(self)

    def _repays_carrying(self, step: int) -> bool:
        [window] = self._monitor._live.settings.windows
        room = room_of(min(self._events, window.events or self._events), window.events)
        return not window.duration and 0 < step * _FEWEST_READINGS <= room

    def _hand_over(self) -> None:
        """Gives the Monitor the events that it lacks, and ends the carrying."""
        carried, self._carried = self._carried, None
        if carried is None:
            return
        if carried.read:
            labels, given, weights = columns_of(carried.read)
            weight = None if weights.count(1) == len(weights) else weights
            self._monitor.update_many(label=labels, **{carried.role: given}, weight=weight)
        for event in zip(*columns_of(carried.unread), strict=True):
            self._events -= 1
            self.update(*event)
