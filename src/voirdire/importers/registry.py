"""The importers, and the choice of one for a file by its fields and never by its name."""

from voirdire.importers import (
    alpaca_eval,
    arena_hard,
    chatbot_arena,
    inspect_ai,
    mt_bench,
    promptfoo,
)
from voirdire.importers.context import Importer
from voirdire.importers.platforms import deepeval, langfuse, langsmith, mlflow, phoenix
from voirdire.tables.raw_table import RawTable

_OF_TOOLS = (
    *alpaca_eval.IMPORTERS,
    *arena_hard.IMPORTERS,
    *chatbot_arena.IMPORTERS,
    *mt_bench.IMPORTERS,
    *inspect_ai.IMPORTERS,
    *promptfoo.IMPORTERS,
    *deepeval.IMPORTERS,
)
# The first importer that matches a file reads it.
IMPORTERS = (
    *_OF_TOOLS,
    *mlflow.IMPORTERS,
    *phoenix.IMPORTERS,
    *langfuse.IMPORTERS,
    *langsmith.IMPORTERS,
)

FOREIGN_COLUMNS = frozenset(name for importer in IMPORTERS for name in importer.fields)
ID_FIELDS = frozenset({"item", *(name for importer in _OF_TOOLS for name in importer.fields[:1])})
"""A JSON object with one of these is a record, and not a wrapper around a list of them."""


def detect(raw: RawTable) -> Importer | None:
    return next((each for each in IMPORTERS if raw.has(*each.fields) and each.accepts(raw)), None)
