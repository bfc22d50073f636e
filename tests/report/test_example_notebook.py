"""Executes examples/notebook/audit.ipynb in a real Jupyter kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import voirdire
from voirdire.report.overview import Overview

pytestmark = pytest.mark.slow

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook" / "audit.ipynb"


def test_the_notebook_runs_a_sweep_and_shows_its_report(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = (o.data for o in outputs if o.output_type == "execute_result")
    sweep, figure, gaps, replies, pair = results
    report = voirdire.read_report(tmp_path / "out/notebook/sweep")
    assert sum(dataset.items for dataset in report.datasets) == 20
    assert sweep["text/plain"] == repr(report)
    assert f"<h3>{Overview(report).headline}</h3>" in sweep["text/html"]
    assert figure["image/svg+xml"] == report.figure("leaderboard").svg
    assert "Simulated." in figure["image/svg+xml"]
    assert "alder-student" in gaps["text/plain"]
    assert "p_first" in replies["text/plain"]
    assert "alder-student against elm" in pair["text/html"]
