"""evalmon's metrics where river expects its own."""

from typing import Any, Unpack

from river.metrics.base import MultiClassMetric

from monitor.api.monitor import Monitor
from monitor.errors import InputError, did_you_mean
from monitor.settings.calls import RIVER_METRIC
from monitor.settings.keywords import (
    RiverMetricKeywords,
)
from monitor.stats.catalog import selection_of
from monitor.stats.headlines import flag_hint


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
        self.monitor = Monitor(
            windows=[window],
            metrics=[name],
            alerting=False,
            history_keep="0s",
            keep_mistakes=0,
            **settings,
        )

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
        weight = None if w == 1 else w
        if isinstance(y_pred, dict):
            if y_pred:  # a model that has learnt nothing yet gives no prediction
                self.monitor.update(y_true, scores=y_pred, weight=weight)
        elif isinstance(y_pred, float):
            self.monitor.update(y_true, y_pred, weight=weight)
        elif y_pred is not None:
            self.monitor.update(y_true, prediction=y_pred, weight=weight)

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
        results = self.monitor.results()
        value = results[0]["metrics"][self.metric] if results else None
        return float("nan") if value is None else value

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
