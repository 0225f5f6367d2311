import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from monitor.store.migrations import FORMAT_VERSION
from tests.releases.record import FLAGS, answers
from tests.releases.test_opening import RELEASES, assert_answers, recorded, restore

KILLED_AT = """
import os, signal, sys
from pathlib import Path
from monitor.store import database, format_1

def put(*arguments, calls=iter(range(int(sys.argv[2]))), real=format_1.put):
    arguments[0].execute("PRAGMA cache_size = 1")  # so that half of it is on the disk
    real(*arguments)
    if next(calls, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)

format_1.put = put
database.Database(Path(sys.argv[1]))
"""


def content(store):
    with closing(sqlite3.connect(store)) as database:
        return [database.execute("PRAGMA user_version").fetchone()[0], *database.iterdump()]


def test_a_kill_during_a_migration_loses_nothing(tmp_path, sidecar):
    before = content(store := restore(RELEASES[0], tmp_path))
    for records in (0, 20, 40):
        killed = subprocess.run([sys.executable, "-c", KILLED_AT, store.parent, str(records)])
        assert (killed.returncode, content(store)) == (-9, before)
    running = sidecar(*FLAGS)
    assert_answers(answers(running), recorded(RELEASES[0])["opened"])
    running.stop(signal.SIGKILL)
    assert content(store)[0] == FORMAT_VERSION


@pytest.mark.parametrize("table", ["blocks", "state", "journal"])
def test_a_damaged_old_store_is_left_as_it_is(tmp_path, evalmon, table):
    with closing(sqlite3.connect(store := restore(RELEASES[0], tmp_path))) as database, database:
        database.execute(
            f"UPDATE {table} SET checksum = 0 WHERE rowid = (SELECT max(rowid) FROM {table})"
        )
    before = content(store)
    outcome = evalmon("serve", "--listen", "127.0.0.1:0", "--data-dir", store.parent)
    assert (outcome.status, "is damaged" in outcome.err, content(store)) == (2, True, before)
