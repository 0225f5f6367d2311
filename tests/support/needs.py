"""What tests need from outside the project. In CI a missing thing fails; elsewhere it skips."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def uv():
    return shutil.which("uv", path=Path(sys.executable).parent) or program("uv")


def model_server(name):
    """The Python of its own environment, which tests share and so must not change."""
    python = ROOT / "build/servers" / name / "bin/python"
    return python if python.exists() else missing(f"{name} is not installed: run `make servers`")


def reference_data():
    return _others_files("data", "EVALMON_TEST_DATA")


def crds():
    """KServe's and the Prometheus operator's. Their makers put them in no package."""
    return _others_files("crds", "EVALMON_TEST_CRDS")


def _others_files(name, variable):
    folder = Path(os.environ.get(variable, ROOT.parent / "shared" / name))
    # They are not ours to ship, so a bare clone lacks them, in CI too.
    return folder if folder.is_dir() else pytest.skip(f"no folder of {name}: set {variable}")
