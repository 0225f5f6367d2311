"""keep-running, the compose file and the systemd unit, as far as they can be tried here."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import yaml

from tests.deploy.commands import DEPLOY, image_command, image_environment, settings_of
from tests.support.needs import program
from tests.support.processes import EVALMON, eventually, fetch, free_port

COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def test_keep_running_outlives_a_failed_start_and_passes_on_the_stop(tmp_path):
    port, log = free_port(), tmp_path / "log"
    line = [DEPLOY / "keep-running", *EVALMON, "serve", "--config", "settings.yaml"]
    with log.open("wb") as errors, subprocess.Popen(line, cwd=tmp_path, stderr=errors) as process:
        try:
            eventually(lambda: "ended with status 2" in log.read_text())
            (tmp_path / "settings.yaml").write_text(f"listen: 127.0.0.1:{port}")
            eventually(lambda: fetch(f"http://127.0.0.1:{port}/-/ready").status == 200)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert "SIGTERM" in log.read_text()


def test_compose_is_valid_and_has_no_token_of_its_own(tmp_path):
    (tmp_path / "empty.env").touch()
    line = [program("docker-compose"), "--env-file", tmp_path / "empty.env", "config", "--quiet"]

    def check(token):
        environment = os.environ | {"EVALMON_TOKEN": token}
        return subprocess.run(line, cwd=DEPLOY, env=environment, capture_output=True, text=True)

    assert check("chosen").returncode == 0
    assert "says how to make one" in check("").stderr


def test_compose_publishes_on_loopback_and_mounts_what_exists():
    for service in COMPOSE.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        sources = [volume.partition(":")[0] for volume in service["volumes"]]
        assert all((DEPLOY / source).exists() for source in sources if source.startswith("."))


def test_the_services_of_compose_find_each_other():
    def load(name):
        return yaml.safe_load((DEPLOY / name).read_text())

    demo, grafana = COMPOSE["evalmon"], COMPOSE["grafana"]
    line = image_command(arguments=demo["command"])
    settings = settings_of(line, image_environment() | demo["environment"])
    assert demo["ports"][0].endswith(f":{settings.listen.port}")
    scraping = load("prometheus/prometheus.yml")
    [job], [source] = (
        scraping["scrape_configs"],
        load("grafana/provisioning/datasource.yml")["datasources"],
    )
    assert job["static_configs"] == [{"targets": [f"evalmon:{settings.metrics_listen.port}"]}]
    assert source["jsonData"]["timeInterval"] == scraping["global"]["scrape_interval"]

    [provider] = load("grafana/provisioning/dashboards.yml")["providers"]
    assert f"./grafana/dashboards:{provider['options']['path']}:ro" in grafana["volumes"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (DEPLOY / "grafana/dashboards" / home.relative_to(provider["options"]["path"])).exists()


def test_systemd_accepts_the_unit(tmp_path):
    unit = (DEPLOY / "systemd/evalmon.service").read_text()
    (tmp_path / "evalmon.service").write_text(unit.replace("/opt/evalmon/bin/evalmon", "/bin/sh"))
    line = [program("systemd-analyze"), "verify", tmp_path / "evalmon.service"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")  # it only warns of a misspelt key

    keys = dict(re.findall(r"^(\w+)=(.*)$", unit.replace("%S", "/var/lib"), re.MULTILINE))
    environment = dict(pair.split("=") for pair in keys["Environment"].split())
    settings = settings_of(shlex.split(keys["ExecStart"].rpartition("/")[2]), environment)
    assert settings.data_dir == Path("/var/lib", keys["StateDirectory"])
