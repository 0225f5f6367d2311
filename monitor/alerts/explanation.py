"""A detector's state in the words and numbers that users see."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.alerts.baseline import Baseline
from monitor.alerts.confirming import CONFIRMING
from monitor.alerts.detector import Detector
from monitor.alerts.episodes import WITHIN
from monitor.alerts.metrics import ALL_CLASSES, Key
from monitor.alerts.state import Episode, Mark, Transition
from monitor.arrays import Bools, Floats
from monitor.errors import printable
from monitor.settings.model import VERSION
from monitor.stats.alert_status import AlertEvent, AlertStatus, Check
from monitor.units import NO_TIME, format_time

_TITLES = {"roc_auc": "ROC AUC", "balanced_accuracy": "balanced accuracy", "recall": "recall"}
MOST = 0.5  # the share of a fall from which a class or segment is named
_SURELY_ABSENT = 4  # smallest windows, which hold about 80 of the rarer class
_FAR = 1.3  # usual margins, which a window with an unusual mix of classes may pass by chance


class Subject(NamedTuple):
    """Whose alerts they are."""

    model: str
    segment: dict[str, str]
    classes: Sequence[str]  # by code
    to_blame: dict[str, str]  # a segment, a version, or both


def status_of(detector: Detector, subject: Subject) -> AlertStatus:
    baseline, episode = detector.baseline, detector.state.episode
    status = AlertStatus(model=subject.model, segment=subject.segment, state="learning", checks=[])
    status |= {"summary": "There are too few labelled events to tell what is usual."}
    status |= {"since": None, "cause": {}}
    if baseline is None:
        return status
    scales = shown_scales(detector, baseline)
    checks = _checks(detector, baseline, scales, subject)
    lead = episode.key if episode else None  # which is listed first
    status["checks"] = [checks[key] for key in sorted(checks, key=lambda key: key != lead)]
    if episode and episode.key in checks:
        scale = scales[column := baseline.metrics.keys.index(episode.key)]
        # Where no window has the value now, the fall is the one that was last known.
        values = detector.values[scale].copy()
        if np.isnan(values[column]):
            values[column] = baseline.usual[scale, column] - episode.fall
        finding = _finding(baseline, episode, scale, values, subject)
        status |= {"state": "degraded", "since": finding["since"], "cause": finding["cause"]}
        status["summary"] = finding["summary"]
    elif doubt := _doubt(detector, baseline, scales, checks, subject):
        status["summary"] = sentence(doubt)
    elif watched := [key for key, check in checks.items() if check["state"] == "ok"]:
        if len(baseline.metrics.usual.ranked) > 1:  # no one class's AUC speaks for the model
            watched.sort(key=lambda key: key.code != ALL_CLASSES)
        check = checks[watched[0]]
        status["state"] = "ok"
        status["summary"] = sentence(
            f"{_title(watched[0], baseline, subject)} is {check['current']:.3f}, and usually "
            f"{check['low']:.3f} to {check['high']:.3f}; a lasting fall of "
            f"{check['smallest_drop']:.2f} would fire"
        )
    else:
        status["summary"] = (
            "No fall could be seen yet: a class has too few events, or the history is too short "
            "or too near chance."
        )
    return status


def event_of(transition: Transition, baseline: Baseline, subject: Subject, seen: int) -> AlertEvent:
    """Both ends of an episode name the same check, so that a reader can pair them."""
    episode = replace(transition.episode, key=transition.episode.firing[0])
    event = _finding(baseline, episode, transition.scale, transition.values, subject)
    event |= {"seen": seen, "time": time_of(transition.at.time)}
    if not transition.firing:
        title = _title(episode.key, baseline, subject)
        now = (
            "is no longer watched"
            if event["current"] is None
            else f"is back at {event['current']:.3f}"
        )
        event |= {"state": "resolved", "summary": sentence(f"{title} {now}")}
    return event


def _finding(
    baseline: Baseline, episode: Episode, scale: int, values: Floats, subject: Subject
) -> AlertEvent:
    key, keys = episode.key, baseline.metrics.keys
    numbers = baseline.usual[scale], values, *(end[scale] for end in baseline.usual_range)
    usual, current, low, high = (own[keys.index(key)] if key in keys else np.nan for own in numbers)
    falls = np.nan_to_num(baseline.usual[scale] - values).clip(0)
    by_class = baseline.metrics.columns("recall" if key.code == ALL_CLASSES else key.metric)
    codes = [own.code for own, counts in zip(keys, by_class, strict=True) if counts]
    cause = dict(subject.to_blame)
    where = f", with version {cause[VERSION]}" if VERSION in cause else ""
    if segments := [f", mostly in {f} = {value}" for f, value in cause.items() if f != VERSION]:
        where += "".join(segments)
    elif len(codes) > 1 and falls[by_class].max() > MOST * falls[by_class].sum():
        cause["class"] = subject.classes[codes[int(falls[by_class].argmax())]]
        where += f", mostly in class {cause['class']}" * (key.code == ALL_CLASSES)
    since = time_of(episode.onset.time)
    when = in_words(episode.onset)
    return {
        "model": subject.model,
        "segment": subject.segment,
        "alert": key.metric,
        "class": subject.classes[episode.code],
        "state": "firing",
        "seen": 0,
        "time": None,
        "reference": rounded(usual),
        "current": rounded(current),
        "low": rounded(low),
        "high": rounded(high),
        "since": since,
        "cause": cause,
        "summary": sentence(
            f"{_title(key, baseline, subject)} has fallen to {current:.3f} since {when}{where}; "
            f"its usual range is {low:.3f} to {high:.3f}"
        ),
    }


def _doubt(
    detector: Detector,
    baseline: Baseline,
    scales: list[int],
    checks: dict[Key, Check],
    subject: Subject,
) -> str | None:
    """Why the checks that are ok cannot vouch for the model."""
    columns = {key: column for column, key in enumerate(baseline.metrics.keys)}
    seeing = {key: columns[key] for key in checks if checks[key]["smallest_drop"] is not None}
    is_lost = _lost(detector, baseline)[-1]
    aucs = [key for key in seeing if key.metric == "roc_auc"]
    if aucs and all(is_lost[seeing[key]] and checks[key]["current"] is None for key in aucs):
        return "ROC AUC cannot be measured: the newest events are of one class, or have no scores"
    # A burst has wider margins, and a fit may have come since the last look.
    is_far = baseline.usual - detector.values >= _FAR * baseline.usual_margins
    for key, column in seeing.items():
        for scale in scales[column] + np.flatnonzero(is_far[scales[column] :, column]):
            now, low, high = (v[scale, column] for v in (detector.values, *baseline.usual_range))
            return (
                f"{_title(key, baseline, subject)} is {now:.3f}, and usually {low:.3f} to "
                f"{high:.3f}; it is too soon to tell if that lasts"
            )
    return None


def _lost(detector: Detector, baseline: Baseline) -> Bools:
    """By size and metric: whether such a window, or a shorter one, lacks the value by no chance.
    A class may well be absent for some hours."""
    sizes = baseline.sizes
    long_enough = sizes >= min(max(_SURELY_ABSENT * sizes[0], baseline.per_day or 0), sizes[-1])
    lacking = np.isnan(detector.values) & (long_enough & detector.has_window)[:, None]
    return np.logical_or.accumulate(lacking, axis=0)


def shown_scales(detector: Detector, baseline: Baseline) -> list[int]:
    """For each metric, the size of window that stands for it: in an episode, the longest that
    lies within it, and otherwise the shortest that sees nearly as much as any."""
    margins, sizes = np.fmin(baseline.usual_margins, np.inf), baseline.sizes[:, None]
    known = ~(np.isnan(detector.values) | _lost(detector, baseline))
    useful = (margins <= 2 * margins.min(axis=0)) | (sizes >= (baseline.per_day or np.inf))
    wanted = sizes[useful.argmax(axis=0), 0]
    if episode := detector.state.episode:
        lasted = detector.state.looked.position - episode.onset.position
        wanted = np.minimum(wanted, max(lasted * WITHIN, 1))
    distance = np.where(sizes > wanted, sizes, wanted / sizes)  # any shorter one is nearer
    return list(np.where(known, distance, np.inf).argmin(axis=0).tolist())


def _checks(
    detector: Detector, baseline: Baseline, scales: list[int], subject: Subject
) -> dict[Key, Check]:
    episode, (low, high) = detector.state.episode, baseline.usual_range
    sees = baseline.smallest_drops
    evidence = np.fmax.reduce(detector.evidence, axis=0, initial=0).clip(max=1)
    checks: dict[Key, Check] = {}
    for column, (key, scale) in enumerate(zip(baseline.metrics.keys, scales, strict=True)):
        usual, current = baseline.usual[scale, column], detector.values[scale, column]
        fires = bool(episode and (key in episode.firing or evidence[column] >= 1))
        if key.metric in CONFIRMING or not (fires or math.isfinite(usual)):
            continue
        # One class's recall says nothing of a model: answering that class every time gives 1.
        is_watched = math.isfinite(sees[column] + current) and baseline.metrics.classes > 1
        checks[key] = {
            "alert": key.metric,
            "class": "" if key.code == ALL_CLASSES else subject.classes[key.code],
            "state": "firing" if fires else "ok" if is_watched else "learning",
            "evidence": 1.0 if fires else round(float(evidence[column]), 6),
            "reference": rounded(usual),
            "current": rounded(current),
            "smallest_drop": rounded(sees[column]),
            "low": rounded(low[scale, column]),
            "high": rounded(high[scale, column]),
        }
    # Recall alone cannot vouch for a model that ranks and predicts no better than chance.
    if not any(c["state"] != "learning" for key, c in checks.items() if key.metric != "recall"):
        for check in checks.values():
            check["state"] = "learning" if check["state"] == "ok" else check["state"]
    return checks


def _title(key: Key, baseline: Baseline, subject: Subject) -> str:
    is_only = key.metric == "roc_auc" and len(baseline.metrics.usual.ranked) == 1
    whose = "" if is_only or key.code == ALL_CLASSES else f" of class {subject.classes[key.code]}"
    return _TITLES[key.metric] + whose


def sentence(words: str) -> str:
    return printable(f"{words[0].upper()}{words[1:]}.")


def in_words(mark: Mark) -> str:
    time = time_of(mark.time)
    return f"{time[:16].replace('T', ' ')} UTC" if time else f"event {mark.position + 1:,}"


def time_of(time: int) -> str | None:
    return None if time == NO_TIME else format_time(time)


def rounded(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None
