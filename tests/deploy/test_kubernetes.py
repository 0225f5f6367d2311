import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml

from monitor.server.routes import VERSION
from monitor.units import parse_size
from tests.deploy.commands import DEPLOY, image_command, image_environment, settings_of
from tests.support.needs import program

FOLDERS = sorted(
    str(file.parent.relative_to(DEPLOY)) for file in DEPLOY.rglob("kustomization.yaml")
)
WORKLOADS = {
    "my-model": "sidecar",
    "evalmon-replica": "kafka",
    "evalmon-fleet": "kafka",
    "churn": "kserve",
}
# No schema of these comes with the validator.
CUSTOM = {"InferenceService", "PodMonitor", "PrometheusRule"}
KSERVES_OWN = {"minReplicas", "maxReplicas", "deploymentStrategy", "labels", "model", "logger"}


@cache
def built(folder):
    name, verb = os.environ.get("EVALMON_TEST_KUSTOMIZE", "kustomize build").split()
    return list(yaml.safe_load_all(subprocess.check_output([program(name), verb, DEPLOY / folder])))


def find(folder, kind, name=""):
    objects = built(f"kubernetes/{folder}")
    [found] = [o for o in objects if o["kind"] == kind and o["metadata"]["name"].startswith(name)]
    return found


class Workload:
    def __init__(self, name):
        self.name, self.folder = name, WORKLOADS[name]
        if self.folder == "kserve":
            self.spec = find(self.folder, "InferenceService")["spec"]["predictor"]
            self.labels = self.spec["labels"]
            self.pod = {key: value for key, value in self.spec.items() if key not in KSERVES_OWN}
            model = {"name": "kserve-container", "image": "runtime"}
            self.pod["containers"] = [
                model | {"securityContext": self.spec["model"]["securityContext"]}
            ]
        else:
            self.spec = find(self.folder, "StatefulSet", name)["spec"]
            self.labels = self.spec["template"]["metadata"]["labels"]
            self.pod = self.spec["template"]["spec"]
        containers = self.pod["containers"] + self.pod.get("initContainers", [])
        [self.container] = [each for each in containers if each["name"] == "evalmon"]
        self.mounts = {each["mountPath"]: each["name"] for each in self.container["volumeMounts"]}
        self.volumes = {each["name"]: each for each in self.pod["volumes"]}

    def settings(self, folder):
        """Of the second pod, with its ConfigMap in `folder`."""
        if name := self.mounts.get("/etc/evalmon"):
            files = find(self.folder, "ConfigMap", self.volumes[name]["configMap"]["name"])["data"]
            for file, text in files.items():
                (folder / file).write_text(text)
        line = [
            word.replace("/etc/evalmon", str(folder)).replace("$(POD_NAME)", f"{self.name}-1")
            for word in image_command(self.container.get("command"), self.container.get("args"))
            if word != "keep-running"
        ]
        given = {variable["name"]: "given" for variable in self.container.get("env", ())}
        return settings_of(line, image_environment() | given)

    def claim(self):
        name = self.mounts["/data"]
        if volume := self.volumes.get(name):
            claimed = volume["persistentVolumeClaim"]["claimName"]
            return find(self.folder, "PersistentVolumeClaim", claimed)
        [claim] = [c for c in self.spec["volumeClaimTemplates"] if c["metadata"]["name"] == name]
        return claim


def validate(objects, folder):
    (folder / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    line = [Path(sys.executable).parent / "kubernetes-validate", "--strict", "objects.yaml"]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


def test_the_manifests_fit_the_schemas_of_kubernetes(tmp_path):
    objects = [each for folder in FOLDERS for each in built(folder)]
    assert max(len(json.dumps(each)) for each in objects) < 2**18  # `kubectl apply` records each
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "churn"}}
    known = [each for each in objects if each["kind"] not in CUSTOM]
    known.append(pod | {"spec": Workload("churn").pod})
    done = validate(known, tmp_path)
    assert (done.returncode, done.stdout.count(" passed ")) == (0, len(known)), done.stdout

    misspelt = pod | {"spec": {"containers": [{"name": "a", "livenesProbe": {}}]}}
    assert validate([misspelt], tmp_path).returncode


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_pod_fits_the_settings_that_it_gives_evalmon(name, tmp_path):
    workload = Workload(name)
    container, settings = workload.container, workload.settings(tmp_path)
    assert container["image"].endswith(f"/evalmon:{VERSION}")

    monitor = find("monitoring", "PodMonitor")["spec"]
    assert monitor["selector"]["matchLabels"].items() <= workload.labels.items()
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    scraped = ports[monitor["podMetricsEndpoints"][0]["port"]]
    assert settings.metrics_listen == ("", scraped)
    probes = [probe["httpGet"] for key, probe in container.items() if key.endswith("Probe")]
    assert {probe["port"] for probe in probes} == {scraped}
    assert container["livenessProbe"]["httpGet"]["path"] == "/-/healthy"

    is_replica = name == "evalmon-replica"
    assert (settings.listen.host == "127.0.0.1") != is_replica
    assert settings.token or not is_replica
    assert all("value" not in variable for variable in container.get("env", ()))

    is_fleet = name == "evalmon-fleet"
    memory = settings.fleet.memory if is_fleet else settings.memory_limit
    assert parse_size(container["resources"]["limits"]["memory"] + "B") >= memory + 768 * 2**20
    disk = parse_size(workload.claim()["spec"]["resources"]["requests"]["storage"] + "B")
    assert disk > settings.limits.snapshots + settings.limits.state
    assert settings.data_dir.parent == Path("/data")
    assert "/tmp" in workload.mounts
    hardened = {"runAsNonRoot": True, "readOnlyRootFilesystem": True}
    assert hardened.items() <= container["securityContext"].items()


@pytest.mark.parametrize("name", ["my-model", "churn"])
def test_a_model_never_waits_for_its_monitor(name):
    container = Workload(name).container
    assert not {"readinessProbe", "startupProbe"} & set(container)
    assert container["command"][0] == "keep-running"
    assert container["restartPolicy"] == "Always", "so that it stops after the model"


def test_kserve_logs_to_where_evalmon_listens(tmp_path):
    churn = Workload("churn")
    assert churn.spec["logger"]["url"] == f"http://{churn.settings(tmp_path).listen}/v1/events"


def test_the_replicas_share_the_partitions_and_the_fleet_finds_them(tmp_path):
    replicas, fleet = Workload("evalmon-replica"), Workload("evalmon-fleet")
    settings, service = replicas.settings(tmp_path), find("kafka", "Service")
    assert settings.kafka.replica == (1, replicas.spec["replicas"])

    [member] = fleet.settings(tmp_path).fleet.members
    assert str(member) == f"dns+http://{service['metadata']['name']}:{settings.listen.port}"
    assert service["spec"]["clusterIP"] == "None"
    assert service["spec"]["selector"].items() <= replicas.labels.items()
    assert fleet.container["env"][0] in replicas.container["env"]

    policy = find("kafka", "NetworkPolicy")["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= replicas.labels.items()
    [rule] = [each for each in policy["ingress"] if {"port": member.port} in each["ports"]]
    assert rule["from"][0]["podSelector"]["matchLabels"].items() <= fleet.labels.items()
