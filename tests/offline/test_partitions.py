import tracemalloc

import numpy as np
import pytest

from monitor.events.batch import Batch
from monitor.ids import padded
from monitor.offline.partitions import Partitions
from monitor.units import MIB


def test_rows_of_many_scores_leave_the_memory_and_come_back_whole():
    scores, codes = np.random.default_rng(0).random((10, 200_000)), np.zeros(200_000, np.int16)
    position = np.arange(200_000)
    ids = padded(position.astype("S"))
    rows = Batch(label=codes, predicted=codes, scores=scores, id=ids, position=position)
    partitions = Partitions(MIB)
    tracemalloc.start()
    for start in range(0, len(rows), 5000):
        partitions.add("model", rows[start : start + 5000])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < rows.nbytes / 4
    back = Batch.concat([each for load in partitions.parts() for each in load()["model"]])
    assert np.array_equal(back.scores[:, back.position.argsort()], scores)


@pytest.mark.parametrize(("count", "distinct"), [(3000, 900), (60_000, 20_000), (20_000, 1)])
def test_each_id_is_in_one_part_and_in_order_however_often_the_rows_are_split(count, distinct):
    numbers, codes = np.random.default_rng(0).integers(distinct, size=count), np.zeros(count, "i2")
    rows = Batch(
        label=codes, predicted=codes, id=padded(numbers.astype("S8")), position=np.arange(count)
    )
    partitions = Partitions(4096)
    for start in range(0, count, 1000):
        partitions.add("model", rows[start : start + 1000])
    parts = [Batch.concat(load()["model"]) for load in partitions.parts()]
    assert sum(len(set(part.id)) for part in parts) == len(set(numbers))
    assert distinct == 1 or max(part.nbytes for part in parts) <= 4096
    back = Batch.concat(parts)
    assert np.array_equal(
        back.position[back.id.argsort(kind="stable")], rows.id.argsort(kind="stable")
    )
