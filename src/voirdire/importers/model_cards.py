"""Reading `base_model` from Hugging Face model cards."""

import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
import yaml

from voirdire.errors import InputError

_REPOSITORY = re.compile(r"(?:.*[/:])?(\w[\w.-]*/\w[\w.-]*)", re.ASCII)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)\r?\n---", re.DOTALL)
_MAX_GENERATIONS = 5


def bases_from_cards(models: Iterable[str]) -> dict[str, list[str]]:
    """Return the parents that each model's card names, and theirs in turn.

    Only names that end in `owner/model` are looked up, at HF_ENDPOINT and with HF_TOKEN if set.
    """
    names = {match[1]: name for name in models if (match := _REPOSITORY.fullmatch(name))}
    token = os.environ.get("HF_TOKEN", "").strip()
    client = httpx2.Client(
        base_url=os.environ.get("HF_ENDPOINT") or "https://huggingface.co",
        headers={"Authorization": f"Bearer {token}"} if token else {},
        follow_redirects=True,
        timeout=20,
    )
    parents: dict[str, list[str]] = {}
    with client, ThreadPoolExecutor(4) as pool:
        waiting = list(names)
        for _ in range(_MAX_GENERATIONS):
            parents |= zip(waiting, pool.map(partial(_parents, client), waiting), strict=True)
            waiting = sorted(
                {parent for each in parents.values() for parent in each} - set(parents)
            )
    found = {
        names.get(child, child): [names.get(p, p) for p in each] for child, each in parents.items()
    }
    return {name: bases for name, bases in found.items() if bases}


def _parents(client: httpx2.Client, repository: str) -> list[str]:
    try:
        reply = client.get(f"/{repository}/resolve/main/README.md")
        if reply.status_code in (401, 403, 404):  # There is no such card, or it is private.
            return []
        reply.raise_for_status()
    except httpx2.HTTPError as error:
        raise InputError(
            f"the model card of {repository} could not be fetched ({type(error).__name__}). "
            "Try again, or leave out --model-cards."
        ) from None
    front = _FRONT_MATTER.match(reply.text.lstrip("\ufeff"))
    try:
        stated = yaml.load(front[1], yaml.BaseLoader)["base_model"] if front else []
    except (yaml.YAMLError, TypeError, KeyError):
        return []
    # Training scripts often leave a local path here, or the model's own name.
    listed = (
        each for each in (stated if isinstance(stated, list) else [stated]) if isinstance(each, str)
    )
    valid = (each for each in listed if (match := _REPOSITORY.fullmatch(each)) and match[1] == each)
    return [each for each in dict.fromkeys(valid) if each.lower() != repository.lower()]
