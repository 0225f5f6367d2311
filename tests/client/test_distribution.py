"""`evalmon-client`, as a model's environment gets it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support.needs import ROOT, missing, model_server, uv
from tests.support.processes import eventually, fetch, free_port

APART = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
MODEL = """
from evalmon_client import Client
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Model(MLModel):
    async def load(self):
        self.client = Client(model=self.name)
        return True

    async def predict(self, request):
        scores = NumpyCodec.decode_input(request.inputs[0])
        self.client.log_many(id=[f"{request.id}#{row}" for row in range(len(scores))], score=scores)
        output = NumpyCodec.encode_output("score", scores)
        return InferenceResponse(model_name=self.name, outputs=[output])
"""
ON_ITS_OWN = """
import pickle, sys
from evalmon_client import Client
assert sys.version_info[:2] == (3, 9)
with pickle.loads(pickle.dumps(Client(sys.argv[1], model="old"))) as client:
    client.log_prediction("a", 0.75)
    client.log_label("a", 1)
    client.log_many(label=[0, 1], score=[0.25, float("nan")], prediction=[0, 0])
assert client.counts == (4, 0, 0, 0), client.counts
try:
    Client("ftp://localhost")
except ValueError as error:
    print(error)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def install(python, *arguments):
    return run(uv(), "pip", "install", "--python", python, *arguments)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, which must therefore be whole."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT / "client")
    return next(folder.glob("*.whl"))


@pytest.fixture
def python_39():
    found = [
        *ROOT.glob("build/python3.9/bin/python"),
        *Path.home().glob(".pyenv/*/3.9*/bin/python"),
    ]
    return next(iter(found), None) or shutil.which("python3.9") or missing("no Python 3.9")


def test_it_is_evalmons_own_source_and_version_with_no_dependency(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name: archive.read(name) for name in archive.namelist()}
    source = {f"evalmon_client/{f.name}": f.read_bytes() for f in ROOT.glob("monitor/client/*.py")}
    assert {name: text for name, text in packed.items() if name.endswith(".py")} == source
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert b"Requires-Dist" not in packed[f"evalmon_client-{version}.dist-info/METADATA"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_logs_from_a_bare_python_39(source, wheel, python_39, sidecar, tmp_path):
    run(uv(), "venv", "--python", python_39, tmp_path / "env")
    python, running = tmp_path / "env/bin/python", sidecar()
    install(python, wheel if source == "wheel" else f"git+file://{ROOT}#subdirectory=client")
    assert "URL" in run(python, "-c", ON_ITS_OWN, running.url, cwd=tmp_path, env=APART)
    assert running.results()[0]["confusion"] == [[1, 0], [1, 1]]


@pytest.mark.parametrize("server", ["mlserver", "kserve", "bentoml"])
def test_it_installs_beside_a_model_server_and_changes_nothing_there(server, wheel):
    planned = install(model_server(server), "--dry-run", "--offline", server, wheel)
    changes = re.findall(r"^ [-+] [\w-]+", planned, re.MULTILINE)
    assert changes == [" + evalmon-client"]


def test_it_logs_from_inside_mlserver(wheel, sidecar, tmp_path):
    python, port, folder = model_server("mlserver"), free_port(), tmp_path / "model"
    install(python, "--target", folder, wheel)
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port()}
    settings |= {"metrics_endpoint": None, "parallel_workers": 0, "tracing_server": None}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text('{"name": "fraud", "implementation": "m.Model"}')
    (folder / "m.py").write_text(MODEL)
    running, url = sidecar(), f"http://127.0.0.1:{port}/v2/models/fraud"
    environment = APART | {"PYTHONPATH": str(folder), "EVALMON_URL": running.url}
    command = [python.with_name("mlserver"), "start", folder]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            eventually(lambda: fetch(f"{url}/ready").status == 200)
            scores = {"name": "x", "shape": [3, 1], "datatype": "FP32", "data": [0.1, 0.9, 0.7]}
            body = json.dumps({"id": "r", "inputs": [scores]}).encode()
            assert fetch(f"{url}/infer", body, {"Content-Type": "application/json"}).status == 200
            running.post([{"id": f"r#{row}", "label": row % 2} for row in range(3)])
            result, *_ = eventually(running.results)
        finally:
            server.kill()
    assert (result["model"], result["confusion"]) == ("fraud", [[1, 1], [0, 1]])
