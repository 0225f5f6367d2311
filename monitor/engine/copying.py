"""A live engine that has no store, as a value that can be pickled."""

import sqlite3
from contextlib import closing
from copy import deepcopy
from typing import NamedTuple

from monitor.engine import checkpoint
from monitor.engine.counters import Counters
from monitor.engine.join.joiner import Joiner
from monitor.engine.live import LiveEngine
from monitor.events.classes import Classes
from monitor.events.schema import Schema
from monitor.store.join_log import JoinLog
from monitor.store.records import StoredState, read_all

_TABLES = """
CREATE TABLE journal (number INTEGER PRIMARY KEY, record, checksum);
CREATE TABLE blocks (number INTEGER PRIMARY KEY, record, checksum);
CREATE TABLE state (name TEXT PRIMARY KEY, record, checksum);
"""


class EngineCopy(NamedTuple):
    checkpoint: bytes  # an SQLite database, as is the next
    join_log: bytes | None
    # Whole, where a sidecar's restart would estimate some of their counts.
    classes: dict[str, Classes]
    schemas: dict[str, Schema]
    counters: Counters

    @classmethod
    def of(cls, live: LiveEngine) -> "EngineCopy":
        with live.lock, closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            database.executescript(_TABLES)
            checkpoint.save(database, live, checkpoint.Saved())
            validator, log = live.engine.validator, live.joiner.log
            return cls(
                database.serialize(),
                log.as_bytes() if log else None,
                *deepcopy((validator.classes, validator.schemas, live.counters)),
            )

    def restore(self, live: LiveEngine) -> None:
        """Into a new engine with the same settings."""
        validator = live.engine.validator
        validator.classes.update(self.classes)
        validator.schemas.update(self.schemas)
        if self.join_log:
            live.joiner = Joiner(live.settings, validator.classes, JoinLog(_opened(self.join_log)))
        with closing(_opened(self.checkpoint)) as database:
            state = dict(read_all(database, "state", StoredState))
            checkpoint.restore(database, live, state, restarted=set())
        live.counters = self.counters


def _opened(content: bytes) -> sqlite3.Connection:
    """In a file that SQLite removes when it is closed."""
    database = sqlite3.connect("", check_same_thread=False)
    database.execute("PRAGMA journal_mode = OFF")
    with closing(sqlite3.connect(":memory:")) as source:
        source.deserialize(content)
        source.backup(database)
    return database
