"""The second pass of `send`: the rows that a sidecar lacks, as the bodies of requests."""

import os
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from monitor.arrays import Ints, stable_order
from monitor.events.categorical import Categorical
from monitor.events.parsed import DEFAULT_MODEL
from monitor.offline.sending.backlog import Backlog, FileRows
from monitor.offline.sending.held import refuse_held
from monitor.offline.sending.matching import Claim, Matcher, owners
from monitor.offline.sending.ordering import in_order, is_movable
from monitor.offline.sending.rows import Outgoing, wire_columns
from monitor.offline.sending.wire import HeldTimes, Parcel, Progress, SentLog, SentRows, Update
from monitor.units import MIB

_A_PARCEL = 32_768  # rows; the sidecar takes no other events meanwhile
_PARCEL_BYTES = 4 * MIB  # of rows as they are held here
_UPDATES = 200  # in a parcel without rows
_SENT = -1  # in place of a lane


class Posting(NamedTuple):
    body: bytes
    rows: Outgoing | None = None


class _FilePlan(NamedTuple):
    part: FileRows
    claims: list[Claim]  # they cover all its rows
    lanes: list[int]  # the first of each claim's two


class Shipment:
    """A record that is not finished has two lanes, for its fixed and its movable rows. Each is sent
    in an order that the same files give again, so a count says where to go on."""

    def __init__(
        self,
        backlog: Backlog,
        log: SentLog,
        held: Mapping[str, HeldTimes],
        again: bool,
        labels_now: bool,
    ) -> None:
        """`again` passes over the records of finished sends. No new events may lie among those
        that are `held`, by model. Raises InputError."""
        self.known_as: dict[str, str] = {}  # files that were sent under another name
        self._backlog, self._revision, self._labels_now = backlog, log.revision, labels_now
        self._stored = {key: own for key, own in log.records.items() if own.progress or not again}
        self._matcher = Matcher(backlog, self._stored)
        self._open: list[tuple[FileRows, Claim]] = []
        claimed = [(part, self._matcher.claims(part)) for part in backlog.parts]
        plans = [self._plan(part, claims) for part, claims in claimed]
        for model, times in held.items():
            own = [each for each in claimed if (each[0].model or DEFAULT_MODEL) == model]
            refuse_held(backlog, own, times, log.records.values())
        self._plans = [plan for plan in plans if max(plan.lanes) != _SENT]

        of_model = backlog.settings.of_model
        joins = [of_model(part.model or DEFAULT_MODEL).join for part, _ in self._open]
        self._matures = np.array([join.has_default for join in joins], bool).repeat(2)
        has_untimed = any(not is_timed for _, is_timed in backlog.join_kinds)
        self._moves = len(backlog.join_kinds) > 1 and (has_untimed or self._matures.any())
        self._context = self._context_digest() if self._moves else 0
        self._counts = np.array([self._counted(claim) for _, claim in self._open], int).ravel()
        # Those that are yet to be sent.
        self.rows = sum(claim.record.rows for _, claim in self._open) - int(self._counts.sum())

    def requests(self) -> Iterator[Posting]:
        new = [(c.key, c.record) for _, c in self._open if c.key not in self._stored]
        for number, start in enumerate(range(0, len(new), _UPDATES)):
            updates = [self._update(*each) for each in new[start : start + _UPDATES]]
            yield Posting(msgpack.encode(Parcel(updates, revision=self._revision + number)))
        for rows in self._unsent():
            length = max(min(_A_PARCEL, len(rows) * _PARCEL_BYTES // rows.nbytes), 1)
            for start in range(0, len(rows), length):
                yield from self._with_rows(rows[start : start + length])
        for start in range(0, len(self._plans), _UPDATES):
            plans = self._plans[start : start + _UPDATES]
            yield Posting(msgpack.encode(Parcel([u for p in plans for u in self._finished(p)])))

    def origin(self, rows: Outgoing, row: int) -> tuple[str, int]:
        """A row's source and line."""
        return self._open[rows.lane[row] // 2][0].source, int(rows.line[row])

    def _plan(self, part: FileRows, claims: list[Claim]) -> _FilePlan:
        if others := [claim.record.file for claim in claims if claim.record.file != part.file]:
            self.known_as[part.source] = others[0]
        if new := self._matcher.record(part, claims):
            self._matcher.refuse_overlap(part, claims)
            new = replace(new, progress=Progress())
            claims = [*claims, Claim(os.urandom(8).hex(), new, part.rows)]
        lanes = []
        for claim in claims:
            lanes.append(2 * len(self._open) if claim.record.progress else _SENT)
            self._open += [(part, claim)] * bool(claim.record.progress)
        return _FilePlan(part, claims, lanes)

    def _context_digest(self) -> int:
        """Where rows move, all that is sent with them has a say in their order."""
        others = [(claim.record.order, claim.record.last) for _, claim in self._open]
        facts = msgpack.encode([others, self._matures.tolist()])
        return int.from_bytes(blake2b(facts, digest_size=8).digest())

    def _counted(self, claim: Claim) -> tuple[int, int]:
        """In another context, the movable rows go again. The join counts each of them once."""
        assert claim.record.progress
        fixed, movable, context = claim.record.progress
        return fixed, movable * (context == self._context)

    def _pieces(self) -> Iterator[Outgoing]:
        for part, claims, lanes in self._plans:
            first = 0
            for number, (_, lines) in enumerate(self._backlog.fingerprints(part)):
                own = np.array(lanes, np.int32).take(owners(claims, first, lines))
                first += len(lines)
                if (is_open := own != _SENT).any():
                    rows = self._backlog.piece(part, number)
                    yield rows.but(lane=own + is_movable(rows))[is_open]

    def _unsent(self) -> Iterator[Outgoing]:
        to_skip = self._counts.copy()
        for rows in in_order(self._pieces(), self._matures if self._moves else None):
            if to_skip.any():
                is_unsent = _rank_in_lane(rows.lane) >= to_skip.take(rows.lane)
                to_skip -= np.bincount(rows.lane[~is_unsent], minlength=len(to_skip))
                rows = rows[is_unsent]
            if rows:
                yield rows

    def _with_rows(self, rows: Outgoing) -> Iterator[Posting]:
        backlog, settings = self._backlog, self._backlog.settings
        records = Categorical.of(rows.lane // 2)
        models = records.map(lambda number: self._open[number][0].model)
        counts = self._counts + np.bincount(rows.lane, minlength=len(self._counts))
        updates = []
        for number in records.values:
            claim, (fixed, movable) = self._open[number][1], counts[2 * number :][:2].tolist()
            after = replace(claim.record, progress=Progress(fixed, movable, self._context))
            updates.append(Update(claim.key, self._stored[claim.key], after))
        columns = wire_columns(rows, models, backlog.score_names, settings.segment_fields)
        most = settings.max_rejected * min(backlog.rows, _A_PARCEL)
        body = msgpack.encode(Parcel(updates, columns, None, most, self._labels_now))
        if len(body) > settings.limits.request and len(rows) > 1:
            yield from self._with_rows(rows[: len(rows) // 2])
            yield from self._with_rows(rows[len(rows) // 2 :])
            return
        self._counts = counts
        self._stored.update((key, after) for key, _, after in updates if after)
        yield Posting(body, rows)

    def _finished(self, plan: _FilePlan) -> Iterator[Update]:
        """One record for the whole file. Those of other files stay, to know them again."""
        for claim in plan.claims:
            if claim.record.progress or claim.record.file == plan.part.file:
                yield Update(claim.key, self._stored[claim.key], None)
        yield Update(os.urandom(8).hex(), None, self._matcher.record(plan.part))

    def _update(self, key: str, record: SentRows) -> Update:
        self._stored[key] = record
        return Update(key, None, record)


def _rank_in_lane(lanes: Ints) -> Ints:
    order, ranks = stable_order(lanes), np.empty(len(lanes), np.int64)
    ordered = lanes.take(order)
    ranks[order] = np.arange(len(lanes)) - ordered.searchsorted(ordered)
    return ranks
