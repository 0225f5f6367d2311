import numpy as np
import pytest

from monitor.events.batch import Rows
from monitor.offline import external_sort
from monitor.offline.external_sort import ExternalSort


@pytest.mark.parametrize("run_size", [500, 5000, 10**9])
def test_rows_come_back_in_order_across_streams(run_size):
    random = np.random.default_rng(run_size)
    clock, stream = random.integers(40, size=2000), random.integers(3, size=2000)
    spool = ExternalSort(run_size)
    for table in np.array_split(np.arange(2000), 45):
        for name in range(3):
            rows = table[stream[table] == name]
            spool.add(name, Rows(label=stream[rows], clock=clock[rows], position=rows))

    played = []
    for streams in spool.rounds():
        places = []
        for name, rows in streams.items():
            own = list(zip(rows.clock.tolist(), rows.position.tolist(), strict=True))
            assert own == sorted(own)
            assert set(rows.label) == {name}
            places += own
        played += sorted(places)
    assert played == sorted(zip(clock.tolist(), range(2000), strict=True))


@pytest.mark.parametrize("swapped", [None, 3, 9], ids=["nowhere", "within a part", "between two"])
def test_one_stream_is_played_in_pieces_only_if_it_is_in_order(swapped, monkeypatch):
    monkeypatch.setattr(external_sort, "LONGEST_FEED", 25)
    clock, spool = np.arange(60), ExternalSort()
    if swapped:
        clock[[swapped, swapped + 1]] = swapped + 1, swapped
    for rows in np.split(np.arange(60), [10, 10, 20, 30]):
        spool.add(None, Rows(label=rows, clock=clock[rows], position=rows))
    rounds = [each[None].clock for each in spool.rounds()]
    assert np.concatenate(rounds).tolist() == list(range(60))
    assert list(map(len, rounds)) == ([60] if swapped else [20, 10, 30])
