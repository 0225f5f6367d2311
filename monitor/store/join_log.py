"""The predictions and labels that the join keeps.

A changed record is written anew at the end, so writes are never scattered. Of the records that a
model's prediction or label for one id has had, the last stands. They leave a write at a time.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.arrays import Array, Bools, Ints, ascends, distinct, is_among, order_by
from monitor.ids import Ids, hashed, is_given, numbered
from monitor.settings.model import ONE_REQUEST, VERSION
from monitor.store import join_pages
from monitor.store.hash_index import HashIndex
from monitor.store.join_pages import Columns, JoinPages, Owner, Records

# `clock` is the latest of the write's records. Waiting predictions are also found by the `time`
# and the `position` of their first.
SCHEMA = f"""{join_pages.SCHEMA}
CREATE TABLE join_writes (
    first_page INTEGER PRIMARY KEY, layout INTEGER NOT NULL, model TEXT NOT NULL,
    clock INTEGER NOT NULL, time INTEGER, position INTEGER, hashes BLOB NOT NULL
);
CREATE INDEX join_by_age ON join_writes (model, first_page);
CREATE INDEX join_by_time ON join_writes (model, time, position) WHERE time IS NOT NULL;
"""

_VERSION = f"segment {VERSION}"  # a column
_HASH = np.dtype("<u4")
_A_WRITE = 2048  # records
_A_TURN = 512  # writes, at most
_AT_A_START = 256  # writes that are indexed together
_WRITES = "SELECT first_page, layout, model, clock, time, position, hashes FROM join_writes"


class Write(NamedTuple):
    first_page: int
    layout: int
    model: str
    clock: int
    time: int | None
    position: int | None
    hashes: bytes


class JoinLog:
    """The caller commits or rolls back, and then says which."""

    def __init__(self, database: sqlite3.Connection, folder: Path | None = None) -> None:
        self.damaged = Counter[Owner]()  # found since the caller last cleared it
        self._database, self._pages = database, JoinPages(database)
        self._index = HashIndex(folder)
        self._gone: list[tuple[Array, Ints]] = []  # to leave the index, once that is committed
        writes = map(Write._make, database.execute(_WRITES))
        while some := list(islice(writes, _AT_A_START)):
            self._add_to_index(*self._contents(some))

    @classmethod
    def temporary(cls) -> "JoinLog":
        """In a file that SQLite removes when it is closed."""
        database = sqlite3.connect("", check_same_thread=False)
        database.executescript("PRAGMA journal_mode = OFF;" + SCHEMA)
        return cls(database)

    @property
    def models(self) -> set[str]:
        return self._pages.models

    def as_bytes(self) -> bytes:
        """The whole of its database, as SQLite's `deserialize` takes it."""
        self._database.commit()
        return self._database.serialize()

    def find(self, ids: Ids) -> list[Records]:
        """The records that stand for these ids, and perhaps for others with the same hash."""
        addresses = self._index.find(_hashes(ids))
        found = list(self._pages.read(addresses))
        if sum(len(each.rows) for each in found) < len(addresses):
            self._note_damage(addresses, found)
        return self._standing(found)

    def write(self, parts: Iterable[tuple[Owner, Columns]]) -> None:
        """A waiting prediction without a `position`, or with a negative one, has its address."""
        written = []
        for owner, columns in parts:
            if owner.kind == "waiting":
                columns = _by_time(columns)
            hashes = _hashes(columns["id"])
            for start in range(0, len(hashes), _A_WRITE):
                own = {name: column[start : start + _A_WRITE] for name, column in columns.items()}
                written.append(self._write(owner, own, hashes[start : start + _A_WRITE]))
        if written:
            self._add_to_index(*self._contents(written))

    # These three give a turn's worth of writes: enough for `most` records, if there are so many.

    def oldest(self, model: str | None, most: int) -> list[Write]:
        where = "" if model is None else "WHERE model = :model"
        return self._turn(f"{where} ORDER BY first_page", most, model=model)[0]

    def counted(self, model: str, most: int) -> list[Write]:
        """The oldest with predictions that have counted."""
        layouts = ",".join(map(str, self._pages.layouts_of(model, "counted")))
        which = f"WHERE model = :model AND layout IN ({layouts}) ORDER BY first_page"
        return self._turn(which, most, model=model)[0]

    def earliest(self, model: str, until: int, most: int) -> tuple[list[Write], Write | None]:
        """Those whose predictions have waited longest, since `until` at least; and the next."""
        which = "WHERE model = :model AND time <= :until ORDER BY time, position"
        return self._turn(which, most, model=model, until=until)

    def take(self, writes: Sequence[Write]) -> list[Records]:
        """Removes these writes, and returns those of their records that stood."""
        hashes, addresses = self._contents(writes := sorted(writes))
        indexed = self._index.find(hashes)
        found = list(self._pages.read(distinct(np.append(indexed, addresses))))
        unnoted = is_among(addresses, indexed) | (hashes == 0)
        self._note_damage(addresses[unnoted], found)
        taken = [each.where(is_among(each.addresses, addresses)) for each in self._standing(found)]
        self._remove(writes, hashes, addresses)
        return [each for each in taken if len(each.rows)]

    def forget(self, model: str) -> None:
        """Removes its predictions, and the labels that name it."""
        while writes := self.oldest(model, _A_TURN * _A_WRITE):
            self._remove(writes, *self._contents(writes))

    def committed(self) -> None:
        if self._gone:
            self._index.remove(*map(np.concatenate, zip(*self._gone, strict=True)))
        self._gone = []

    def rolled_back(self) -> None:
        """The index keeps addresses that hold nothing, which does no harm."""
        self._gone = []
        self._pages.load_layouts()

    def _remove(self, writes: Sequence[Write], hashes: Array, addresses: Ints) -> None:
        firsts = [(write.first_page,) for write in writes]
        self._database.executemany("DELETE FROM join_writes WHERE first_page = ?", firsts)
        self._pages.delete(addresses)
        self._gone.append((hashes, addresses))

    def _write(self, owner: Owner, columns: Columns, hashes: Array) -> Write:
        layout, page = self._pages.write(owner, columns)
        time = position = None
        if owner.kind == "waiting":
            time, position = int(columns["time"][0]), int(columns.get("position", [-1])[0])
            position = page * join_pages.SLOTS if position < 0 else position
        clock = int(columns["clock"].max())
        write = Write(page, layout, owner.model, clock, time, position, hashes.tobytes())
        self._database.execute("INSERT INTO join_writes VALUES (?, ?, ?, ?, ?, ?, ?)", write)
        return write

    def _turn(self, which: str, most: int, **values: object) -> tuple[list[Write], Write | None]:
        writes: list[Write] = []
        with closing(self._database.execute(f"{_WRITES} {which}", values)) as found:
            for write in map(Write._make, found):
                if most <= 0 or len(writes) == _A_TURN:
                    return writes, write
                writes.append(write)
                most -= len(write.hashes) // _HASH.itemsize
        return writes, None

    def _contents(self, writes: Sequence[Write]) -> tuple[Array, Ints]:
        """The hash and the address of each record."""
        sizes = np.array([len(write.hashes) // _HASH.itemsize for write in writes])
        pages, layouts = np.array([write[:2] for write in writes]).T
        hashes = np.frombuffer(b"".join(write.hashes for write in writes), _HASH)
        return hashes, self._pages.addresses(layouts, pages, sizes)

    def _add_to_index(self, hashes: Array, addresses: Ints) -> None:
        self._index.add(hashes[hashes != 0], addresses[hashes != 0])

    def _standing(self, found: list[Records]) -> list[Records]:
        """The others leave the index, so that an id which changes often stays cheap."""
        rivals, standing = defaultdict(list), []
        for each in found:
            rivals[each.owner.model, each.owner.epoch, each.owner.kind == "label"].append(each)
        for parts in rivals.values():
            ids, addresses = np.concatenate([each.rows["id"] for each in parts]), _addresses(parts)
            firsts, last = numbered(ids), addresses.copy()
            if (firsts == np.arange(len(ids))).all():
                standing += parts
                continue
            np.maximum.at(last, firsts, addresses)
            stands = (last.take(firsts) == addresses) | ~is_given(ids)
            if any(_VERSION in (each.rows.dtype.names or ()) for each in parts):
                stands |= _of_other_versions(parts, firsts, addresses, stands)
            self._gone.append((_hashes(ids[~stands]), addresses[~stands]))
            owns = np.split(stands, np.cumsum([len(each.rows) for each in parts[:-1]], dtype=int))
            standing += [each.where(own) for each, own in zip(parts, owns, strict=True)]
        return [each for each in standing if len(each.rows)]

    def _note_damage(self, addresses: Ints, found: list[Records]) -> None:
        """Of those that gave no record. Any that no write has were rolled back, or have left."""
        addresses = addresses[~is_among(addresses, np.sort(_addresses(found)))]
        while len(addresses):
            which = "WHERE first_page <= :page ORDER BY first_page DESC"
            writes, _ = self._turn(which, 1, page=int(addresses[-1]) // join_pages.SLOTS)
            if not writes:
                return
            hashes, own = self._contents(writes)
            lost = is_among(own, addresses)
            self.damaged[self._pages.owner(writes[0].layout)] += int(np.count_nonzero(lost))
            self._gone.append((hashes[lost], own[lost]))
            addresses = addresses[addresses < own[0]]


def _of_other_versions(parts: list[Records], ids: Ints, addresses: Ints, is_last: Bools) -> Bools:
    """Each version's last record of the request that an id's last record is of."""
    versions = [
        rows[_VERSION] if _VERSION in (rows.dtype.names or ()) else np.zeros(len(rows), "S8")
        for _, rows, _ in parts
    ]
    _, keys = np.unique(ids * len(ids) + numbered(np.concatenate(versions)), return_inverse=True)
    times = np.concatenate([each.rows["time"] for each in parts])
    last, latest = np.zeros((2, len(ids)), np.int64)
    np.maximum.at(last, keys, addresses)
    latest[ids[is_last]] = times[is_last]
    return np.asarray((last[keys] == addresses) & (abs(times - latest[ids]) <= ONE_REQUEST))


def _hashes(ids: Ids) -> Array:
    """0 only for a record without an id, which nothing looks for."""
    return np.maximum((hashed(ids) >> 32).astype(_HASH), is_given(ids))


def _addresses(found: Sequence[Records]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(each.addresses for each in found)])


def _by_time(columns: Columns) -> Columns:
    time, position = columns["time"], columns.get("position")
    if position is None and ascends(time):
        return columns
    # Unsigned, so that new predictions come after the others.
    order = order_by(time) if position is None else order_by(time, position.view(np.uint64))
    return {name: column[order] for name, column in columns.items()}
