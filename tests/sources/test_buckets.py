"""Object storage, against servers on loopback."""

import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from deltalake import write_deltalake

from monitor import InputError, compare, replay
from tests.support import storage
from tests.support.processes import eventually, fetch, free_port
from tests.support.storage import KEY, SECRET, TOKEN

QUICK = "--format", "json", "--metrics", "roc_auc,accuracy"


@pytest.fixture(scope="module")
def server():
    with storage.running_s3() as running:
        yield running


@pytest.fixture(autouse=True)
def variables(server, monkeypatch):
    return storage.environment(monkeypatch, server.url)


def events(count, seed=0):
    random = np.random.default_rng(seed)
    label = random.integers(2, size=count)
    score = (random.random(count) + 0.3 * label) / 1.3
    return pl.DataFrame({"id": np.arange(count) + seed * count, "label": label, "score": score})


def saved(frame, form):
    getattr(frame, f"write_{form}")(out := io.BytesIO())
    return out.getvalue()


def refusal(evalmon, *arguments):
    outcome = evalmon("replay", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert not any(secret in outcome.err for secret in (KEY, SECRET, TOKEN))
    return outcome.err


@pytest.fixture(scope="module")
def table(server, tmp_path_factory):
    """Eight partitions in four forms, here and in the bucket."""
    folder = tmp_path_factory.mktemp("table")
    for place in range(8):
        form = ("parquet", "csv", "ndjson", "ipc")[place % 4]
        own = folder / f"date=2027-01-0{place // 2 + 1}" / f"model={'ab'[place % 2]}"
        own.mkdir(parents=True)
        (own / f"part.{form}").write_bytes(saved(events(50, place // 2), form))
    (folder / "notes.txt").write_text("no log")
    (folder / "_SUCCESS").write_text("")
    return folder, server.upload(folder, "table")


def test_a_folder_over_many_pages_gives_what_it_gives_on_disk(evalmon, server, table):
    folder, url = table
    server.requests()
    local, remote = (evalmon("replay", each, *QUICK) for each in (folder, f"{url}/"))
    assert [(each["model"], each["events"]) for each in remote.results] == [("a", 200), ("b", 200)]
    assert (remote.out, remote.err) == (local.out, local.err.replace(str(folder), url))
    assert "skipped 1 file by name: s3://lake/table/notes.txt" in remote.err
    assert sum("continuation-token" in query for _, _, query, _, _ in server.requests()) >= 3


@pytest.mark.parametrize(
    "pattern", ["**/*.csv", "date=2027-01-0[12]", "*/model=a/part.*", "date=*/model=?"]
)
def test_globs_match_as_on_disk(table, pattern):
    local, remote = (replay(f"{each}/{pattern}", metrics="roc_auc") for each in table)
    assert remote == local


@pytest.mark.parametrize("form", ["parquet", "ipc", "csv"])
def test_a_large_object_is_read_in_parts(server, form):
    frame = events(200_000)
    content = saved(frame, form) if form != "csv" else gzip.compress(saved(frame, form), 1)
    assert len(content) > 2**20
    url = server.put(f"large.{form}", content)
    assert replay(url, metrics="roc_auc") == replay(frame, metrics="roc_auc")


def test_every_command_and_flag_takes_a_url(evalmon, server, tmp_path):
    frame = events(400)
    log = server.put("flags/new.parquet", saved(frame.drop("label"), "parquet"))
    old = server.put("flags/old.csv", saved(frame.select("id", score=1 - pl.col("score")), "csv"))
    labels = server.put("flags/labels.csv", saved(frame.drop("score"), "csv"))
    reference = server.put("flags/reference.csv", saved(events(300, 1), "csv"))
    flags = "--labels", labels, "--reference", reference, "--alerts", tmp_path / "alerts"
    outcome = evalmon("replay", log, *flags, *QUICK)
    assert outcome.results[0]["metrics"] == replay(frame, metrics="roc_auc,accuracy")[0]["metrics"]
    assert "GET /lake/flags/reference.csv" in [" ".join(each[:2]) for each in server.requests()]
    assert "400 labels alone" in evalmon("check", labels, "--reference", reference).out
    compared = json.loads(evalmon("compare", log, old, "--labels", labels, "--format=json").out)
    assert compared["better"] == compare(Path(log), old, labels=labels)["better"] == "new"
    assert replay(Path(log), labels=labels, reference=reference, estimate=True)[0]["events"] == 400


def test_a_delta_table_is_read_by_its_log(evalmon, server, tmp_path):
    write_deltalake(tmp_path, events(30))
    write_deltalake(tmp_path, events(20), mode="overwrite")
    url = server.upload(tmp_path, "tables/delta")
    for given in (url, "s3://lake/tables", f"{url}/*.parquet"):
        assert evalmon("replay", given, *QUICK).results[0]["events"] == 20
    with server.checking_logins():
        assert "access was refused" in refusal(evalmon, url)
    server.put("torn/_delta_log/00000000000000000000.json", b"{")
    assert "could not be read" in refusal(evalmon, "s3://lake/torn")


def test_a_login_that_is_refused_every_key_which_is_no_object(evalmon, server, tmp_path):
    write_deltalake(tmp_path, events(30))
    write_deltalake(tmp_path, events(20), mode="overwrite")
    server.put("narrow/plain/a.csv", saved(events(10), "csv"))
    for given, count in (("plain", 10), ("pl*/*.csv", 10)):
        assert replay(f"s3://lake/narrow/{given}", metrics="accuracy")[0]["events"] == count
    # The table is not taken for a plain folder. Its library does not get past such answers.
    assert "narrow/delta: access was refused" in refusal(
        evalmon, server.upload(tmp_path, "narrow/delta")
    )


def test_since_fetches_only_the_row_groups_in_range(server):
    frame = events(200_000).with_columns(time=1_800_000_000 + pl.col("id"))
    frame.write_parquet(out := io.BytesIO(), row_group_size=10_000)
    url = server.put("timed.parquet", out.getvalue())
    server.requests()
    [result] = replay(url, since="2027-01-17T13:00Z", metrics="accuracy")
    assert result["events"] == 200_000 - 53 * 3600
    assert sum(size for *_, size in server.requests()) < len(out.getvalue()) / 5


@pytest.mark.parametrize(
    "url", ["s3://lake/none.csv", "s3://lake/none/*.csv", "s3://no-bucket/log.csv"]
)
def test_a_missing_object(evalmon, url):
    assert refusal(evalmon, url) == f"evalmon: {url}: no such file or folder\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("vanishes.csv", "no such file or folder"),
        ("forbidden.csv", "access was refused"),
        ("breaks.csv.gz", "could not be read"),
        ("breaks.parquet", "could not be read"),
        ("breaks.arrow", "could not be read"),
        ("replaced.csv", "it was replaced while it was being read"),
    ],
)
def test_one_bad_object_among_good_ones_gives_no_result(evalmon, server, name, cause):
    form = {"parquet": "parquet", "arrow": "ipc"}.get(name.split(".")[1], "csv")
    content = saved(events(150_000 if form == "parquet" else 50_000), form)
    folder = f"bad-{len(name)}{form}-{name[::-1]}"
    server.put(f"{folder}/a.csv", saved(events(10), "csv"))
    url = server.put(f"{folder}/{name}", gzip.compress(content, 0) if "gz" in name else content)
    assert refusal(evalmon, f"s3://lake/{folder}").startswith(f"evalmon: {url}: {cause}")


def test_a_listing_that_breaks_on_its_second_page(evalmon, server):
    for place in range(5):
        server.put(f"listing-breaks/{place}.csv", saved(events(10), "csv"))
    assert "listing-breaks: could not be read" in refusal(evalmon, "s3://lake/listing-breaks")


def test_a_server_that_is_down(evalmon, monkeypatch):
    storage.environment(monkeypatch, f"http://127.0.0.1:{free_port()}")
    assert "s3://lake/table: could not be read" in refusal(evalmon, "s3://lake/table")


def test_a_refused_login(evalmon, server, table):
    with server.checking_logins():
        said = refusal(evalmon, table[1])
    assert "access was refused" in said and "AWS_PROFILE" in said


def test_azure_is_asked_with_its_token_and_the_refusal_hides_it(evalmon):
    said = refusal(evalmon, "az://container/log.csv")
    assert "access was refused" in said and "AZURE_STORAGE_KEY" in said


def test_azure_needs_an_account(evalmon, monkeypatch):
    given = os.environ["AZURE_STORAGE_CONNECTION_STRING"].removeprefix("AccountName=account;")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", given)
    assert "AZURE_STORAGE_ACCOUNT" in refusal(evalmon, "az://container/log.csv")


def test_google_cloud_storage(evalmon, monkeypatch):
    port = free_port()
    storage.environment(monkeypatch, endpoint := f"http://127.0.0.1:{port}")
    flags = f"start --host 127.0.0.1 --port {port} --quiet --in-memory --default-bucket lake"
    emulator = subprocess.Popen([sys.executable, "-m", "gcp_storage_emulator", *flags.split()])
    try:
        eventually(lambda: fetch(f"{endpoint}/storage/v1/b/lake").status == 200, 20)
        for model, form in (("a", "csv"), ("b", "parquet")):
            name = f"logs/model%3D{model}/part.{form}"
            upload = f"{endpoint}/upload/storage/v1/b/lake/o?uploadType=media&name={name}"
            headers = {"Content-Type": "application/octet-stream"}
            assert fetch(upload, saved(events(50), form), headers).status == 200
        found = evalmon("replay", "gs://lake/logs", *QUICK).results
        assert [(each["model"], each["events"]) for each in found] == [("a", 50), ("b", 50)]
        assert "no such file" in refusal(evalmon, "gs://lake/none.csv")
    finally:
        emulator.kill()
        emulator.wait()


@pytest.mark.parametrize(
    "url",
    [
        f"s3://{KEY}:{SECRET}@lake/log.csv",
        f"az://container/log.csv?sv=2024&sig={SECRET}",
        f"https://127.0.0.1/log.csv?X-Amz-Signature={SECRET}",
    ],
)
def test_credentials_in_a_url_are_refused_unseen(evalmon, log_file, tmp_path, url):
    log = log_file(events(200).to_dicts())
    for arguments in (
        ["replay", url],
        ["replay", log, "--labels", url],
        ["replay", log, "--reference", url, "--alerts", tmp_path / "alerts"],
        ["check", url],
        ["compare", log, url],
        ["compare", url],
    ):
        outcome = evalmon(*arguments)
        assert outcome.status == 2 and SECRET not in outcome.err and "://" in outcome.err
    with pytest.raises(InputError) as refused:
        replay(url)
    assert SECRET not in str(refused.value)


def test_workers_read_their_own_objects(evalmon, server, table, variables, tmp_path):
    from distributed import LocalCluster

    own = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    theirs = variables | {"AWS_ACCESS_KEY_ID": "AKIAWORKER"}
    with LocalCluster(**own, env=theirs, silence_logs=50) as cluster:
        write_deltalake(tmp_path, events(20).with_columns(time=1_900_000_000))
        line = (
            "replay",
            table[1],
            server.upload(tmp_path, "shared"),
            *QUICK,
            "--since",
            "2027-01-02",
        )
        alone = evalmon(*line)
        server.requests()
        shared = evalmon(*line, "--cluster", cluster.scheduler_address)
    assert [each["events"] for each in shared.results] == [150, 150, 20]
    assert shared.err == alone.err
    readers = {login for _, path, _, login, _ in server.requests() if "/part" in path}
    assert readers == {"AKIAWORKER"}
