"""`evalmon send`, beside posting the same labels to a like sidecar, as ready-made bodies."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from benchmarks.harness import EVALMON, INPUTS, Row, run
from benchmarks.serving import sidecar

LABELS = 1_000_000
SAME_WORK = ("--window", 100_000, "--metrics", "roc_auc,mcc,f1")


def rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    ids = [random.bytes(16).hex() for _ in range(LABELS)]
    scores = random.random(LABELS)
    truth, order = (random.random(LABELS) < scores).tolist(), random.permutation(LABELS).tolist()
    predictions = _bodies(
        f'{{"id":"{id}","score":{score}}}\n' for id, score in zip(ids, scores.tolist(), strict=True)
    )
    labels = _bodies(f'{{"id":"{ids[row]}","label":{truth[row]:d}}}\n' for row in order)
    file = INPUTS / "labels-to-send.csv"
    file.write_text("id,label\n" + "".join(f"{ids[row]},{truth[row]:d}\n" for row in order))

    with sidecar(*SAME_WORK) as running:
        running.post_all(predictions)
        posted = running.post_all(labels, connections=16)
        assert running.settled()["seen"] == LABELS
    with sidecar(*SAME_WORK) as running:
        running.post_all(predictions)
        command = [*EVALMON, "send", "--labels", file, "--to", running.url]
        first, again = run(command, repeats=1), run(command, repeats=1)
        assert running.settled()["seen"] == LABELS
    yield Row(
        "`send` of 1M shuffled labels from a CSV, the whole command",
        LABELS / first.seconds,
        LABELS / posted,
        "batches of 1,000 on 16 connections",
        "labels/s",
        more_is_better=True,
        target="1x",
        note=f"peak {first.peak_mb:.0f} MB",
    )
    yield Row("The same command again, which sends nothing", again.seconds)


def _bodies(lines: Iterator[str]) -> list[bytes]:
    return list(iter(lambda: "".join(islice(lines, 1000)).encode(), b""))
