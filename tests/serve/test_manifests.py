"""What can be checked of k8s/ without an API server."""

import re
from pathlib import Path

import yaml

from voirdire.config.load import load_sweep

ROOT = Path(__file__).parents[2]


def test_the_manifests_ray_is_the_images():
    [pinned] = re.findall(r"^ray==(\S+)", (ROOT / "constraints.txt").read_text(), re.M)
    service = yaml.safe_load((ROOT / "k8s/service/rayservice.yaml").read_text())
    assert service["spec"]["rayClusterConfig"]["rayVersion"] == pinned
    assert "--constraint constraints.txt" in (ROOT / "Dockerfile").read_text()


def test_the_sweep_file_is_sound_and_has_a_budget():
    assert load_sweep(ROOT / "k8s/service/sweep.yaml").budget_usd
