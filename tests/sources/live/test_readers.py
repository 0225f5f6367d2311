import json

from monitor.events.parsing import FieldReader
from monitor.settings import Settings
from monitor.sources.bodies import pieces
from monitor.sources.live.readers import TextReader
from monitor.sources.records import Position

# BentoML's rows are numbered within their request, so each line builds on those before it.
ROW = {"timestamp": "2027-01-02T10:00:00", "request_id": "7", "trace_id": "0", "score": 0.5}
LINE = json.dumps(ROW).encode() + b"\n"


def ids(read):
    return FieldReader(Settings()).read(read()).batches[0].id.astype(str).tolist()


def test_lines_mean_the_same_when_tried_again_and_after_a_restart():
    [read], _ = TextReader("log", Settings()).cut(LINE * 5, Position(), False)
    assert len(set(expected := ids(read))) == 5
    running = TextReader("log", Settings())
    [read], at = running.cut(LINE * 2, Position(), False)
    assert ids(read) == expected[:2]
    for reader in (running, TextReader("log", Settings(), LINE * 2, LINE * 2)):
        [read], _ = reader.cut(LINE * 3, at, False)
        assert ids(read) == ids(read) == expected[2:]


def test_trying_an_earlier_chunk_again_does_not_bring_back_its_format():
    reader = TextReader("log", Settings())
    _, at = reader.cut(
        messages := b"INFO | model | loading\n" + b"INFO | model | ready\n", Position(), False
    )
    [as_table], at = reader.cut(messages[at.offset :], at, False)
    _, at = reader.cut(LINE * 99, at, False)
    as_table(), as_table()
    [read], _ = reader.cut(LINE, at, False)
    assert ids(read) == ["7#99"]


def test_pieces_end_at_lines_and_number_them_through():
    parts = list(pieces(LINE * 36_000))
    assert len(parts) == 3 and b"".join(part for part, _ in parts) == LINE * 36_000
    counts = [part.count(b"\n") for part, _ in parts]
    assert [line for _, line in parts] == [1, 1 + counts[0], 1 + counts[0] + counts[1]]
    assert min(counts) > 11_000, "no piece is a small rest"
