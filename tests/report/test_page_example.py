"""Runs examples/peer_review the way its README does."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from voirdire import read_report
from voirdire.report.formatting import upper_bound

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "examples" / "peer_review" / "audit.py"


def audit(clone, out):
    command = [sys.executable, SCRIPT, clone, "--out", out]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def rows(file):
    with file.open(encoding="utf-8", newline="") as lines:
        found = csv.DictReader(lines) if file.suffix == ".csv" else map(json.loads, lines)
        return sorted(sorted(row.items()) for row in found)


@pytest.fixture
def clone(shared_data, tmp_path):
    shutil.copytree(shared_data / "peer-review" / "raw", tmp_path / "PRD" / "data" / "vicuna80")
    return tmp_path / "PRD"


def test_a_clone_gives_the_reference_tables_and_the_result_in_the_readme(clone, shared_data):
    out = clone.parent / "out"
    done = audit(clone, out)
    assert (done.returncode, done.stderr) == (0, "")
    for name in "items.jsonl", "responses.jsonl", "judgments.csv", "labels.csv":
        assert rows((out / name).with_suffix(".jsonl")) == rows(shared_data / "peer-review" / name)
    report, readme = read_report(out), SCRIPT.with_name("README.md").read_text(encoding="utf-8")
    assert (report.unstated_models, len(report.findings)) == ([], 5)
    for finding in report.findings:
        value, low, high = (f"{100 * x:+.1f}" for x in (finding.value, finding.low, finding.high))
        assert f"| {value} | {low} to {high} | {upper_bound(finding.bound)} |" in readme
    assert "<h1>By the labels, gpt4 is ahead" in (out / "report.html").read_text(encoding="utf-8")


def test_a_damaged_file_is_named_and_nothing_is_written(clone):
    file = next(clone.rglob("answer_gpt4-vs-answer_bard-bard-*"))
    file.chmod(0o644)
    file.write_text('{"question_id": 1, "score": 1}\n{"question_id": 2}\n')
    done = audit(clone, clone.parent / "out")
    assert done.returncode == 2
    assert f"{file}, line 2" in done.stderr
    assert not (clone.parent / "out").exists()


def test_a_folder_that_is_no_clone_is_refused(tmp_path):
    done = audit(tmp_path, tmp_path / "out")
    assert done.returncode == 2
    assert "github.com/bcdnlp/PRD" in done.stderr
    assert "Traceback" not in done.stderr
