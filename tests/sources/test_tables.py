"""Partitioned folders, Delta tables, and the forms that are not JSON Lines, CSV or Parquet."""

import base64
import gzip
import io
import json
import pickle
import sqlite3
import string
import struct
import sys
import tarfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

from monitor import InputError, replay
from monitor.sources import json_layouts, log_file
from tests.support.reading import read_files

RIGHT = {"id": [1, 2, 3, 4], "label": [0, 1, 0, 1], "score": [0.1, 0.9, 0.2, 0.8]}
WRONG = RIGHT | {"score": [0.9, 0.1, 0.8, 0.2]}
FRAME = pd.DataFrame({"model": ["café"] * 3, "label": [1, 0, 1], "score": [0.75, 0.25, 0.5]})
ROWS = [
    row | {"label": str(row["label"]), "predicted": str(row["label"])}
    for row in FRAME.to_dict("records")
]


def accuracies(*logs, **settings):
    results = replay(*logs, metrics="accuracy", **settings)
    return {each["model"]: (each["events"], each["metrics"]["accuracy"]) for each in results}


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


@pytest.mark.parametrize("form", ["parquet", "csv", "feather"])
def test_partition_keys_are_fields(tmp_path, form):
    both = pl.concat(
        pl.DataFrame(rows).with_columns(model=pl.lit(model), date=pl.lit("2026-03-01"))
        for model, rows in (("good/1 é", RIGHT), ("bad", WRONG))
    )
    keys = {"partitioning": ["date", "model"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(both.to_arrow(), tmp_path, format=form, **keys)
    expected = {"bad": (4, 0.0), "good/1 é": (4, 1.0)}
    assert accuracies(tmp_path) == accuracies(tmp_path / "*/*/*") == expected
    assert accuracies(tmp_path / "date=2026-03-01/model=bad") == {"bad": (4, 0.0)}
    assert set(read_files(tmp_path).column("time")) == {"2026-03-01T00:00:00Z"}


def test_a_key_gives_way_to_the_files_own_fields(tmp_path):
    own = "model_name,shop,time,label,score\nown,x,2027-01-02T10:00Z,1,0.9\n"
    write(tmp_path / "model=key/shop=y/ts=7/date=2020-01-01/a.csv", own)
    [row] = read_files(tmp_path).rows
    assert (row["model"], row["time"]) == ("own", "2027-01-02T10:00:00Z")
    assert read_files(tmp_path, fields={"model": "model"}).column("model") == ["key"]
    segments = [each["segment"] for each in replay(tmp_path, segments=["shop", "ts"])]
    assert {"shop": "x"} in segments and {"ts": "7"} in segments


@pytest.mark.parametrize("folder", ["y=2027/m=01", "target=churn", "id=3"])
def test_a_folder_that_is_named_like_a_role_spoils_no_join(tmp_path, folder, caplog):
    log = write(tmp_path / folder / "a.csv", "id,score\n1,0.9\n2,0.2\n")
    labels = write(tmp_path / "label=1/labels.csv", "id\n1\n")
    assert accuracies(log, labels=[labels]) == {"default": (1, 1.0)}
    whole = write(tmp_path / folder / "b.csv", "label,score\n1,0.9\n0,0.2\n")
    assert "id" not in read_files(whole).rows[0]


def test_a_folder_of_predictions_is_no_predicted_class(tmp_path):
    log = write(tmp_path / "predictions=1/a.csv", "label,score\n1,0.9\n0,0.2\n")
    assert accuracies(log) == {"default": (2, 1.0)}
    assert accuracies(log, fields={"prediction": "predictions"}) == {"default": (2, 0.5)}
    by_class = write(tmp_path / "prediction=1/a.csv", "label,score\n1,0.9\n0,0.2\n")
    assert accuracies(by_class) == {"default": (2, 0.5)}


def test_no_glob_reads_what_spark_keeps_beside_the_rows(tmp_path):
    for folder in ("_day=1", "_temporary/0/_day=1"):
        write(tmp_path / folder / "part-0.parquet", pd.DataFrame(RIGHT).to_parquet())
    pyarrow.parquet.write_metadata(pyarrow.table(RIGHT).schema, tmp_path / "_metadata")
    by_shell = sorted(tmp_path.iterdir())
    for given in ([tmp_path], [tmp_path / "*"], [tmp_path / "**/*.parquet"], by_shell):
        assert accuracies(*given) == {"default": (4, 1.0)}


def test_a_shells_glob_may_name_a_delta_tables_log_and_emptied_partitions(tmp_path):
    write_deltalake(tmp_path, pyarrow.table(RIGHT), partition_by=["id"])
    DeltaTable(tmp_path).delete("id = 1")
    for given in (sorted(tmp_path.iterdir()), [tmp_path / "**"]):
        assert accuracies(*given) == {"default": (3, 1.0)}


def test_a_pandas_column_may_have_the_name_of_another_librarys_attribute():
    assert accuracies(pd.DataFrame(RIGHT).assign(collect=1, column_names=1))["default"] == (4, 1.0)


def test_hives_null_is_no_value(tmp_path):
    write(tmp_path / "model=__HIVE_DEFAULT_PARTITION__/a.csv", "label,score\n1,0.9\n")
    assert list(accuracies(tmp_path)) == ["default"]


@pytest.fixture
def delta(tmp_path):
    write_deltalake(table := tmp_path / "my table", pyarrow.table(WRONG))
    write_deltalake(table, pyarrow.table(RIGHT), mode="overwrite")
    return table


def commit(table, *actions):
    version = len(list(table.glob("_delta_log/*.json")))
    write(table / f"_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)))


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def z85(content):
    """Base 85 with another alphabet."""
    letters = string.ascii_lowercase + string.ascii_uppercase
    theirs = string.digits + letters + ".-:+=^!/*?&<>()[]{}@%$#"
    ours = string.digits + letters.swapcase() + "!#$%&()*+-;<=>?@^_`{|}~"
    return base64.b85encode(content).decode().translate(str.maketrans(ours, theirs))


def test_a_delta_table_counts_only_its_latest_version(delta, caplog):
    for given in ([delta], [delta.parent], [delta / "*"], sorted(delta.glob("*.parquet"))):
        assert accuracies(*given) == {"default": (4, 1.0)}
    assert "skipped 1 file not in the Delta table's latest version" in caplog.text
    DeltaTable(delta).create_checkpoint()
    for file in delta.glob("_delta_log/*0.json"):
        file.unlink()
    assert accuracies(delta) == {"default": (4, 1.0)}


def test_a_delta_tables_partitions_and_order_come_from_its_log(tmp_path):
    for model, rows in (("a b/c%20", WRONG), ("é", RIGHT), (None, RIGHT)):
        table = pyarrow.table(rows | {"model": pyarrow.array([model] * 4, "string")})
        write_deltalake(tmp_path, table, partition_by=["model"], mode="append")
    DeltaTable(tmp_path).delete("id = 1 and model = 'é'")
    assert read_files(tmp_path).column("model") == ["a b/c%20"] * 4 + [None] * 4 + ["é"] * 3
    assert accuracies(tmp_path / "model=%C3%A9") == {"é": (3, 1.0)}


def test_a_file_that_the_log_names_must_be_there_and_whole(delta):
    [live] = DeltaTable(delta).get_add_actions().column("path").to_pylist()
    (delta / live).write_bytes(b"")
    with pytest.raises(InputError, match="not Parquet"):
        replay(delta)
    (delta / live).unlink()
    with pytest.raises(InputError, match=f"{live}: No such file"):
        replay(delta)


def test_a_deletion_vectors_rows_are_left_out(tmp_path):
    rows = {"id": range(6), "label": [1] * 6, "score": [n / 8 for n in range(6)], "k": ["a %"] * 6}
    write_deltalake(table := tmp_path / "my table", pyarrow.table(rows), partition_by=["k"])
    lines = (table / f"_delta_log/{0:020}.json").read_text().splitlines()
    [add] = [action["add"] for action in map(json.loads, lines) if "add" in action]
    # Delta's magic number, and one Roaring bitmap with one array of two rows.
    bitmap = struct.pack("<IQI IIHHI HH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 3)
    vector = {"storageType": "i", "pathOrInlineDv": z85(bitmap)}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 2}
    commit(
        table,
        protocol("deletionVectors"),
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    )
    read = read_files(table)
    assert (read.column("score"), read.lines) == ([0, 2 / 8, 4 / 8, 5 / 8], [1, 3, 5, 6])


def test_sparks_times_are_instants_in_any_zone(tmp_path):
    rows = pyarrow.table(RIGHT | {"time": [datetime(2027, 1, 2, tzinfo=UTC)] * 4})
    write_deltalake(tmp_path, rows)
    [file] = tmp_path.glob("*.parquet")
    pyarrow.parquet.write_table(rows, file, flavor="spark", store_schema=False)
    assert read_files(tmp_path, timezone="Asia/Tokyo").column("time")[0] == "2027-01-02T00:00:00Z"


def test_delta_tables_that_would_be_misread_are_refused(tmp_path, delta):
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path / "mapped", pyarrow.table(RIGHT), configuration=mapped)
    with pytest.raises(InputError, match="column mapping"):
        replay(tmp_path / "mapped")
    commit(delta, protocol("someLaterFeature"))
    with pytest.raises(InputError, match="someLaterFeature"):
        replay(delta)


def test_without_the_extra_a_delta_table_is_refused(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"is a Delta table.*evalmon\[delta\]"):
        replay(delta.parent)


@pytest.mark.parametrize(
    ("sign", "name"),
    [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
@pytest.mark.parametrize("given", ["", "table", "table/data", "table/data/*/*.parquet"])
def test_iceberg_and_hudi_are_refused(tmp_path, sign, name, given):
    write(tmp_path / "table" / sign, "{}")
    write(tmp_path / "table/data/2027/part.parquet", FRAME.to_parquet())
    with pytest.raises(InputError, match=f"table is an .*{name} table, which is not read"):
        replay(tmp_path / given)


def test_a_folders_other_files_are_read_or_named(evalmon, tmp_path, caplog):
    FRAME.to_csv(tmp_path / "a.csv")
    FRAME.to_feather(tmp_path / "b.feather")
    for name in ("c.txt", "d.xlsx", "_SUCCESS"):
        write(tmp_path / name, "label,score\n1,0.5\n")
    (tmp_path / "link").symlink_to(tmp_path)
    named = f"skipped 3 files by name: {tmp_path}/c.txt, {tmp_path}/d.xlsx, {tmp_path}/link"
    outcome = evalmon("replay", tmp_path, "--format", "json")
    assert outcome.results[0]["events"] == 6 and named in outcome.err
    assert named in evalmon("check", tmp_path).out
    assert accuracies(tmp_path) == {"café": (6, 1.0)} and named in caplog.text
    assert "c.txt" not in evalmon("replay", tmp_path, tmp_path / "c.txt").err.splitlines()[0]


def written(save):
    save(out := io.BytesIO())
    return out.getvalue()


ARROW = {
    "pandas' Feather": lambda: written(FRAME.astype({"model": "category"}).to_feather),
    "batches of one": lambda: written(lambda out: FRAME.to_feather(out, chunksize=1)),
    "polars' file": lambda: written(pl.DataFrame(FRAME).write_ipc),
    "polars' stream": lambda: written(
        pl.DataFrame(FRAME).cast({"model": pl.Categorical}).write_ipc_stream
    ),
}
JSON = {
    **{
        orient: lambda orient=orient, **more: FRAME.to_json(orient=orient, **more)
        for orient in ("columns", "index", "split", "table", "records")
    },
    "lists": lambda **more: json.dumps(FRAME.to_dict("list"), **more),
    "named rows": lambda **more: FRAME.set_axis(list("abc")).to_json(**more),
    "named rows, by index": lambda **more: FRAME.set_axis(list("abc")).T.to_json(**more),
    "a list under a key": lambda **more: json.dumps(
        {"model": "café", "n": 3, "predictions": FRAME.iloc[:, 1:].to_dict("records")}, **more
    ),
}


@pytest.mark.parametrize("form", ARROW)
def test_arrow_and_feather(tmp_path, form):
    read = read_files(write(tmp_path / "log", content := ARROW[form]()))
    assert (read.rows, read.lines) == (ROWS, [1, 2, 3])
    with pytest.raises(InputError, match="not readable as Arrow"):
        read_files(write(tmp_path / "log", content[:-20]))


@pytest.mark.parametrize("layout", JSON)
@pytest.mark.parametrize(("indent", "encoding"), [(None, "utf-8"), (2, "utf-8"), (None, "utf-16")])
def test_json_layouts(tmp_path, monkeypatch, layout, indent, encoding):
    monkeypatch.setattr(log_file, "_BLOCK", 100)
    text = f"```json\n{JSON[layout](indent=indent)}\n```\n" if indent else JSON[layout]()
    read = read_files(write(tmp_path / "log", gzip.compress(text.encode(encoding))))
    assert (read.rows, read.rejections) == (ROWS, [])


@pytest.mark.parametrize("layout", ["columns", "index", "split", "table", "lists"])
def test_a_table_in_json_that_is_cut_short_is_no_torn_line(tmp_path, layout):
    FRAME.to_csv(tmp_path / "a.csv")
    write(tmp_path / "b.json", JSON[layout]()[:-9])
    with pytest.raises(InputError, match=r"b\.json: the JSON is cut short"):
        replay(tmp_path)


def test_a_frame_in_json_may_be_longer_than_a_line_and_has_its_index(tmp_path, monkeypatch):
    times = pd.date_range("2027-01-01", periods=40_000, freq="s")
    pd.DataFrame({"label": 1, "score": 0.5}, times).to_json(tmp_path / "log", date_format="iso")
    assert (tmp_path / "log").stat().st_size > 2**20
    [result] = replay(tmp_path / "log", fields={"time": "index"}, metrics="accuracy")
    assert (result["events"], result["end"]) == (40_000, "2027-01-01T11:06:39Z")
    monkeypatch.setattr(json_layouts, "_LARGEST", 2**20)
    with pytest.raises(InputError, match=r"over 1MiB.*orient='records'"):
        replay(tmp_path / "log")


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ({"label": "a", "scores": {"a": 0.75, "b": 0.25}}, {}),
        ({"id": 1, "scores": [{"label": "a", "score": 0.75}, {"label": "b", "score": 0.25}]}, {}),
        ({"in": {"v": 1}, "out": {"v": 0.75}}, {"label": "in.v", "score": "out.v"}),
    ],
)
def test_a_single_event_is_no_table(log_file, event, fields):
    alone, twice = (read_files(log_file([event] * n), fields=fields).rows for n in (1, 2))
    assert alone == twice[:1] != []


def database(out):
    with sqlite3.connect(":memory:") as connection:
        FRAME.to_sql("log", connection)
        out.write(connection.serialize())


def archive(out):
    with tarfile.open(fileobj=out, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("log.csv"))


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (database, "a SQLite database"),
        (archive, "a tar archive"),
        (lambda out: pyarrow.orc.write_table(pyarrow.table(FRAME), out), "an ORC file"),
        (pl.DataFrame(FRAME).write_avro, "an Avro file"),
        (lambda out: pickle.dump(FRAME, out), "a Python pickle"),
        (lambda out: np.save(out, np.ones(3)), "a NumPy array"),
        (lambda out: out.write(gzip.compress(FRAME.to_parquet())), "in a compressed file"),
        (lambda out: out.write(pyarrow.compress(b"label", "lz4")), "LZ4"),
        (lambda out: out.write(FRAME.to_html().encode()), "XML or HTML"),
        (lambda out: FRAME.to_json(out, orient="values"), "orient='values'"),
    ],
)
def test_any_other_form_is_refused_by_its_name(tmp_path, save, name):
    with pytest.raises(InputError, match=f"log.csv: .*{name}"):
        replay(write(tmp_path / "log.csv", written(save)))


@pytest.mark.parametrize("form", ["ndjson", "csv", "parquet"])
def test_a_path_reaches_into_json_in_a_string(tmp_path, form):
    """As in Databricks' inference tables."""
    answers = ['{"predictions": [0.75]}', '{"predictions": [0.25], "x": NaN}', "Bad Gateway", None]
    frame = pl.DataFrame({"label": [1, 0, 1, 1], "response": answers})
    getattr(frame, f"write_{form}")(tmp_path / "log")
    for path in ("response.predictions", "response.predictions.0"):
        read = read_files(tmp_path / "log", fields={"score": path})
        assert (read.column("score"), list(read.reasons.values())) == (
            [0.75, 0.25],
            ["incomplete"] * 2,
        )


@pytest.mark.parametrize("outer", [{"date": 1.8e9}, {}])
def test_a_path_reaches_into_fluent_bits_log(log_file, outer):
    inner = json.dumps({"y": 1, "out": json.dumps({"p": 0.75})}) + "\n"
    file = log_file([outer | {"log": inner, "kubernetes": {"pod_name": "a"}}] * 2)
    assert (
        read_files(file, fields={"label": "log.y", "score": "log.out.p"}).column("score")
        == [0.75] * 2
    )
