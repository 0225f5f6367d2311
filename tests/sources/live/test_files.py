"""Each trap is sprung twice: under a running follower, and while it is down."""

import gzip
import io
import itertools
import json
import os
import random
import shutil
import signal
import threading
import time
from functools import partial

import msgspec
import pyarrow
import pyarrow.parquet
import pytest

from monitor.events.parsing import FieldReader
from monitor.settings import load_settings
from monitor.sources.live import files, readers, tracking
from monitor.sources.live.cursor import is_start_of
from monitor.sources.live.files import FollowedFiles
from monitor.sources.live.handle import Handle
from monitor.sources.live.listing import list_files
from tests.sources.test_servers import cri
from tests.support.processes import eventually
from tests.support.reading import read_files


class Follower:
    """Runs the source in a thread, one look at a time. An event's number is in its weight."""

    def __init__(self, folder, restarts):
        self.folder, self.restarts = folder, restarts
        self.patterns, self.options = ["app.log"], {}
        self.positions, self.numbers, self.rejected = {}, [], []
        self.models, self.commits = set(), []
        self._thread, self._stopping = None, False
        self._go, self._idle = threading.Semaphore(0), threading.Semaphore(0)

    def is_set(self):
        return self._stopping

    def wait(self, seconds):
        if seconds >= 0.1:
            self._idle.release()
            self._go.acquire()

    def catch_up(self):
        if self._thread:
            self._go.release()
        else:
            self._settings = load_settings({"data_dir": self.folder / "state", **self.options})
            patterns = [str(self.folder / pattern) for pattern in self.patterns]
            self.source = FollowedFiles(patterns, self._settings)
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
        assert self._idle.acquire(timeout=30)
        if self.restarts:
            self.stop()
        return self.numbers

    def stop(self):
        if self._thread:
            self._stopping = True
            self._go.release()
            self._thread.join()
            self._go, self._idle = threading.Semaphore(0), threading.Semaphore(0)
            self._thread, self._stopping = None, False

    def _run(self):
        reader = FieldReader(self._settings)
        for delivery in self.source.deliveries(self.positions.get, self):
            for read in delivery.reads:
                parsed_table = reader.read(read())
                self.numbers += [int(w) for parsed in parsed_table.batches for w in parsed.weight]
                self.models |= {parsed.model for parsed in parsed_table.batches}
                self.rejected += [
                    (r.line, r.reason) for each in parsed_table.rejected for r in each
                ]
            self.positions |= delivery.positions
            self.commits.append((delivery.positions, len(self.numbers)))


@pytest.fixture(params=["running", "down"])
def follower(request, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_QUIET_OBJECT", -1)
    follower = Follower(tmp_path, restarts=request.param == "down")
    yield follower
    follower.stop()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.log"


def lines(*span):
    events = ({"label": 1, "score": 0.5, "sample_weight": n} for n in range(*span))
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def append(file, data):
    with file.open("ab") as stream:
        stream.write(data)


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


def rotated(log, ending):
    return log.with_name(log.name + ending)


def compress(file):
    rotated(file, ".gz").write_bytes(gzip.compress(file.read_bytes()))
    shutil.copystat(file, rotated(file, ".gz"))
    file.unlink()


def upto(count):
    return list(range(count))


def test_a_file_that_appears_later_and_grows(follower, log):
    assert follower.catch_up() == []
    assert [(s["ok"], s["detail"]) for s in follower.source.statuses()] == [
        (False, "no file matches yet")
    ]
    append(log, lines(3))
    assert follower.catch_up() == upto(3)
    append(log, lines(3, 60_000))
    assert follower.catch_up() == upto(60_000)
    assert [(s["ok"], s["lag"]) for s in follower.source.statuses()] == [(True, 0)]


def test_a_half_written_line_waits(follower, log):
    append(log, lines(3)[:-9])
    assert follower.catch_up() == upto(2)
    assert follower.source.statuses()[0]["lag"] == len(lines(2, 3)) - 9
    append(log, lines(3)[-9:])
    assert follower.catch_up() == upto(3)
    assert follower.rejected == []


def test_a_whole_last_object_needs_no_newline(follower, log):
    append(log, lines(3)[:-1])
    assert follower.catch_up() == upto(3)
    append(log, b"\n" + lines(3, 4) + b"oops\n")
    assert follower.catch_up() == upto(4)
    assert follower.rejected == [(5, "bad_json")]


@pytest.mark.parametrize("pattern", ["app.log", "app.log*", "*.log", "."])
@pytest.mark.parametrize("how", ["rename", "copy"])
@pytest.mark.parametrize("compressed", [False, True])
def test_two_rotations_between_looks(follower, log, pattern, how, compressed):
    follower.patterns = [pattern]
    append(log, lines(200))
    follower.catch_up()
    for ending, span in ((".2", (200, 300)), (".1", (300, 400))):
        append(log, lines(*span))
        (os.rename if how == "rename" else shutil.copy)(log, rotated(log, ending))
        log.write_bytes(b"")
        if compressed:
            compress(rotated(log, ending))
    append(log, lines(400, 900))  # past the old position
    assert follower.catch_up() == upto(900)
    assert follower.catch_up() == upto(900)


def test_a_writer_that_keeps_the_renamed_file_open(follower, log):
    with log.open("ab", buffering=0) as writer:
        writer.write(lines(2))
        follower.catch_up()
        log.rename(log.with_name("kept aside"))
        follower.catch_up()
        writer.write(lines(2, 4))
    append(log, lines(4, 6))
    assert follower.catch_up() == upto(6)


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_a_look_at_each_step_of_copy_and_truncate(follower, log, pattern):
    follower.patterns = [pattern]
    append(log, lines(300))
    follower.catch_up()
    for size in (0, 5000, None):
        rotated(log, ".1").write_bytes(lines(300)[:size])
        assert follower.catch_up() == upto(300)
    append(log, lines(300, 310))  # lines that the copy lacks
    follower.catch_up()
    log.write_bytes(lines(310, 320))
    assert follower.catch_up() == upto(320)


def test_a_truncation_just_after_a_listing(follower, log, monkeypatch):
    append(log, lines(5))
    follower.catch_up()
    shutil.copy(log, rotated(log, ".1"))

    def truncate_first(copy, original):
        log.write_bytes(b"")
        return is_start_of(copy, original)

    monkeypatch.setattr(tracking, "is_start_of", truncate_first)
    assert follower.catch_up() == upto(5)


@pytest.mark.parametrize(("ending", "packed"), [(".1.gz", gzip.compress), (".1.zst", zstd)])
def test_a_look_at_each_step_of_compressing(follower, log, ending, packed):
    append(log, lines(300))
    follower.catch_up()
    log.rename(rotated(log, ".1"))
    for size in (0, 4, 100, -1, None):
        rotated(log, ending).write_bytes(packed(lines(300))[:size])
        assert follower.catch_up() == upto(300)
    rotated(log, ".1").unlink()
    append(log, lines(300, 301))
    assert follower.catch_up() == upto(301)


def test_unread_lines_are_found_in_a_zstd_rotation(follower, log):
    append(log, lines(100))
    follower.catch_up()
    rotated(log, ".1.zst").write_bytes(zstd(lines(20_000)) + zstd(lines(20_000, 50_000)))
    log.write_bytes(lines(50_000, 50_100))
    assert follower.catch_up() == follower.catch_up() == upto(50_100)


def test_zstd_rotations_from_the_time_of_0_1_0_are_not_counted_again(tmp_path, log):
    append(log, lines(5))
    (follower := Follower(tmp_path, restarts=True)).catch_up()
    saved = msgspec.msgpack.decode(follower.positions["files"])
    follower.positions["files"] = msgspec.msgpack.encode(
        {k: saved[k] for k in ("since", "cursors")}
    )
    rotated(log, ".2.zst").write_bytes(zstd(lines(100, 200)))
    assert follower.catch_up() == follower.catch_up() == upto(5)


@pytest.mark.parametrize("compressed_first", [False, True])
def test_a_copy_and_its_compressed_twin_both_appear(follower, log, monkeypatch, compressed_first):
    def listed(*arguments):
        listing = list_files(*arguments)
        by_name = sorted(listing.entries.items(), key=lambda e: e[1].path, reverse=compressed_first)
        listing.entries = dict(by_name)
        return listing

    monkeypatch.setattr(files, "list_files", listed)
    append(log, lines(5))
    follower.catch_up()
    rotated(log, ".1").write_bytes(lines(7))
    rotated(log, ".1.gz").write_bytes(gzip.compress(lines(7)))
    log.write_bytes(b"")
    assert follower.catch_up() == upto(7)


def test_truncation_then_growth_past_the_old_position(follower, log):
    append(log, lines(200))
    follower.catch_up()
    log.write_bytes(lines(100) + lines(1000, 1300))  # and it starts as the old one did
    assert follower.catch_up() == upto(200) + upto(100) + list(range(1000, 1300))


def test_the_same_lines_after_a_truncation_are_new_events(follower, log):
    for content in (lines(3), b"", lines(3)):
        log.write_bytes(content)
        follower.catch_up()
    assert follower.numbers == upto(3) * 2


def test_a_reused_inode(follower, log):
    follower.patterns = ["*.log"]
    append(log, lines(100, 103))
    follower.catch_up()
    log.rename(other := log.with_name("other.log"))
    other.write_bytes(lines(103, 110))
    assert follower.catch_up() == list(range(100, 110))


def test_an_empty_files_inode_that_is_reused_for_a_compressed_rotation(tmp_path, log):
    follower = Follower(tmp_path, restarts=True)
    append(log, lines(5))
    follower.catch_up()
    log.rename(rotated(log, ".1"))
    log.touch()
    follower.catch_up()
    log.rename(compressed := rotated(log, ".1.gz"))
    compressed.write_bytes(gzip.compress(lines(7)))
    rotated(log, ".1").unlink()
    assert follower.catch_up() == upto(7)


def test_two_files_that_start_alike_or_are_alike(follower, log):
    follower.patterns = ["*.log", "a*"]
    for name, more in (("a.log", b""), ("b.log", b""), ("c.log", lines(200, 201))):
        log.with_name(name).write_bytes(lines(200) + more)
        follower.catch_up()
    assert follower.numbers == upto(200) * 2 + upto(201)


def test_a_file_that_is_replaced_by_a_longer_copy(follower, log):
    append(log, lines(5))
    follower.catch_up()
    log.with_name(".new").write_bytes(lines(8))
    log.with_name(".new").replace(log)
    assert follower.catch_up() == upto(8)


def test_a_folder_that_is_away_for_a_while(follower, tmp_path):
    follower.patterns = ["volume/app.log"]
    (tmp_path / "volume").mkdir()
    append(tmp_path / "volume/app.log", lines(5))
    follower.catch_up()
    (tmp_path / "volume").rename(tmp_path / "away")
    follower.catch_up()
    (tmp_path / "away").rename(tmp_path / "volume")
    append(tmp_path / "volume/app.log", lines(5, 6))
    assert follower.catch_up() == upto(6)


@pytest.mark.parametrize(("mark", "separator", "end"), [("", ",", "\n"), ("\ufeff", ";", "\r\n")])
def test_csv_keeps_its_header_and_gets_a_new_one_with_each_file(
    follower, log, mark, separator, end
):
    def rows(*span):
        return "".join(separator.join(["1", "0.5", str(n)]) + end for n in range(*span)).encode()

    header = (mark + separator.join(["label", "score", "sample_weight"]) + end).encode()
    for part in (header[:8], header[8:], rows(2), rows(2, 50_000), rows(50_000, 50_001)):
        append(log, part)
        follower.catch_up()
    log.rename(rotated(log, ".1"))
    append(log, b"sample_weight,score,label\n50001,0.5,1\n")
    assert follower.catch_up() == upto(50_002)
    assert follower.rejected == []


def test_json_lines_as_windows_saves_them_and_after_a_banner(follower, log):
    follower.patterns = ["*.log"]
    append(log, b"\xef\xbb\xbf" + lines(3).replace(b"\n", b"\r\n"))
    follower.catch_up()
    append(other := log.with_name("other.log"), b"Starting, please wait\n")
    follower.catch_up()
    append(other, lines(3, 6))
    assert follower.catch_up() == upto(6)
    assert follower.rejected == [(1, "bad_json")]


@pytest.mark.parametrize("messages", [1, 3, 9000])
@pytest.mark.parametrize("at_once", [False, True])
def test_json_lines_after_messages_that_look_like_a_table(follower, log, messages, at_once):
    append(log, b"2027-01-02 11:00:00 | INFO | model | loading\n" * messages)
    if not at_once:
        follower.catch_up()
    for span in ((3,), (3, 4), (4, 200)):
        append(log, lines(*span))
        follower.catch_up()
    assert follower.numbers == upto(200)
    if messages == 1:
        assert dict(follower.rejected) == read_files(log).reasons == {1: "bad_json"}


def test_a_stray_json_line_leaves_a_table_a_table(follower, log):
    for part in (b"label,score,sample_weight\n1,0.5,0\n", b'{"level": "info"}\n', b"1,0.5,1\n"):
        append(log, part)
        follower.catch_up()
    assert follower.numbers == read_files(log).column("weight") == upto(2)
    assert follower.rejected == [(3, "bad_csv")]


def test_a_progress_bar_in_a_containers_log_is_one_line(follower, log):
    bar = cri("10%\r50%\r100%\n", "stderr")
    append(log, bar + cri(lines(1).decode()) + bar + cri(lines(1, 2).decode()))
    assert (follower.catch_up(), follower.rejected) == (upto(2), [])
    assert (read_files(log).lines, read_files(log).reasons) == ([2, 4], {})


@pytest.mark.parametrize(
    ("encoding", "named"),
    [
        ("shift_jis", "shift_jis"),
        ("utf-16", "utf-16"),
        ("utf-16", None),
        ("utf-16-be", "utf-16"),
        ("utf-16-be", None),
        ("utf-32", None),
        ("utf-8-sig", None),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_any_encoding_is_read_as_replay_reads_it(follower, log, encoding, named, end, form):
    # Shift-JIS has a backslash's byte in the first character, and UTF-16 a newline's in the second.
    model, follower.options = "表上", {"encoding": named} if named else {}
    if form == "csv":
        rows = ["model,note,label,score,sample_weight"]
        rows += [f'{model},"a{end}b",1,0.5,{n}' for n in range(4)]
    else:
        events = ({"model": model, "label": 1, "score": 0.5, "sample_weight": n} for n in range(4))
        rows = [json.dumps(event, ensure_ascii=False) for event in events]
    content = end.join([*rows, "oops", ""]).encode(encoding)
    for at in range(0, len(content), 7):  # so that writes end inside characters and line ends
        append(log, content[at : at + 7])
        follower.catch_up()
    replayed = read_files(log, **follower.options)
    assert follower.numbers == replayed.column("weight") == upto(4)
    assert follower.models == set(replayed.column("model")) == {model}
    assert follower.rejected == list(replayed.reasons.items())


def test_a_position_inside_a_character_as_0_1_0_left_it_in_utf_16(tmp_path, log):
    follower, content = Follower(tmp_path, restarts=True), lines(5).decode().encode("utf-16")
    append(log, content[: 2 * len(lines(2)) + 1])
    follower.catch_up()
    saved = msgspec.msgpack.decode(follower.positions["files"])
    [cursor] = msgspec.convert(saved["cursors"], list[files.Cursor])
    cursor = cursor.moved_to(cursor.length, log.read_bytes())
    saved["cursors"] = [msgspec.structs.astuple(msgspec.structs.replace(cursor, line=3))[:9]]
    follower.positions["files"], follower.numbers = msgspec.msgpack.encode(saved), []
    append(log, content[cursor.length :])
    assert (follower.catch_up(), follower.rejected) == ([2, 3, 4], [])


def parquet(*span):
    numbers = list(range(*span))
    columns = {"label": [1] * len(numbers), "score": [0.5] * len(numbers), "sample_weight": numbers}
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), row_group_size=40)
    return file.getvalue()


@pytest.mark.parametrize("pattern", ["*.parquet", "*"])
def test_parquet_is_read_once_it_is_whole(follower, tmp_path, pattern):
    follower.patterns, file = [pattern], tmp_path / "part-0.parquet"
    for size in (0, 2, 4, 500, -1):
        file.write_bytes(parquet(100)[:size])
        assert follower.catch_up() == []
    assert follower.source.statuses()[0]["lag"] == len(parquet(100)) - 1
    append(file, b"1")
    assert follower.catch_up() == upto(100)
    file.rename(tmp_path / "renamed.parquet")
    (tmp_path / "empty.parquet").write_bytes(parquet(0))
    (tmp_path / "part-1.tmp").write_bytes(parquet(100, 150))
    follower.catch_up()
    (tmp_path / "part-1.tmp").rename(tmp_path / "part-1.parquet")
    assert (follower.catch_up(), follower.rejected) == (upto(150), [])
    assert [(s["ok"], s["lag"]) for s in follower.source.statuses()] == [(True, 0)]


@pytest.mark.parametrize("rows", [100, 3000])
def test_parquet_that_is_written_again_gives_only_its_new_rows(follower, log, rows):
    for count in (rows, rows + 50, rows + 50, 2 * rows):
        log.write_bytes(b"PAR1")
        follower.catch_up()
        log.write_bytes(parquet(count))
        assert follower.catch_up() == upto(count)
    log.write_bytes(parquet(2 * rows, 5 * rows))  # longer, but other rows
    assert follower.catch_up() == upto(5 * rows)


def test_parquets_reading_ahead_moves_no_other_read(tmp_path, log, monkeypatch):
    class SlowFile(io.FileIO):
        def read(self, count):
            time.sleep(0.0005)
            return super().read(count)

    monkeypatch.setattr(Handle, "_open", lambda handle: SlowFile(handle.entry.path))
    monkeypatch.setattr(readers, "_PARQUET_ROWS", 30)
    table = pyarrow.parquet.read_table(io.BytesIO(parquet(300)))
    pyarrow.parquet.write_table(table, log, row_group_size=30)
    assert Follower(tmp_path, restarts=True).catch_up() == upto(300)


def test_parquet_resumes_from_each_commit(tmp_path, log, monkeypatch):
    monkeypatch.setattr(readers, "_PARQUET_ROWS", 30)
    monkeypatch.setattr(files, "_MOST_AT_ONCE", 1)
    append(log, parquet(100))
    (first := Follower(tmp_path, restarts=True)).catch_up()
    assert [done for _, done in first.commits] == [30, 60, 90, 100]
    for positions, done in first.commits:
        restarted = Follower(tmp_path, restarts=True)
        restarted.positions |= positions
        assert restarted.catch_up() == list(range(done, 100))

    log.write_bytes(parquet(500, 600))  # another file, so the position is not its own
    restarted = Follower(tmp_path, restarts=True)
    restarted.positions |= first.commits[0][0]
    assert restarted.catch_up() == list(range(500, 600))


def test_a_sidecar_that_is_killed_counts_each_parquet_row_once(sidecar, tmp_path):
    for name in ("a", "b"):
        columns = {"label": [1, 0] * 500_000, "score": [0.75, 0.25] * 500_000}
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / f"{name}.parquet")
    for _ in range(3):
        running = sidecar("*.parquet", "--window", "all")
        eventually(partial(running.value, "evalmon_events_total"))
        running.stop(signal.SIGKILL)
    running = sidecar("*.parquet", "--window", "all")
    eventually(lambda: running.value("evalmon_source_lag_bytes") == 0)
    eventually(lambda: running.results()[0]["confusion"] == [[10**6, 0], [0, 10**6]])


def test_damaged_parquet_is_rejected_once_and_holds_up_nothing(follower, tmp_path):
    follower.patterns = ["*.parquet"]
    (tmp_path / "a.parquet").write_bytes(b"PAR1 no footer PAR1")
    (tmp_path / "b.parquet").write_bytes(b"PAR1" + b"\xff" * 50 + parquet(100, 200)[54:])
    (tmp_path / "c.parquet").write_bytes(parquet(5))
    follower.catch_up()
    assert (follower.catch_up(), follower.rejected) == (upto(5), [(1, "bad_parquet")] * 2)


def test_an_over_long_line_costs_only_itself(follower, log):
    append(log, lines(2) + b"x" * 3_000_000)
    follower.catch_up()
    append(log, b"y" * 100 + b"\n" + lines(2, 4) + b"oops\n")
    assert follower.catch_up() == upto(4)
    assert follower.rejected == [(3, "line_too_long"), (6, "bad_json")]


def test_a_line_under_a_raised_limit_is_read(follower, log):
    follower.options = {"limits": {"line": "4MiB"}}
    append(log, lines(1)[:-2] + b', "note": "%s"}\n' % (b"x" * 3_000_000) + lines(1, 2))
    assert (follower.catch_up(), follower.rejected) == (upto(2), [])


def test_the_hole_left_by_a_writer_that_missed_a_truncation(follower, log):
    with log.open("wb", buffering=0) as writer:
        writer.write(lines(50))
        follower.catch_up()
        os.truncate(log, 0)
        writer.write(lines(50, 53))
    assert follower.catch_up() == upto(53)


def test_what_was_rotated_before_the_first_start_is_left_alone(follower, log):
    append(rotated(log, ".2"), lines(900, 910))
    compress(rotated(log, ".2"))
    os.utime(rotated(log, ".2.gz"), (0, 0))
    append(rotated(log, ".1"), lines(910, 920))
    append(log, lines(2))
    follower.catch_up()
    compress(rotated(log, ".1"))
    append(log.with_name("app-2.log"), lines(920, 930))
    assert follower.catch_up() == upto(2)


def test_a_link_is_followed_through_its_targets_rotation(follower, log, tmp_path):
    (tmp_path / "pods").mkdir()
    log.symlink_to(target := tmp_path / "pods/0.log")
    append(target, lines(2))
    follower.catch_up()
    append(target, lines(2, 4))
    target.rename(rotated(target, ".20270102-100000"))
    append(target, lines(4, 6))
    assert follower.catch_up() == upto(6)


def test_a_deleted_file_is_read_to_its_end(tmp_path, log):
    follower = Follower(tmp_path, restarts=False)
    append(log, lines(2))
    follower.catch_up()
    append(log, lines(2, 4))
    log.unlink()
    append(log, lines(4, 6))
    assert follower.catch_up() == upto(6)
    follower.stop()


def test_many_files_but_not_the_sidecars_own_and_no_text_in_the_position(follower, tmp_path):
    follower.patterns = ["**/*.jsonl"]
    for number in range(301):
        folder = tmp_path / ("state" if number == 300 else f"day-{number % 3}")
        folder.mkdir(exist_ok=True)
        append(folder / f"{number}.jsonl", lines(number, number + 1))
    open_before = len(os.listdir("/dev/fd"))
    assert sorted(follower.catch_up()) == upto(300)
    assert len(os.listdir("/dev/fd")) - open_before <= 128
    assert b"score" not in follower.positions["files"]


def write_and_rotate(log, chance, steps, after_each):
    """Returns how many lines it wrote."""
    written, rotations = 0, 0
    for _ in range(steps):
        append(log, lines(written, written := written + chance.choice([1, 3, 200])))
        if chance.random() < 12 / steps + 0.1:
            for number, ending in itertools.product(range(rotations, 0, -1), ("", ".gz")):
                if (file := rotated(log, f".{number}{ending}")).exists():
                    file.rename(rotated(log, f".{number + 1}{ending}"))
            chance.choice([os.rename, shutil.copy])(log, rotated(log, ".1"))
            log.write_bytes(b"")
            rotations += 1
            if (older := rotated(log, chance.choice([".1", ".2", ".3"]))).exists():
                compress(older)
        after_each()
    return written


@pytest.mark.parametrize("seed", range(15))
def test_any_series_of_writes_and_rotations(follower, log, seed):
    chance = random.Random(seed)
    follower.patterns = [chance.choice(["app.log", "app.log*"])]
    log.touch()
    follower.catch_up()
    written = write_and_rotate(
        log, chance, 40, lambda: chance.random() < 0.4 and follower.catch_up()
    )
    assert follower.catch_up() == upto(written)
