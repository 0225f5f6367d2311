from concurrent.futures import Future

import numpy as np
import pytest

from monitor.store import hash_index


@pytest.mark.parametrize("folder", [".", "cannot be written"])
def test_it_finds_the_addresses_in_every_run_until_they_are_removed(monkeypatch, tmp_path, folder):
    sizes = {"LARGEST_RUN": 200, "_MAPPED_RUN": 100, "_IN_BACKGROUND": 50, "_SMALLEST_RUN": 8}
    for name, size in sizes.items():
        monkeypatch.setattr(hash_index, name, size)
    monkeypatch.setattr(hash_index, "_BUCKETS_AT_ONCE", 8)
    random = np.random.default_rng(0)
    hashes = random.choice(random.integers(2**32, size=300), 1000).astype(np.uint32)
    addresses = np.arange(1000) * 2**24  # which no one run can span
    index = hash_index.HashIndex(tmp_path / folder)
    for rows in np.array_split(np.arange(1000), 70):
        index.add(hashes[rows], addresses[rows])
        assert set(addresses[: rows[-1] + 1]) == set(index.find(hashes))
    is_wanted, stays = np.isin(hashes, hashes[::9]), random.random(1000) < 0.4
    assert index.find(hashes[::9]).tolist() == addresses[is_wanted].tolist()
    index.remove(hashes[~stays], addresses[~stays])
    assert index.find(hashes[::9]).tolist() == addresses[is_wanted & stays].tolist()


def test_runs_that_come_faster_than_they_are_merged_do_not_stay_small(monkeypatch, tmp_path):
    """As at a start. Small runs stay in memory, and each costs every search."""
    for name, size in {"LARGEST_RUN": 800, "_IN_BACKGROUND": 50, "_SMALLEST_RUN": 8}.items():
        monkeypatch.setattr(hash_index, name, size)
    monkeypatch.setattr(Future, "done", lambda _: False)
    index, hashes = hash_index.HashIndex(tmp_path), np.arange(1, 6001, dtype=np.uint32)
    for addresses in np.arange(6000).reshape(-1, 100):
        index.add(hashes[addresses], addresses)
    assert min(run.size for run in index._runs[:-8]) >= 400
    assert len(index.find(hashes)) == 6000
