import tracemalloc

import numpy as np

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
