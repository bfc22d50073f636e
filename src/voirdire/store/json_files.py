"""The store's small JSON files. Each records its format version."""

from typing import Any

import orjson

from voirdire.errors import InputError, StoreError
from voirdire.store.storage import Storage

FORMAT = 1
FORMAT_KEY = "voirdire.format"
"""The metadata key under which a Parquet file records its format."""


def check_format(found: object, where: str) -> None:
    if found != FORMAT:
        raise InputError(
            f"{where} is in format {found}, and this voirdire reads format {FORMAT}. "
            "Upgrade voirdire, or use another folder."
        )


def read_json_file(
    folder: Storage, name: str, if_damaged: str = "Restore it, or delete it: it holds no replies."
) -> dict[str, Any]:
    """The file's fields, or an empty dictionary if it does not exist."""
    content = folder.read(name)
    if content is None:
        return {}
    try:
        fields = dict(orjson.loads(content))
        version = fields.pop("format")
    except (ValueError, TypeError, KeyError):
        raise StoreError(f"{folder.location}/{name} is damaged. {if_damaged}") from None
    check_format(version, f"{folder.location}/{name}")
    return fields


def write_json_file(folder: Storage, name: str, **fields: Any) -> None:
    folder.write(name, orjson.dumps({"format": FORMAT, **fields}, option=orjson.OPT_INDENT_2))
