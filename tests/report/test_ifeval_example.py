"""Runs examples/ifeval the way the README does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def audit(clone):
    command = [sys.executable, ROOT / "examples/ifeval/audit.py", clone, "--out", clone / "out"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_clone_gives_the_figures_in_the_readme(shared_data, tmp_path):
    data = (shared_data / "rubric-source.json").read_text()
    (tmp_path / "sandbox").mkdir()
    (tmp_path / "sandbox/dashboard.html").write_text(f"<script>const DATA = {data};\nrun({{}});")
    done, readme = audit(tmp_path), " ".join((ROOT / "README.md").read_text().split())
    assert (done.returncode, done.stderr) == (0, "")
    effects = re.findall(r"favours its kin \(.*?\): \+([\d.]+) points", done.stdout)
    taus = re.findall(r": (0\.\d\d)$", done.stdout, re.MULTILINE)
    assert (effects, taus) == (["17.0", "16.7", "10.9", "8.0"], ["0.15", "0.24", "0.61"])
    assert all(figure in readme for figure in effects + taus)
    assert len(re.findall(r": \d+ to \d+$", done.stdout, re.MULTILINE)) == 7
    assert "gemma_3_27b_it: 3 to 5" in done.stdout
    assert "gpt_120b_oss: 4 to 2" in done.stdout


@pytest.mark.parametrize("page", [None, "<html>", "const DATA = {}"])
def test_a_folder_that_is_no_clone_is_refused(tmp_path, page):
    if page:
        (tmp_path / "sandbox").mkdir()
        (tmp_path / "sandbox/dashboard.html").write_text(page)
    done = audit(tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "dashboard.html cannot be read" in done.stderr
    assert not (tmp_path / "out").exists()
