"""A writer whose steps come between any two of the follower's looks at the disk, as a seed has it.

EVALMON_TEST_INTERLEAVINGS sets how many seeds are tried (150).
"""

import gzip
import itertools
import os
import random
import shutil
import time
from contextlib import nullcontext

from monitor.sources.live.handle import Handle
from monitor.sources.live.listing import FileListing
from tests.sources.live.test_files import Follower, lines, rotated, upto

SEEDS = int(os.environ.get("EVALMON_TEST_INTERLEAVINGS", 150))


class Writer:
    """Rotates as logrotate does, by renaming or copying, and compresses."""

    def __init__(self, log, chance):
        self.log, self.chance, self.written, self.is_done = log, chance, 0, False
        self._now, self._ticks = time.time_ns() + 10**9, chance.choice([1, 0.3])
        self._steps = self._run()

    def advance(self, counts=(1, 2, 4, 8, 16)):
        for _ in range(self.chance.choice(counts)):
            self.is_done = next(self._steps, True)

    def _run(self):
        log, chance = self.log, self.chance
        for rotations in range(5):
            added = lines(self.written, self.written + chance.choice([1, 3]))
            yield self._write(log, added, "ab")
            self.written += added.count(b"\n")
            for number, ending in itertools.product(range(rotations, 0, -1), ("", ".gz")):
                if (file := rotated(log, f".{number}{ending}")).exists():
                    yield os.rename(file, rotated(log, f".{number + 1}{ending}"))
            if chance.random() < 0.5:
                yield os.rename(log, rotated(log, ".1"))
            else:
                yield from self._create(rotated(log, ".1"), log.read_bytes())
            yield self._write(log, b"")
            if (plain := rotated(log, chance.choice([".1", ".2"]))).exists():
                yield from self._create(rotated(plain, ".gz"), gzip.compress(plain.read_bytes()))
                yield shutil.copystat(plain, rotated(plain, ".gz"))
                yield plain.unlink()

    def _create(self, file, content):
        yield self._write(file, b"")
        yield self._write(file, content)

    def _write(self, file, content, mode="wb"):
        with file.open(mode) as stream:
            stream.write(content)
        self._now += 10**6 * (self.chance.random() < self._ticks)  # files' clocks are coarse
        os.utime(file, ns=(self._now, self._now))


def follow(folder, seed, patch):
    """What was read, and what should have been."""
    chance, log = random.Random(seed), folder / "app.log"
    follower, writer = Follower(folder, restarts=chance.random() < 0.3), Writer(log, chance)
    follower.patterns, often = [chance.choice(["app.log", "app.log*"])], chance.choice([0.05, 0.2])
    log.touch()
    follower.catch_up()

    def interrupted(look):
        def run(*arguments, **options):
            if chance.random() < often:
                writer.advance()
            return look(*arguments, **options)

        return run

    def in_any_order(path, scandir=os.scandir):
        with scandir(path) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        return nullcontext(chance.sample(entries, len(entries)))

    patch.setattr(os, "scandir", interrupted(in_any_order))
    for owner, name in ((FileListing, "add"), (Handle, "_use"), (Handle, "status")):
        patch.setattr(owner, name, interrupted(getattr(owner, name)))
    while not writer.is_done:
        writer.advance((0, 1, 2, 4))
        follower.catch_up()
    follower.catch_up()
    follower.catch_up()
    follower.stop()
    return follower.numbers, upto(writer.written)


def test_each_line_is_read_once_and_in_order(tmp_path, monkeypatch):
    wrong = {}
    for seed in range(SEEDS):
        (folder := tmp_path / str(seed)).mkdir()
        with monkeypatch.context() as patch:
            read, written = follow(folder, seed, patch)
        if read != written:
            wrong[seed] = read
        shutil.rmtree(folder)
    assert wrong == {}
