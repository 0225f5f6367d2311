"""Who the members are, and what each last said."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

from msgspec import Struct

from monitor.fleet.pulling import Place, addresses_of, pull
from monitor.fleet.validation import BadSummary, MemberSummary, parse_summary
from monitor.fleet.wire import HistoryRequest
from monitor.settings import Settings
from monitor.settings.fleet import Target
from monitor.units import SECOND

log = logging.getLogger(__name__)

State = Literal["up", "stale", "down"]

_REST = 3  # times as long as its last response took, so that a member has time for its events


class Member(Struct, frozen=True):
    name: str
    summary: MemberSummary | None = None  # the last one, for as long as it counts
    heard: float | None = None  # when, by the monotonic clock
    problem: str | None = "not asked yet"

    @property
    def state(self) -> State:
        return "down" if self.summary is None else "stale" if self.problem else "up"


Wanted = Callable[[Member, int], HistoryRequest]  # of a member's history, in so many bytes


class _BackgroundCall:
    """Work that may hang, and must then hold up nothing else."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None

    def begin(self, work: Callable[[], None]) -> list[threading.Thread]:
        """The new thread; none while the last one is still at it."""
        if self._thread and self._thread.is_alive():
            return []
        self._thread = threading.Thread(target=work, name="member", daemon=True)
        self._thread.start()
        return [self._thread]


class _DnsName:
    """A DNS name. While the resolver fails, its last addresses stand."""

    def __init__(self, target: Target, most: int) -> None:
        self.target, self.call, self._most = target, _BackgroundCall(), most
        self.places: list[Place] = []
        self.problem: str | None = "not resolved yet"

    def resolve(self) -> None:
        try:
            places = addresses_of(self.target)
        except OSError as error:
            self.problem = f"the name cannot be resolved: {error.strerror}"
            return
        self.places, self.problem = places[: self._most], None
        if not places:
            self.problem = "the name has no address"
        elif len(places) > self._most:
            self.problem = f"only {self._most:,} of its addresses are asked (fleet.max_members)"


class _MemberPoller:
    """Pulls the summaries of one address."""

    def __init__(self, place: Place, settings: Settings, token: str | None) -> None:
        self.call, self.rests_until = _BackgroundCall(), 0.0
        self.member = Member(str(place.target))
        self._place, self._settings, self._token = place, settings, token
        self._lock = threading.Lock()

    def ask(self, size: int, history: HistoryRequest | None) -> None:
        query = {"size": size, **(history.query if history else {})}
        begun, before = time.monotonic(), self.member
        try:
            body = pull(self._place, self._token, query, self._settings.fleet)
            heard = time.monotonic()
            summary = parse_summary(body, self._settings.limits, before.summary)
        except BadSummary as error:
            return self.fail(str(error))
        except Exception as error:
            log.exception("a member's summary could not be read")
            return self.fail(f"its summary could not be read: {type(error).__name__}")
        self.rests_until = heard + _REST * (heard - begun)
        with self._lock:
            self.member = Member(before.name, summary, heard, None)
        return None

    def fail(self, problem: str) -> None:
        with self._lock:
            last = self.member
            age = math.inf if last.heard is None else time.monotonic() - last.heard
            counts = age * SECOND < self._settings.fleet.keep
            self.member = Member(last.name, last.summary if counts else None, last.heard, problem)


class MemberPool:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._token = settings, settings.read_token()
        given, most = dict.fromkeys(settings.fleet.members), settings.fleet.max_members
        self._places = [Place(each, each.host) for each in given if not each.every_address]
        self._names = [_DnsName(each, most) for each in given if each.every_address]
        self._pollers: dict[Target, _MemberPoller] = {}

    def call(self, seconds: float, wanted: Wanted) -> list[Member]:
        """Asks everyone, and waits for so long. Later responses are in a later call's result."""
        _wait([thread for n in self._names for thread in n.call.begin(n.resolve)], seconds)
        resolved = [place for name in self._names for place in name.places]
        places = {place.target: place for place in (*self._places, *resolved)}
        for target, poller in list(self._pollers.items()):
            if target not in places:  # and is not asked: the address may be someone else's now
                poller.fail("no longer an address of the name")
                if poller.member.summary is None:
                    log.info("a member has left", extra={"member": poller.member.name})
                    del self._pollers[target]
        threads = []
        for target, place in places.items():
            poller = self._pollers.setdefault(
                target, _MemberPoller(place, self._settings, self._token)
            )
            if time.monotonic() >= poller.rests_until:
                query = query_of(poller.member, len(places), self._settings, wanted)
                threads += poller.call.begin(partial(poller.ask, *query))
        _wait(threads, seconds)
        names = [Member(str(name.target), problem=name.problem) for name in self._names]
        return [poller.member for poller in self._pollers.values()] + [
            n for n in names if n.problem
        ]


def query_of(
    member: Member, members: int, settings: Settings, wanted: Wanted
) -> tuple[int, HistoryRequest | None]:
    """What to ask of a member, within its share of the memory: bytes of windows, and history."""
    fleet = settings.fleet
    for_history = 0 if settings.history.keep == 0 else fleet.history_memory
    size = min((fleet.memory - 2 * for_history) // members, fleet.max_summary // 2)
    changes = min(-(-for_history // members), fleet.max_summary // 4)
    return size, wanted(member, changes) if changes else None


def _wait(threads: Iterable[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
