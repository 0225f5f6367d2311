"""evalmon as a user gets it: installed outside the checkout."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv

from tests.support.needs import ROOT, program, uv


def pip_install(folder, requirement):
    """Into a new environment, which borrows only the dependencies from this one."""
    venv.create(folder)
    site = next(folder.glob("lib/python*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
    subprocess.run([*pip, "--no-deps", "--ignore-installed", requirement], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(name, *arguments):
        line = [folder / "bin" / name, *map(str, arguments)]
        done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    assert run("python", "-c", "import monitor; print(monitor.__file__)").stdout.startswith(
        str(site)
    )
    return run


def assert_replays(run, log_file):
    log = log_file([{"label": 0, "score": 0.1}, {"label": 1, "score": 0.8}])
    assert json.loads(run("evalmon", "replay", log, "--format", "json").stdout)["events"] == 2


def test_it_installs_from_git_with_every_file_of_the_package(tmp_path, log_file):
    assert_replays(pip_install(tmp_path / "env", f"git+file://{ROOT}"), log_file)
    [site] = tmp_path.glob("env/lib/python*/site-packages")
    listing = [program("git"), "ls-tree", "-r", "--name-only", "HEAD", "monitor"]
    committed = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    assert committed and [name for name in committed if not (site / name).exists()] == []


def test_its_wheel_replays_and_runs_the_demo(tmp_path, log_file):
    subprocess.run([uv(), "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    assert_replays(run := pip_install(tmp_path / "env", next(tmp_path.glob("*.whl"))), log_file)

    data = tmp_path / "data"
    flags = ["--listen", "127.0.0.1:0", "--data-dir", data, "--snapshot-grace", "2m"]
    demo = run("evalmon", "demo", "--for", "6s", *flags)
    assert re.search(r"Open http://127\.0\.0\.1:\d+/", demo.stdout)
    healthy, broken = demo.stderr.split("inputs break")
    for model in ("digits", "phishing"):
        before, after = (
            re.findall(f"{model}: AUC .*?MCC ([-.0-9]+)", part) for part in (healthy, broken)
        )
        assert float(after[-1]) < float(before[-1])
        assert list(data.glob(f"snapshots/{model}/1000/*/roc.png"))
