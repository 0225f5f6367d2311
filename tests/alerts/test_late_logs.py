"""A log that comes after later events teaches the alerts what it would have in order."""

import numpy as np
import pytest

from monitor.alerts.detector import Detector
from monitor.api.columns import table_of
from monitor.units import DAY, SECOND
from tests.alerts.test_detection import DAILY, days, joined
from tests.support.restarts import Restarts

# The days of the log, the days of an outage, and all the days.
CASES = {
    "amid the log": (range(29), range(14, 18), 30),
    "at its end": (range(29), range(25, 29), 30),
    "into the live days": (range(29), range(26, 31), 35),
    "up to now": (range(29), range(26, 30), 30),
    "in a gap that the log fills": (range(8, 29), range(14, 18), 30),
}


def watched(folder, parts, restarts=False):
    """The state and the AUC's check, after the parts have come one by one."""
    store = Restarts(folder)
    store.clock.seconds = max(part.time[-1] for part in parts) / SECOND + 1
    store.start()
    for number, part in enumerate(parts):
        with store.durable.transaction() as transaction:
            transaction.ingest(table_of(part.columns(), {}))
        store.durable.live.watch()
        if restarts and number % 2:
            store.durable.checkpoint()
        if restarts and number % 3 == 0:
            store.start()
    [status] = store.durable.live.read().alerts
    store.crash()
    return status["state"], next(own for own in status["checks"] if own["alert"] == "roc_auc")


@pytest.mark.parametrize("case", CASES)
def test_an_outage_in_a_late_log_is_not_learnt_as_usual(case, tmp_path):
    logged, outage, count = CASES[case]
    every = [days(DAILY, day, 1, fall=0.39 * (day in outage))[0] for day in range(count)]
    live = [joined(own) for own in (every[: logged.start], every[logged.stop :]) if own]
    log = every[logged.start : logged.stop]
    state, expected = watched(tmp_path / "in order", [joined(every)])
    assert state == ("degraded" if case == "up to now" else "ok")
    for name, pieces in {"whole": [joined(log)], "by the day, with kills": log}.items():
        found, check = watched(tmp_path / name, [*live, *pieces], restarts=len(pieces) > 1)
        assert found == state
        assert check["reference"] == pytest.approx(expected["reference"], abs=0.005)
        assert check["smallest_drop"] == pytest.approx(expected["smallest_drop"], abs=0.012)


def test_partitions_that_lag_by_days_cost_no_backtest(tmp_path, monkeypatch):
    monkeypatch.setattr(Detector, "_tester", lambda *_: pytest.fail("a backtest began"))
    events = joined(days(DAILY, 0, 20))
    partition = np.random.default_rng(0).integers(4, size=len(events))
    week = (events.time - events.time[0]) // (7 * DAY)
    parts = [events[(week == w) & (partition == p)] for w in range(3) for p in range(4)]
    assert watched(tmp_path, parts)[0] == "ok"
