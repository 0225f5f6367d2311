"""When alerts fired and resolved, so that the page can tell of episodes after a restart."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from monitor.files import write_atomically
from monitor.stats.alert_status import AlertEvent, AlertStatus

_MOST = 200  # of a model and its segments

AlertsByModel = Mapping[str, Sequence[AlertEvent]]


class AlertLog:
    """The detectors' state in the store is the record; on a full disk this file can do without."""

    def __init__(self, folder: Path) -> None:
        self._file, self._lock = folder / "episodes.jsonl", threading.Lock()
        self.events: AlertsByModel = {}  # it is replaced, and never changed
        self._lines = 0
        with suppress(OSError), self._file.open("rb") as lines:
            for line in lines:
                self._lines += 1
                with suppress(msgspec.DecodeError):  # as a crash leaves the last
                    self._keep(msgspec.json.decode(line, type=AlertEvent))

    def add(self, event: AlertEvent) -> None:
        with self._lock, suppress(OSError):
            if self._keep(event):
                with self._file.open("ab") as file:
                    file.write(b"\n" + msgspec.json.encode(event))
                self._lines += 1
            if self._lines > 2 * _MOST * len(self.events):
                self._rewrite()

    def keep_only(self, is_kept: Callable[[str], bool]) -> None:
        with self._lock, suppress(OSError):
            if not all(map(is_kept, self.events)):
                self.events = {model: own for model, own in self.events.items() if is_kept(model)}
                self._rewrite()

    def _keep(self, event: AlertEvent) -> bool:
        """After a crash, the alerts look at the last events again."""
        if event in (earlier := self.events.get(event["model"], ())):
            return False
        self.events = {**self.events, event["model"]: [*earlier, event][-_MOST:]}
        return True

    def _rewrite(self) -> None:
        every = [event for own in self.events.values() for event in own]
        write_atomically(self._file, b"\n".join(map(msgspec.json.encode, every)))
        self._lines = len(every)


def as_of(
    events: Sequence[AlertEvent], statuses: Iterable[AlertStatus], now: str
) -> Iterator[AlertEvent]:
    """One model's events, and what its `statuses` show that the log has missed. Those have no
    count of events."""
    yield from events
    last = {tuple(event["segment"].items()): event for event in events}
    for status in statuses:
        event = last.pop(tuple(status["segment"].items()), None)
        is_open = event is not None and event["state"] == "firing"
        if status["state"] == "degraded" and not is_open and status["checks"]:
            lead = status["checks"][0]
            yield {
                "model": status["model"],
                "segment": status["segment"],
                "alert": lead["alert"],
                "class": lead["class"],
                "state": "firing",
                "seen": 0,
                "time": now,
                "reference": lead["reference"],
                "current": lead["current"],
                "since": status.get("since"),
                "cause": status.get("cause", {}),
            }
        elif event and is_open and status["state"] != "degraded":
            yield event | {"state": "resolved", "seen": 0, "time": now}
