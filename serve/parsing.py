"""Parsing a JSON body, in memory that is bounded even when the body is refused."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from voirdire.config.checks import without_keys
from voirdire.config.sweep import Ancestry, OwnProbe
from voirdire.serve.errors import ApiError, check_limit
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.requests import Check
from voirdire.tables.schema import SCHEMAS

_ERRORS_SHOWN = 5
_BYTES_PER_VALUE = 10
"""Ordinary rows take more JSON than this for each value, and a parsed value takes about 100."""
_SETTINGS_PER_MODEL = 100

AnyCheck = TypeVar("AnyCheck", bound=Check)


def parse(kind: type[AnyCheck], body: bytes, limits: ServiceLimits) -> AnyCheck:
    """Validate a JSON body, or raise a 422 that names the first few fields that are wrong."""
    _check_values(body, limits.body_bytes // _BYTES_PER_VALUE, "JSON values")
    try:
        data = from_json(body.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise ApiError("invalid_request", f"The body is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise ApiError("invalid_request", "The body must be a JSON object.")
    tables = {name: rows for name in SCHEMAS if isinstance(rows := data.get(name), list)}
    check_limit(limits.rows, sum(map(len, tables.values())), "rows")
    # Validation stops at a table's first bad row, but elsewhere it records every error.
    settings = to_json({name: value for name, value in data.items() if name not in tables})
    _check_values(settings, _SETTINGS_PER_MODEL * limits.models, "values outside its tables")
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)[:_ERRORS_SHOWN]
    raise ApiError("invalid_request", without_keys(" ".join(_describe(kind, e) for e in errors)))


def _check_values(json: bytes, limit: int, what: str) -> None:
    """Count the commas and opening brackets outside strings, which is one for each value."""
    if len(json) > limit:
        text = np.frombuffer(json.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
        structure = text[~np.logical_xor.accumulate(text == ord('"'))].tobytes()
        check_limit(limit, sum(map(structure.count, b",[{")), what)


def _describe(kind: type[Check], error: Mapping[str, Any]) -> str:
    place = ".".join(str(step)[:200] for step in error["loc"])
    if error["type"] != "extra_forbidden":
        return f"{place}: {error['msg']}."
    within = OwnProbe if error["loc"][0] == "probes" else Ancestry
    known = (within if len(error["loc"]) > 1 else kind).model_fields
    return f"{place}: there is no such field. Use only: {', '.join(sorted(known))}."
