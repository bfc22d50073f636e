"""The sweep file's JSON Schema, which gives editors completion.

After a change to the config: python -m voirdire.config.json_schema > configs/sweep.schema.json
"""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from voirdire.config.sweep import Sweep


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text() -> str:
    schema = Sweep.model_json_schema(schema_generator=_ForEditors)
    return json.dumps({"$schema": _ForEditors.schema_dialect, **schema}, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
