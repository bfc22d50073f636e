"""How long report.html takes to open and to filter in Chromium, for 300 models.

    python -m benchmarks.page [--models 300]

The judges are simulated. Each time ends when the browser has drawn the result, and is the median
of five fresh tabs. The CPU time is that of the tab's main thread, which other work on the machine
changes less. It needs chromium on PATH.
"""

import argparse
import shutil
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import voirdire
from benchmarks.harness import print_table
from tests.real.conftest import OFFLINE_FLAGS

TARGET_S = 2
ITEMS, TABS = 40, 5
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
SHOWN = "document.querySelectorAll('#leaderboards > .forest tbody tr:not([hidden])').length"


def write_page(folder: Path, models: int, judges: int) -> Path:
    """Audit judges that set each labelled model against a baseline. Judge k taught model k."""
    rng = np.random.default_rng(0)
    strength = rng.normal(0, 1, models)
    tables = {"judgments": [], "labels": [], "responses": []}
    for item, k in product(range(ITEMS), range(models)):
        model, lead = f"lab/model-{k:03}-chat" if k else "baseline", strength[k] + rng.normal()
        text = "A sentence of the answer. " * rng.integers(10, 60)
        tables["responses"].append({"item": item, "model": model, "prompt": "?", "text": text})
        if k == 0:
            continue
        first, second = (model, "baseline") if item % 2 else ("baseline", model)
        pair, side = {"item": item, "first": first, "second": second}, 1 if item % 2 else -1
        tables["labels"].append({**pair, "winner": "first" if side * lead > 0 else "second"})
        for judge in range(1, judges + 1):
            won = side * (lead + (judge == k)) + rng.logistic() > 0
            row = {**pair, "judge": f"judge-{judge}", "winner": "first" if won else "second"}
            tables["judgments"].append(row)
    students = {f"lab/model-{k:03}-chat": f"judge-{k}" for k in range(1, judges + 1)}
    lineage = {model: {"trained_on": [judge]} for model, judge in students.items()}
    voirdire.analyze(**tables, models={"models": lineage}, resamples=200, out=folder)
    return folder / "report.html"


def seconds(browser: Browser, file: Path, width: int) -> tuple[float, ...]:
    """Return the tab's CPU time, and the time to open the page, to filter it, and to do both."""
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    start = time.perf_counter()
    page.goto(file.as_uri())
    page.evaluate(DRAWN)
    opened = time.perf_counter()
    page.fill(".table-filter input", "model-017")
    page.evaluate(DRAWN)
    filtered = time.perf_counter()
    assert page.evaluate(SHOWN) == 1
    used = {
        each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]
    }
    page.close()
    return used["TaskDuration"], opened - start, filtered - opened, filtered - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=300)
    models, rows = parser.parse_args().models, []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)
        for judges in 1, 8:
            file = write_page(Path(folder) / str(judges), models, judges)
            for width in 1280, 390:
                tabs = [seconds(browser, file, width) for _ in range(TABS)]
                times = [median(each) for each in zip(*tabs, strict=True)]
                size, met = f"{file.stat().st_size / 1e6:.1f}", times[-1] <= TARGET_S
                figures = (f"{each:.2f}" for each in times)
                rows.append([models, judges, size, width, *figures, "yes" if met else "no"])
    heading = ["models", "judges", "MB", "width, px", "CPU, s", "open, s", "filter, s", "both, s"]
    print_table([*heading, f"within {TARGET_S} s"], rows)


if __name__ == "__main__":
    main()
