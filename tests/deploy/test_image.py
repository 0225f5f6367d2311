"""The Dockerfile, built and run by buildah, which needs no engine.

No base image is pulled: a stand-in is made of Debian's packages, with the same Python.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.deploy.commands import DEPLOY, instructions
from tests.support.needs import ROOT, program
from tests.support.processes import eventually, fetch, free_port

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="needs root, and installs every dependency; set CI=true"
)

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
ISOLATION = "--isolation=chroot"
LIMITS = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]  # the defaults may be too high


class Buildah:
    """With a storage of its own."""

    def __init__(self, folder):
        driver = "overlay" if "overlay" in Path("/proc/filesystems").read_text() else "vfs"
        self.line = [program("buildah"), f"--storage-driver={driver}"]
        self.line += [f"--root={folder}/storage", f"--runroot={folder}/run"]

    def __call__(self, *arguments):
        return subprocess.check_output([*self.line, *arguments], text=True).strip()

    def add_base(self, name):
        root = Path(self("mount", container := self("from", "scratch")))
        packages = "python3-venv,python3-pip,python-is-python3"
        options = ["--quiet", "--variant=apt", f"--include={packages}", "--dpkgopt=force-unsafe-io"]
        subprocess.run([program("mmdebstrap"), *options, "bookworm", root], check=True)
        shutil.copy(CERTIFICATES, f"{root}{CERTIFICATES}")  # this machine may be behind a proxy
        self("config", f"--env=PIP_CERT={CERTIFICATES}", "--env=PIP_COMPILE=0", container)
        self("commit", "--quiet", "--rm", container, name)


@pytest.fixture
def buildah(tmp_path):
    """In memory: deleting the layers from a disk can take minutes."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", tmp_path], check=True)
    yield Buildah(tmp_path)
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_the_image_builds_and_serves(buildah):
    [base] = {line.split()[0] for line in instructions("FROM")}
    buildah.add_base(base)
    build = ["build", ISOLATION, *LIMITS, "--format=docker", "--pull-never", "--tag=evalmon"]
    buildah(*build, f"--file={DEPLOY}/Dockerfile", ROOT)
    image = json.loads(buildah("inspect", "--type=image", "evalmon"))["Docker"]["config"]

    # It shares this machine's network, so it gets free ports, on loopback.
    address, metrics = (f"127.0.0.1:{free_port()}" for _ in "12")
    inside = [*buildah.line, "run", ISOLATION]
    inside += [f"--env=EVALMON_LISTEN={address}", f"--env=EVALMON_METRICS_LISTEN={metrics}"]
    inside += [buildah("from", *LIMITS, "--pull-never", "evalmon"), "--"]
    check = [word.replace("9099", metrics.split(":")[1]) for word in image["Healthcheck"]["Test"]]

    def run(*command):
        return subprocess.run([*inside, *command], capture_output=True, text=True)

    assert "ConnectionRefusedError" in run(*check[1:]).stderr
    # buildah passes on no SIGTERM, so the command says which process it is.
    command = ["sh", "-c", 'echo $$ > pid && exec keep-running "$@"', "sh"]
    command += [*image["Entrypoint"], *image["Cmd"], "--snapshot-grace=2m"]
    container = subprocess.Popen([*inside, *command])
    try:
        eventually(lambda: fetch(f"http://{metrics}/-/ready").status == 200)
        assert run(*check[1:]).returncode == 0
        events = b'[{"label": 1, "score": 0.9}, {"label": 0, "score": 0.2}]'
        assert fetch(f"http://{address}/v1/events", events).status == 200
        assert b"evalmon_roc_auc{" in fetch(f"http://{metrics}/metrics").body
        assert b"<html" in fetch(f"http://{address}/").body
    finally:
        run("sh", "-c", "kill $(cat pid)")
    assert container.wait(180) == 0
    owners = run("find", "/data/evalmon/snapshots", "-name", "roc.png", "-printf", "%U ").stdout
    assert set(owners.split()) == {"10001"}

    fonts = "import confluent_kafka, matplotlib.font_manager as m; print(m.get_font_names())"
    assert "WenQuanYi" in run("python", "-c", fonts).stdout
