"""Sweeps of studies on the simulated provider, with whatever a test plants in it."""

import json

import pyarrow.parquet as pq
import yaml

from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.texts import Writer


def model(**traits):
    """A simulated model from the traits of a judge and of a writer alike."""
    writer = {name: traits.pop(name) for name in list(traits) if name in Writer.model_fields}
    return SimulatedModel(writer=Writer(**writer), **traits)


def sums(count):
    return [{"item": i, "prompt": f"What is {i} + 100?", "answer": i + 100} for i in range(count)]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path.name


def table(out, name):
    return pq.read_table(out / name).to_pylist()


class StudyRunner:
    """A folder for one sweep, and the provider that serves its models."""

    def __init__(self, provider, folder):
        self._provider, self.folder = provider, folder
        self.sweep, self.out = folder / "sweep.yaml", folder / "out"

    def set_up(self, models, items=0, dataset=None, **settings):
        self.simulator = self._provider(SimulatorConfig(models=models))
        price = {"input": 1, "output": 1}
        files = {"items": write_rows(self.folder / "items.jsonl", sums(items))} if items else {}
        self.settings = {
            "pools": {"p": {"api": "openai", "base_url": f"{self.simulator.url}/v1"}},
            "models": {name: {"pool": "p", "family": name, "price": price} for name in models},
            "datasets": {"d": files | (dataset or {})},
            "resamples": 400,
        }
        return self.change(**settings)

    def change(self, **settings):
        self.settings |= settings
        self.sweep.write_text(yaml.safe_dump(self.settings))
        return self.sweep

    def paid(self):
        return self.simulator.total("answered")
