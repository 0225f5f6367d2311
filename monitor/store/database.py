"""Opens the SQLite file, for one process at a time, and never harms one that it cannot read."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from monitor.errors import InputError
from monitor.store import join_log
from monitor.store.migrations import FORMAT_VERSION, migrate

FILE_NAME = "state.sqlite"

_APPLICATION_ID = int.from_bytes(b"evmn")
_A_COPY = 1000  # pages of the write-ahead log
_DROP_ZEROS = "DROP TABLE IF EXISTS zeros;"
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE journal (number INTEGER PRIMARY KEY, record BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE blocks (number INTEGER PRIMARY KEY, record BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE state (name TEXT PRIMARY KEY, record BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE positions (source TEXT PRIMARY KEY, position BLOB NOT NULL);
CREATE TABLE receipts (key TEXT NOT NULL UNIQUE, receipt BLOB NOT NULL, at INTEGER NOT NULL);
{join_log.SCHEMA}
COMMIT;
"""


class StoreUnavailable(Exception):
    """A write failed, as on a full disk. Nothing of it was counted, so it can be tried again."""


class Database:
    def __init__(self, folder: Path) -> None:
        import fcntl  # which Windows lacks; a Monitor imports this module, but has no database

        self.file = folder / FILE_NAME
        self._copier: _LogCopier | None = None
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(PermissionError):  # a mounted volume may belong to someone else
                folder.chmod(0o700)
            self._lock = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise InputError(f"--data-dir {folder}: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            message = f"{folder} is in use by another evalmon. Give each its own --data-dir."
            raise InputError(message) from None
        with self.opening():
            os.close(os.open(self.file, os.O_CREAT | os.O_RDWR, 0o600))
            self._opened = self.file.stat()
            self.connection = sqlite3.connect(
                self.file, isolation_level=None, check_same_thread=False
            )
            self._prepare()
            self._copier = _LogCopier(self.file)

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Turns a failure to read the store into advice."""
        try:
            yield
        except InputError:
            self.close()
            raise
        except (sqlite3.OperationalError, OSError, StoreUnavailable) as error:
            self.close()
            raise InputError(f"{self.file} cannot be opened: {error}") from None
        except (sqlite3.DatabaseError, ValueError, LookupError) as error:
            self.close()
            raise InputError(
                f"{self.file} is damaged ({error}), and has been left as it is. Restore the "
                "folder from a backup, or move it aside to start with empty windows."
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                self.connection.execute("BEGIN IMMEDIATE")
                yield self.connection
                self._require_file()
                self.connection.execute("COMMIT")
                if self._copier:
                    self._copier.after_commit()
            finally:
                if self.connection.in_transaction:
                    self.connection.execute("ROLLBACK")
        except (sqlite3.DatabaseError, OSError) as error:
            with suppress(sqlite3.DatabaseError):  # gives back the room that the attempt took
                self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            raise StoreUnavailable(f"cannot write to {self.file}: {error}") from error

    def erase_free_pages(self) -> None:
        """They keep the bytes of deleted rows, so they are filled with zeros and freed again.
        VACUUM would write the whole store anew, and need as much room again."""
        page = self._pragma("page_size")
        try:
            while free := self._pragma("freelist_count"):
                with self.transaction() as connection:
                    connection.execute("CREATE TABLE IF NOT EXISTS zeros (content BLOB)")
                    size = min(free, _A_COPY) * page
                    connection.execute("INSERT INTO zeros VALUES (zeroblob(?))", [size])
        finally:
            with self.transaction() as connection:
                connection.execute(_DROP_ZEROS)
        with suppress(sqlite3.DatabaseError):  # as while a backup reads the log
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def size(self) -> int:
        """The bytes in use. The file also has free pages, which are used again first."""
        pages = self._pragma("page_count") - self._pragma("freelist_count")
        return pages * self._pragma("page_size")

    def close(self) -> None:
        if self._copier:
            self._copier.close()
        if hasattr(self, "connection"):
            self.connection.close()
        os.close(self._lock)

    def _require_file(self) -> None:
        """SQLite goes on writing to a deleted file, which no restart would find."""
        if not (self.file.exists() and os.path.samestat(self.file.stat(), self._opened)):
            raise OSError("it has been deleted or replaced. Put it back, or restart without it")

    def _prepare(self) -> None:
        is_new = not self.connection.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not is_new and self._pragma("application_id") != _APPLICATION_ID:
            raise InputError(f"{self.file} is not evalmon's. Choose another --data-dir.")
        version = FORMAT_VERSION if is_new else self._pragma("user_version")
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"{self.file} has format {version}, and this evalmon reads 1 to {FORMAT_VERSION}. "
                "Upgrade evalmon, or choose another --data-dir."
            )
        self.connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
            "PRAGMA wal_autocheckpoint = 6000; PRAGMA journal_size_limit = 33554432;"
            + (_SCHEMA if is_new else _DROP_ZEROS)
        )
        if version < FORMAT_VERSION:
            with self.transaction() as connection:
                migrate(connection, version)

    def _pragma(self, name: str) -> int:
        return int(self.connection.execute(f"PRAGMA {name}").fetchone()[0])


class _LogCopier:
    """Copies the write-ahead log into the database beside the writer, which would wait for that.

    The writer's own checkpoints then find little to do, and let the log start over. They also
    report what goes wrong, as on a full disk.
    """

    def __init__(self, file: Path) -> None:
        self._connection = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._due, self._wait, self._pages = 0.0, 1.0, 0

    def after_commit(self) -> None:
        if time.monotonic() > self._due:
            self._due = math.inf
            self._thread.submit(self._copy)

    def close(self) -> None:
        self._thread.shutdown()
        self._connection.close()

    def _copy(self) -> None:
        pages = 0
        with suppress(sqlite3.DatabaseError):
            [(_, pages, _)] = self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        # Each copy costs two syncs, so the next waits until there should be as much to copy.
        copied, self._pages = pages - self._pages * (pages >= self._pages), pages
        self._wait = min(max(self._wait * _A_COPY / max(copied, 1), 0.05), 2.0)
        self._due = time.monotonic() + self._wait
