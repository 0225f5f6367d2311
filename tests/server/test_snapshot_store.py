import json
import shutil
import time

import pytest
from msgspec.structs import asdict

from monitor.server.snapshots.store import SnapshotEntry, SnapshotStore
from monitor.server.snapshots.worker import Worker, WorkError

FRAUD, RETIRED = ("fraud", "1h"), ("Old/model", "1h")


@pytest.fixture
def store(tmp_path):
    """Snapshots of 1,000 bytes: two of a retired model, and then four of a current one."""
    store = SnapshotStore(tmp_path)
    for taken, key in enumerate([RETIRED] * 2 + [FRAUD] * 4):
        entry = SnapshotEntry(key, taken, "periodic")
        store.folder_of(entry).mkdir(parents=True)
        content = json.dumps({"result": {"model": key[0], "window": key[1]}})
        (store.folder_of(entry) / "snapshot.json").write_text(content.ljust(1000))
        store.add(entry)
        store.mark_latest(entry)
    return store


def kept(store):
    """Both as the store has them, and as a restart finds them."""
    again = SnapshotStore(store.folder)
    again.load()
    assert [asdict(entry) for entry in again.entries()] == [
        asdict(entry) for entry in store.entries()
    ]
    assert again.size == store.size == 1000 * len(store.entries())
    return [entry.taken for entry in store.entries()]


def test_old_snapshots_go_and_take_their_empty_folders_along(store):
    assert kept(store) == [0, 1, 2, 3, 4, 5]
    store.prune(before=3, limit=10**9, current=[FRAUD])
    assert kept(store) == [3, 4, 5]
    assert [path.name for path in store.folder.iterdir()] == ["fraud"]


def test_the_oldest_go_past_the_limit_but_not_a_current_windows_latest(store):
    store.prune(before=0, limit=3500, current=[FRAUD, RETIRED])
    assert kept(store) == [1, 4, 5]
    store.prune(before=99, limit=0, current=[FRAUD])
    assert kept(store) == [5]
    assert (store.folder / "fraud/1h/latest/snapshot.json").exists()


def test_what_users_add_or_remove_does_no_harm(store):
    (store.folder / "fraud/1h/notes.txt").write_text("mine")
    (store.folder / "fraud/1h/keep-this").mkdir()
    shutil.rmtree(store.folder_of(store.entries()[0]))
    store.prune(before=99, limit=0, current=[])
    assert kept(store) == []
    assert sorted(p.name for p in store.folder.glob("*/*/*")) == ["keep-this", "notes.txt"]


def test_a_worker_outlives_a_call_that_fails_or_hangs():
    worker = Worker(niceness=0)
    with pytest.raises(WorkError, match="ZeroDivisionError"):
        worker.call(divmod, 1, 0, seconds=60)
    with pytest.raises(WorkError, match=r"took over 0\.1 s"):
        worker.call(time.sleep, 600, seconds=0.1)
    worker.call(print, "not an answer", seconds=60)
    assert worker.call(divmod, 7, 2, seconds=60) == (3, 1)
    worker.close()
    with pytest.raises(WorkError, match="stopping"):
        worker.call(divmod, 7, 2, seconds=60)
