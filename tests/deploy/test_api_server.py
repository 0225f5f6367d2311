"""The manifests against a real Kubernetes API server, under Pod Security's `restricted`."""

import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.deploy.test_kubernetes import CUSTOM, FOLDERS, Workload, built
from tests.support.needs import crds, program
from tests.support.processes import eventually, free_port


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, (port, etcd, peers) = tmp_path_factory.mktemp("cluster"), (free_port() for _ in "123")
    (folder / "tokens.csv").write_text("secret,admin,admin,system:masters\n")
    subprocess.run([program("openssl"), "genrsa", "-out", "key", "2048"], cwd=folder, check=True)
    servers = [
        f"etcd --listen-client-urls http://127.0.0.1:{etcd} --unsafe-no-fsync "
        f"--advertise-client-urls http://127.0.0.1:{etcd} "
        f"--listen-peer-urls http://127.0.0.1:{peers}",
        f"kube-apiserver --etcd-servers=http://127.0.0.1:{etcd} --secure-port={port} "
        "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
        "--cert-dir=certs --token-auth-file=tokens.csv --service-cluster-ip-range=10.0.0.0/24 "
        "--service-account-issuer=https://127.0.0.1 --service-account-key-file=key "
        "--service-account-signing-key-file=key",
    ]
    client = [program("kubectl"), f"--server=https://127.0.0.1:{port}", "--token=secret"]
    client += ["--insecure-skip-tls-verify", "--kubeconfig=/dev/null", "--cache-dir=cache", "-n=r"]

    def run(*arguments, objects=()):
        line, given = [*client, *map(str, arguments)], yaml.safe_dump_all(objects)
        return subprocess.run(line, cwd=folder, input=given, capture_output=True, text=True)

    with ExitStack() as running, (folder / "log").open("w") as log:
        for name, *flags in map(str.split, servers):
            server = subprocess.Popen([program(name), *flags], cwd=folder, stdout=log, stderr=log)
            running.enter_context(server)
            running.callback(server.kill)
        eventually(lambda: run("get", "--raw", "/readyz").returncode == 0, 120)
        labels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        for step in ("create namespace r", f"label namespace r {' '.join(labels)}"):
            run(*step.split()).check_returncode()
        run("create", "serviceaccount", "default").check_returncode()
        yield run


def complaints(kubectl, objects):
    """A workload whose pods would be refused gives only a warning."""
    strictly = "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    done = kubectl("apply", *strictly, "-f", "-", objects=objects)
    return done.stderr if done.returncode else ""


def test_every_manifest_is_admitted(kubectl):
    objects = [each for folder in FOLDERS for each in built(folder)]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "churn"}}
    plain = [each for each in objects if each["kind"] not in CUSTOM]
    assert complaints(kubectl, [*plain, pod | {"spec": Workload("churn").pod}]) == ""
    lax = pod | {"spec": {"containers": [{"name": "model", "image": "model"}]}}
    assert "PodSecurity" in complaints(kubectl, [lax])


def test_the_custom_resources_fit_their_real_definitions(kubectl):
    objects, definitions = [each for folder in FOLDERS for each in built(folder)], crds()
    kubectl("apply", "--server-side", "-f", definitions).check_returncode()
    custom = [each for each in objects if each["kind"] in CUSTOM]
    eventually(lambda: "no matches for kind" not in complaints(kubectl, custom))
    assert complaints(kubectl, custom) == ""
    for each in custom:
        assert "misspelt" in complaints(kubectl, [each | {"spec": each["spec"] | {"misspelt": 1}}])
