"""The manifests against a real API server. No pod is run."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.programs import TOOLS, free_ports, running
from tests.sweeps import wait_until

pytestmark = pytest.mark.real

ROOT, BIN = Path(__file__).parents[2], TOOLS / "kubernetes" / "bin"
DRY_RUN = ("apply", "--dry-run=server", "--validate=strict", "-f", "-")


@pytest.fixture(scope="module")
def manifests():
    built = (
        subprocess.check_output([BIN / "kubectl", "kustomize", ROOT / p])
        for p in ("k8s", "k8s/sweep", "k8s/watch")
    )
    return [each for text in built for each in yaml.safe_load_all(text)]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, (store, peer, port) = tmp_path_factory.mktemp("kubernetes"), free_ports(3)
    (folder / "tokens.csv").write_text("secret,admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True)
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": f"http://127.0.0.1:{store}",
        "advertise-client-urls": f"http://127.0.0.1:{store}",
        "listen-peer-urls": f"http://127.0.0.1:{peer}",
    }
    server = {
        "etcd-servers": f"http://127.0.0.1:{store}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "cert-dir": folder,
        "endpoint-reconciler-type": "none",
        "token-auth-file": folder / "tokens.csv",
        "service-account-issuer": "test",
        "service-account-key-file": folder / "key",
        "service-account-signing-key-file": folder / "key",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    client = {
        "server": f"https://127.0.0.1:{port}",
        "token": "secret",
        "certificate-authority": folder / "apiserver.crt",
    }

    def flags(settings):
        return [f"--{name}={value}" for name, value in settings.items()]

    def run(*arguments, given=()):
        return subprocess.run(
            [BIN / "kubectl", *flags(client), *arguments],
            input=yaml.safe_dump_all(given),
            env={"HOME": str(folder)},
            capture_output=True,
            text=True,
        )

    with running(BIN / "etcd", *flags(etcd)), running(BIN / "kube-apiserver", *flags(server)):
        wait_until(lambda: run("get", "--raw", "/readyz").returncode == 0)
        run("apply", "-f", ROOT / "k8s/namespace.yaml").check_returncode()
        yield run


def pod_templates(node):
    if isinstance(node, dict) and "containers" in node.get("spec", ()):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from pod_templates(child)


def test_the_built_in_kinds_and_every_pod_are_accepted_as_restricted(kubectl, manifests):
    # As PodTemplates, since KubeRay's definitions would let a dangling mount through.
    pods = [
        {"apiVersion": "v1", "kind": "PodTemplate", "template": template}
        | {"metadata": {"name": f"pod-{number}", "namespace": "voirdire"}}
        for number, template in enumerate(pod_templates(manifests))
    ]
    built_in = [each for each in manifests if not each["apiVersion"].startswith("ray.io")]
    done = kubectl(*DRY_RUN, given=built_in + pods)
    assert (done.returncode, done.stderr, len(pods)) == (0, "", 6)
    assert "cronjob.batch/voirdire-watch created" in done.stdout

    pods[0]["template"] = pods[0]["template"] | {
        "spec": {"containers": [{"name": "c", "image": "i"}]}
    }
    assert "restricted" in kubectl(*DRY_RUN, given=pods[:1]).stderr


def test_kuberay_accepts_the_service_and_the_job(kubectl, manifests, shared_data):
    kubectl("apply", "--server-side", "-f", shared_data / "kuberay-crds").check_returncode()
    ours = [each for each in manifests if each["apiVersion"].startswith("ray.io")]
    wait_until(lambda: kubectl("get", "rayservices,rayjobs").returncode == 0)
    done = kubectl(*DRY_RUN, given=ours)
    assert (done.returncode, done.stdout.count("server dry run")) == (0, 2), done.stderr

    misspelt = ours[0] | {"spec": ours[0]["spec"] | {"serveConfig": ""}}
    assert "unknown field" in kubectl(*DRY_RUN, given=[misspelt]).stderr


def test_all_that_is_referred_to_exists_but_the_secrets(manifests):
    text, named = yaml.safe_dump_all(manifests), {m["metadata"]["name"] for m in manifests}
    referred = set(re.findall(r"(?:claimName:|configMap:\s+name:) (\S+)", text))
    assert len(referred) == 7
    assert referred <= named
    assert "Secret" not in {each["kind"] for each in manifests}
