"""The Python interface beside river's own calls, in one process."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import numpy as np
from river import metrics, utils

from benchmarks.harness import Row
from benchmarks.inputs import Shape, columns, events
from benchmarks.peers.event import Event
from benchmarks.peers.river_metrics import RiverWindow
from monitor import Monitor, RiverMetric

WINDOW, STEP = 100_000, 10_000


def rows() -> Iterator[Row]:
    for shape in (Shape(1_000_000, seed=20), Shape(200_000, 10, 21)):
        stream = msgspec.convert(events(shape), list[Event])
        river = _seconds(partial(_river, shape, stream), repeats=1)
        for name, work, target in (("update", _singly, "3x"), ("update_many", _in_arrays, "")):
            ours = _seconds(partial(work, stream if name == "update" else columns(shape)))
            each = [seconds / shape.events * 1e6 for seconds in (ours, river)]
            yield Row(
                f"`Monitor.{name}`, {shape.classes} classes", *each, "river", "µs", target=target
            )

    predictions = [
        (e.label == 1, {False: 1 - e.score, True: e.score})
        for e in msgspec.convert(events(Shape(500_000, seed=22)), list[Event])
    ]
    answers = [(label, scores[True] > 0.5) for label, scores in predictions]
    for name, peer, every, target in (
        ("roc_auc", metrics.ROCAUC, STEP, ""),
        ("roc_auc", metrics.ROCAUC, 100, "1x"),
        ("f1", metrics.F1, 100, ""),
        ("mcc", metrics.MCC, 100, ""),
        ("accuracy", metrics.Accuracy, 100, ""),
    ):
        given = predictions if name == "roc_auc" else answers  # river's others take no scores
        both = RiverMetric(name, WINDOW), utils.Rolling(peer, window_size=WINDOW)
        readings: list[list[float]] = [[], []]
        each = [
            _seconds(partial(_as_metric, metric, given, every, own), repeats=1) / len(given) * 1e6
            for metric, own in zip(both, readings, strict=True)
        ]
        np.testing.assert_allclose(*readings, rtol=0, atol=1e-9)
        work = f"`RiverMetric`, {name}, read every {every:,}"
        yield Row(work, *each, f"`Rolling({peer.__name__})`", "µs", target=target)


def _seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return sorted(once() for _ in range(repeats))[repeats // 2]


def _monitor() -> Monitor:
    """Without the alerts, which the peer does not have."""
    return Monitor(windows=[WINDOW], metrics="roc_auc,mcc,f1", alerting=False)


def _river(shape: Shape, stream: list[Event]) -> None:
    RiverWindow(shape.classes, WINDOW).feed(stream, STEP, deque(maxlen=1).append)


def _singly(stream: list[Event]) -> None:
    monitor = _monitor()
    update = monitor.update
    for start in range(0, len(stream), STEP):
        for event in stream[start : start + STEP]:
            update(event.label, event.score) if event.scores is None else update(
                event.label, scores=event.scores
            )
        monitor.results()


def _in_arrays(arrays: dict) -> None:
    monitor = _monitor()
    for start in range(0, len(arrays["label"]), STEP):
        monitor.update_many({name: column[start : start + STEP] for name, column in arrays.items()})
        monitor.results()


def _as_metric(metric: metrics.base.Metric, predictions: list, every: int, readings: list) -> None:
    for start in range(0, len(predictions), every):
        for label, scores in predictions[start : start + every]:
            metric.update(label, scores)
        readings.append(metric.get())
