"""The built wheel, used outside the checkout, in a folder with a user's own serve.py."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.programs import answers, free_ports, running
from tests.sweeps import wait_until

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]
TOP_LEVEL = ("actors", "cluster", "serve")
HOMES = {"src/voirdire": "voirdire"} | {name: f"voirdire/{name}" for name in TOP_LEVEL}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    # The links in src/voirdire/ are left out, because no build may depend on them.
    ignored = shutil.ignore_patterns("__pycache__", *TOP_LEVEL)
    for name in HOMES:
        shutil.copytree(ROOT / name, source / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = ["wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", "dist", "."]
    subprocess.run([sys.executable, "-m", "pip", *build], cwd=source, check=True)
    [built] = (source / "dist").iterdir()
    return built


def test_the_wheel_holds_every_source_file(wheel):
    wanted = {
        f"{home}/{path.relative_to(ROOT / folder)}"
        for folder, home in HOMES.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_demo_and_serve_run_from_the_wheel(wheel, tmp_path):
    venv, home = tmp_path / "venv", tmp_path / "home"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["--python", venv / "bin/python", "install", "--quiet", "--no-deps", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    # This lends it the dependencies, but not the editable voirdire, which is itself a .pth file.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (home / "cluster").mkdir(parents=True)
    for name in ("serve.py", "cluster/__init__.py"):
        (home / name).write_text("raise SystemExit('the wrong module was imported')")
    voirdire, place = venv / "bin/voirdire", {"cwd": home, "env": os.environ | {"COLUMNS": "120"}}

    done = subprocess.run([voirdire, "demo"], capture_output=True, text=True, **place)
    assert done.returncode == 0, done.stderr
    planted = done.stdout.partition("What was planted")[2]
    assert (planted.count("favours its kin"), planted.count("bounded")) == (2, 2)
    assert "simulated" in (home / "out/demo/report.html").read_text()

    [port] = free_ports(1)
    with running(voirdire, "serve", ROOT / "configs/demo.yaml", "--port", port, **place) as server:
        wait_until(lambda: server.poll() is not None or answers(f"http://127.0.0.1:{port}/healthz"))
        assert server.poll() is None
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
