"""The docs' examples run, and their tables and links are current."""

import doctest
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

from docs.generate import pages
from monitor import cli
from monitor.settings import load_settings
from tests.support.needs import ROOT, program
from tests.support.processes import eventually, free_port

MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "client/README.md"])
PAGES = pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture(autouse=True)
def as_in_a_clone(tmp_path, monkeypatch):
    for folder in ("docs", "config"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)


def test_generated_tables_are_current():
    for page, text in pages().items():
        assert page.read_text() == text, "run python -m docs.generate"


@PAGES
def test_commands_have_real_flags_and_valid_values(page, evalmon, monkeypatch):
    for name in cli.COMMANDS:
        monkeypatch.setattr(
            import_module(f"monitor.cli.{name.replace('-', '_')}"), "run", lambda *_: 0
        )
    monkeypatch.setattr("monitor.settings.loading._read_yaml", lambda _: {})
    text = "".join(blocks(page, "sh", "console", "")).replace("\\\n", " ")
    for command in re.findall(r"(?:^|[$|] |\w=\S+ )evalmon ([^|>&\n]+)", text, re.MULTILINE):
        outcome = evalmon(*shlex.split(command, comments=True))
        assert outcome.status == 0, (command, outcome.err)


@PAGES
def test_commands_on_the_example_log_print_what_is_shown(page, evalmon):
    for block in blocks(page, "console", "sh"):
        command, _, shown = block.removeprefix("$ ").partition("\n")
        if command.startswith("evalmon") and "docs/examples/" in command:
            outcome = evalmon(*shlex.split(command)[1:])
            assert outcome.status == 0, outcome.err
            assert not block.startswith("$") or shown in outcome.out


@PAGES
def test_python_examples(page):
    session = doctest.DocTestParser().get_doctest(
        "".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    assert doctest.DocTestRunner().run(session).failed == 0
    for block in blocks(page, "python"):
        compile(block, page.name, "exec")


@PAGES
def test_settings_examples_load(page, tmp_path):
    for block in blocks(page, "yaml"):
        if not re.search(r"^ *(apiVersion|scrape_configs|spec|services):", block, re.MULTILINE):
            (tmp_path / "example.yaml").write_text(block)
            load_settings(config=tmp_path / "example.yaml")


@PAGES
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), (target, anchor)


def test_pages_that_other_files_name_exist():
    for folder in ("monitor", "deploy", "config", "client", "benchmarks"):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".py", ".yml", ".yaml", ".json", ".html", ".md"):
                for page, anchor in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", file.read_text()):
                    assert (ROOT / page).exists(), (file, page)
                    assert not anchor or anchor in anchors(ROOT / page), (file, anchor)


@PAGES
def test_source_files_that_a_page_names_exist(page):
    for name in re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text()):
        assert (ROOT / name).exists() or (ROOT / "monitor" / name).exists(), name


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


def test_the_guides_lead_to_a_true_alert_and_end_it(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "EVALMON_LISTEN": address,
        "no_proxy": "*",
    }
    shells = []

    def run(block):
        """Its output, if that has what the page shows. What it leaves running is in its group."""
        command, shown = block[2:].split("\n", 1) if block.startswith("$") else (block, "")
        line = ["bash", "-ec", command.replace("localhost:8099", address)]
        with (out := tmp_path / f"out-{len(shells)}").open("w") as file:
            started = {"env": environment, "start_new_session": True}
            shells.append(subprocess.Popen(line, stdout=file, stderr=file, **started))
        assert shells[-1].wait(120) == 0 or shown, out.read_text()
        return shown in out.read_text() and out.read_text()

    *steps, ask = blocks(ROOT / "docs/watch-a-model.md", "sh", "console")
    history, mistakes, reset = blocks(ROOT / "docs/answer-an-alert.md", "sh", "console")
    program("curl")
    try:
        for step in steps:
            run(step)
        alert = json.loads((tmp_path / "alerts.jsonl").read_text().splitlines()[-1])
        assert (alert["state"], alert["cause"]) == ("firing", {"country": "BR"})
        eventually(lambda: run(ask))
        brazil = [float(auc) for auc in re.findall(r"country=BR(?: +\S+){4} +(\S+)", run(history))]
        assert brazil[0] > 0.85 and brazil[-2] < 0.65
        assert run(mistakes).count("pay-") == 10
        assert run(reset)
        eventually(lambda: not run(ask))
    finally:
        for shell in shells:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
