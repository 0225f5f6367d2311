"""What can be tested of macOS and Windows on Linux, and the shells' completion."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.needs import ROOT, program

# Libraries choose their own ways by the real platform, so they load first. Text files must name
# their encoding, since Windows' default is not UTF-8.
AS_ON_WINDOWS = """
import asyncio, os, select, signal, socket, subprocess, sys, time, warnings
import matplotlib.figure, pyarrow.parquet
for name in "fcntl uvloop resource pwd grp termios".split():
    sys.modules[name] = None
lacking = {
    os: "fork register_at_fork pread pwrite sysconf sched_getaffinity nice getuid killpg "
    "fdatasync posix_fadvise fchmod O_NONBLOCK O_DIRECTORY O_CLOEXEC O_NOFOLLOW",
    signal: "SIGKILL SIGHUP SIGPIPE SIGUSR1 SIGALRM",
    socket: "AF_UNIX SO_REUSEPORT",
    select: "poll epoll",
    time: "tzset",
}
for module, names in lacking.items():
    for name in names.split():
        vars(module).pop(name, None)
warnings.filterwarnings("error", category=EncodingWarning, module="monitor")
"""
USES = """
import monitor
from monitor.cli import main

for name in set(monitor.__all__) - {"RiverMetric"}:  # river takes seconds to load
    getattr(monitor, name)
live = monitor.Monitor(windows=[10])
live.update(id=1, score=0.9)
live.update(id=1, label=1)
assert live.results()[0]["events"] == 1
assert monitor.replay("scores", labels="labels.csv", memory_limit="1MiB")[0]["events"] == 60_000
assert main("replay example.csv --report out --alerts a.jsonl --mistakes m.csv".split()) == 0
assert main("compare example.csv example.csv --format json".split()) == 0
assert main("check scores".split()) == 0
assert main("completion powershell".split()) == 0
sys.platform = "win32"
assert main(["serve"]) == 2
"""


def test_replay_compare_and_python_need_nothing_of_posix(tmp_path):
    """The log is large enough to be read by forked workers, and for its join to spill."""
    (tmp_path / "scores").mkdir()
    rows = (json.dumps({"id": n, "score": n % 7 / 7, "pad": "x" * 50}) for n in range(60_000))
    (tmp_path / "scores/log.jsonl").write_text("\n".join(rows))
    labels = "".join(f"{n},{n % 7 // 4}\n" for n in range(60_000))
    (tmp_path / "labels.csv").write_text(f"id,label\n{labels}")
    (tmp_path / "example.csv").symlink_to(ROOT / "docs/examples/predictions.csv")
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{AS_ON_WINDOWS}{USES}"
    command = [sys.executable, "-X", "warn_default_encoding", "-c", code]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "serve needs Linux or macOS" in run.stderr and (tmp_path / "out/index.html").exists()


def test_every_dependency_has_a_wheel(monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")

    def resolved(platform):
        uv = Path(sys.executable).with_name("uv")
        flags = f"--python-platform {platform} --python-version 3.12 --only-binary :all:"
        command = [uv, "pip", "compile", ROOT / "pyproject.toml", "--extra=delta", *flags.split()]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0 and "deltalake==" in run.stdout, run.stderr
        return run.stdout

    with ThreadPoolExecutor() as threads:  # both only wait for the index
        windows, macos = threads.map(resolved, ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
    assert "uvloop" in macos and "uvloop" not in windows


def test_bash_completes_commands_flags_values_and_files(evalmon, tmp_path):
    (tmp_path / "script").write_text(evalmon("completion", "bash").out)
    (tmp_path / "monday.csv").touch()

    def completed(line):
        words = f"COMP_WORDS=(evalmon {line}); COMP_CWORD={len(line.split())}"
        code = f'source ./script; {words}; _shtab_evalmon; echo "${{COMPREPLY[@]}}"'
        run = subprocess.run([program("bash"), "-c", code], cwd=tmp_path, capture_output=True)
        return run.stdout.decode().split()

    assert completed("rep") == ["replay"]
    assert completed("replay --sin") == completed("compare --sin") == ["--since"]
    assert completed("replay --format op") == ["openmetrics"]
    assert completed("replay mon") == completed("replay x --labels mon") == ["monday.csv"]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script_too(evalmon, shell):
    outcome = evalmon("completion", shell)
    assert outcome.status == 0 and "partition-margin" in outcome.out


def test_help_and_a_small_replay_load_no_library_for_tables(log_file):
    log = str(log_file([{"label": 1, "score": 0.9}]).parent)
    code = f"""
import sys
from monitor.cli import main
assert (main([]), main(["replay", {log!r}])) == (2, 0)
assert not {{"shtab", "pyarrow", "deltalake"}} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
