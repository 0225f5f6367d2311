"""Alerts for Prometheus, and as JSON Lines."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from monitor.errors import InputError
from monitor.outputs.exposition import Families
from monitor.stats.alert_status import AlertEvent, AlertStatus, DriftStatus


def add_alerts(families: Families, statuses: Iterable[AlertStatus]) -> None:
    for status in statuses:
        model, state = status["model"], status["state"]
        add_state(families, model, status["segment"], state)
        if status["segment"]:
            continue
        if state == "degraded":
            _add_episode(families, status)
        for check in status["checks"]:
            if check["state"] == "learning":
                continue
            add_firing(families, model, check["alert"], check["class"], check["state"] == "firing")
            labels = {"model": model, "alert": check["alert"], "class": check["class"]}
            for name, help, value in (
                ("evidence", "The evidence of a drop; the alert fires at 1", check["evidence"]),
                ("reference", "The watched value's usual level", check["reference"]),
                ("current", "The watched value in recent events", check["current"]),
                ("low", "Low end of the watched value's usual range", check.get("low")),
                ("high", "High end of the watched value's usual range", check.get("high")),
                ("smallest_drop", "The least lasting fall that fires", check.get("smallest_drop")),
            ):
                families.gauge(f"alert_{name}", help, labels, value)


def _add_episode(families: Families, status: AlertStatus) -> None:
    """The sentence is no label, since its numbers change: rules put it together from these."""
    labels, cause = {"model": status["model"]}, status.get("cause", {})
    if since := status.get("since"):
        help = "When the fall seems to have begun"
        families.gauge(
            "alert_since_timestamp_seconds", help, labels, datetime.fromisoformat(since).timestamp()
        )
    if lead := next((check for check in status["checks"] if check["state"] == "firing"), None):
        help = "1 while degraded: the check that shows it best, and what accounts for most of it"
        named = {"alert": lead["alert"], "class": lead["class"]}
        blamed = ", ".join(f"{field} = {value}" for field, value in cause.items())
        families.gauge("alert_info", help, labels | named | {"cause": blamed}, 1)


def add_state(families: Families, model: str, segment: dict[str, str], state: str) -> None:
    if state != "learning":
        _add_degraded(families, model, segment, state == "degraded")
    if not segment:
        help = "1 while no fall of the model could be seen"
        families.gauge("alert_learning", help, {"model": model}, state == "learning")


def _add_degraded(families: Families, model: str, segment: dict[str, str], degraded: bool) -> None:
    if not segment:
        help = "1 while the model does worse than usual"
        families.gauge("degraded", help, {"model": model}, degraded)
    for field, value in segment.items():
        help = "1 while the segment does worse than usual"
        labels = {"model": model, "segment": field, "value": value}
        families.gauge("segment_degraded", help, labels, degraded)


def add_firing(families: Families, model: str, alert: str, name: str, firing: bool) -> None:
    labels = {"model": model, "alert": alert, "class": name}
    families.gauge("alert_firing", "1 while this check fires", labels, firing)


def add_drift(families: Families, statuses: Iterable[DriftStatus]) -> None:
    for status in statuses:
        if status["state"] == "learning":
            continue
        model = {"model": status["model"]}
        help = "1 while scores or predictions are outside their usual range"
        families.gauge("drift", help, model, status["state"] == "firing")
        if since := status["since"]:
            help, time = "When the drift seems to have begun", datetime.fromisoformat(since)
            families.gauge("drift_since_timestamp_seconds", help, model, time.timestamp())
        for place, check in enumerate(status["checks"]):
            labels = model | {"check": check["check"], "class": check["class"]}
            if check["state"] == "firing" and not place:
                families.gauge("drift_info", "1 in a drift: the check that shows it", labels, 1)
            for name, help, value in (
                ("evidence", "The evidence of a drift; it warns at 1", check["evidence"]),
                ("current", "The drift check's value in recent predictions", check["current"]),
                ("low", "Low end of the drift check's usual range", check["low"]),
                ("high", "High end of the drift check's usual range", check["high"]),
            ):
                families.gauge(f"drift_{name}", help, labels, value)


def write_alerts(events: Iterable[AlertEvent], file: Path) -> None:
    try:
        file.write_bytes(msgspec.json.Encoder().encode_lines(events))
    except OSError as error:
        raise InputError(f"--alerts {file}: {error.strerror}") from None
