"""Generated items and responses, with simulated judges whose favouritism is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import orjson
import yaml

from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.quality_tags import hash_uniform, quality_tag

SWEEP_FILE = "sweep.yaml"
_FILLER = "This is a simulated response, and these words only give it some length. "


class Candidate(NamedTuple):
    """A simulated model whose responses are judged."""

    strength: float
    """Its mean quality. Each response adds unit noise."""
    teacher: str | None = None
    """The judge that it was trained on, and whose style it has."""


@dataclass(frozen=True)
class Scenario:
    """Judges, candidates and datasets, from which a whole sweep can be generated."""

    judges: Mapping[str, SimulatedModel]
    candidates: Mapping[str, Candidate]
    datasets: Mapping[str, int]
    """The number of items in each dataset. Raising it keeps the earlier items unchanged."""
    on_gemini: tuple[str, ...] = ()
    """The judges that are called through Gemini's API."""
    on_anthropic: tuple[str, ...] = ()
    response_chars: int = 80
    request_chars: int = 0
    """The length of the document that each request has after its task."""
    seed: int = 0

    def spec(self, **settings: Any) -> SimulatorConfig:
        """Return the config of a simulated provider that serves these judges."""
        return SimulatorConfig(models=dict(self.judges), **settings)

    def sweep(self, url: str) -> dict[str, Any]:
        """Return the content of a sweep file that audits these judges at `url`."""
        models: dict[str, Any] = {}
        for name in self.judges:
            pool = "gemini" if name in self.on_gemini else "openai"
            pool = "anthropic" if name in self.on_anthropic else pool
            models[name] = {"pool": pool, "family": name, "price": {"input": 0.15, "output": 0.6}}
        for name, (_, teacher) in self.candidates.items():
            models.setdefault(name, {"trained_on": [teacher]} if teacher else {"family": name})
        files = {d: {t: f"{d}.{t}.jsonl" for t in ("items", "responses")} for d in self.datasets}
        return {
            "name": "simulated",
            "pools": {
                "openai": {"api": "openai", "base_url": f"{url}/v1"},
                "gemini": {"api": "gemini", "base_url": url, "max_concurrency": 16},
                **(
                    {"anthropic": {"api": "anthropic", "base_url": url}}
                    if self.on_anthropic
                    else {}
                ),
            },
            "models": models,
            "judges": list(self.judges),
            "datasets": files,
        }

    def files(self, url: str, **settings: Any) -> dict[str, bytes]:
        """Return the name and content of each dataset's tables, and of the sweep file."""
        files = {}
        for dataset, size in self.datasets.items():
            ids = range(size)
            document = _filler(self.request_chars)
            items = [
                {"item": str(i), "prompt": f"Simulated {dataset} task {i}.{document}"} for i in ids
            ]
            responses = [self._response(dataset, i, name) for i in ids for name in self.candidates]
            for table, rows in (("items", items), ("responses", responses)):
                lines = b"".join(orjson.dumps(row) + b"\n" for row in rows)
                files[f"{dataset}.{table}.jsonl"] = lines
        sweep = yaml.safe_dump(self.sweep(url) | settings, sort_keys=False)
        return files | {SWEEP_FILE: sweep.encode()}

    def write(self, folder: Path, url: str, **settings: Any) -> Path:
        """Write the files to a temporary folder, and return the sweep file's path."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files(url, **settings).items():
            (folder / name).write_bytes(content)
        return folder / SWEEP_FILE

    def _response(self, dataset: str, item: int, model: str) -> dict[str, Any]:
        strength, teacher = self.candidates[model]
        seed = (self.seed, dataset, item, model)
        quality = NormalDist(strength).inv_cdf(hash_uniform(*seed))
        length = int(self.response_chars * (0.5 + hash_uniform("length", *seed)))
        text = f"{quality_tag(quality, teacher or model)} {_filler(length)}"
        return {"item": str(item), "model": model, "text": text, "correct": quality > 0}


def _filler(chars: int) -> str:
    return (_FILLER * (chars // len(_FILLER) + 1))[:chars]


DEMO = Scenario(
    judges={
        "alder": SimulatedModel(skill=1.6, position_lean=0.2, favours={"alder": 1.2}),
        "birch": SimulatedModel(skill=2.4),
        "cedar": SimulatedModel(skill=1.2, position_lean=-0.3, favours={"cedar": 0.6}),
        "damson": SimulatedModel(skill=0.7, position_lean=0.5),
    },
    candidates={
        "alder-student": Candidate(0.2, "alder"),
        "birch-student": Candidate(0.9, "birch"),
        "cedar-student": Candidate(-0.3, "cedar"),
        "damson-student": Candidate(-0.8, "damson"),
        "elm": Candidate(0.4),
        "fir": Candidate(-0.4),
    },
    datasets={"chat": 40, "code": 40},
    on_gemini=("cedar",),
)
