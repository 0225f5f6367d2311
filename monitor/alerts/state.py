"""What a detector remembers."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from monitor.alerts.baseline import Baseline
from monitor.alerts.metrics import Key
from monitor.alerts.past import Timeline
from monitor.arrays import Floats
from monitor.units import NO_TIME


class Mark(Struct):
    """A place in the history. Events that come late, and land before it, push it along."""

    position: int = 0
    time: int = NO_TIME

    @classmethod
    def before(cls, timeline: Timeline, row: int) -> "Mark":
        return cls(int(timeline.positions[row]), int(timeline.first[row]))

    @classmethod
    def after(cls, timeline: Timeline, row: int) -> "Mark":
        return cls(int(timeline.positions[row + 1]), int(timeline.last[row]))


class Episode(Struct):
    onset: Mark  # where the fall seems to have begun
    fired: Mark
    key: Key  # the check that holds the episode until it has recovered
    size: int  # of the windows in which its fall shows
    fall: float
    evidence: float  # the most so far
    firing: list[Key]  # the first of them names the episode, with the class `code`
    code: int
    signs: list[tuple[Key, float]]  # the clearest falls, which must all be half way back


class DetectorState(Struct):
    """All that must outlast a restart. As a rule, the baseline is fitted again from the history."""

    since: Mark = field(default_factory=Mark)  # what came before says nothing of this model
    predictions_since: Mark = field(default_factory=Mark)  # the threshold last changed
    fitted: Mark = field(default_factory=Mark)
    looked: Mark = field(default_factory=Mark)
    healthy: Mark = field(default_factory=Mark)  # no window reaches back into the last episode
    due: int = 0  # the position of the next fit; in an episode, that of its next review
    episode: Episode | None = None
    ended: list[tuple[Mark, Mark]] = field(default_factory=list)  # the earlier faults
    # That of the last episode, until a later fit. The healthy past may expire meanwhile, or share
    # its periods with the fault.
    baseline: Baseline | None = None
    # What is left to backtest of a gap that late events are filling, behind the last look.
    gap: tuple[Mark, Mark] | None = None

    def marks(self) -> Iterator[Mark]:
        yield from (self.since, self.predictions_since, self.fitted, self.looked, self.healthy)
        yield from (self.episode.onset, self.episode.fired) if self.episode else ()
        yield from self.gap or ()
        yield from (mark for ends in self.ended for mark in ends)


class Transition(NamedTuple):
    firing: bool
    at: Mark
    episode: Episode
    scale: int
    values: Floats  # of the window that decided it
