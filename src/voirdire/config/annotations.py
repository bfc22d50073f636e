"""What the type annotations of pydantic models allow, for code that follows a model's shape."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel


def alternatives(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for each in get_args(annotation):
            yield from alternatives(each)
    else:
        yield annotation


def section_of(annotation: Any) -> type[BaseModel] | None:
    plain = (each for each in alternatives(annotation) if get_origin(each) is None)
    return next((t for t in plain if isinstance(t, type) and issubclass(t, BaseModel)), None)


def type_under(annotation: Any, key: str | int) -> Any:
    """The type of one entry of a section, mapping or list; Any if nothing is known of it."""
    if (section := section_of(annotation)) and key in section.model_fields:
        return section.model_fields[str(key)].annotation
    for each in alternatives(annotation):
        if get_origin(each) is dict and isinstance(key, str):
            return get_args(each)[1]
        if get_origin(each) in (tuple, list) and isinstance(key, int):
            return get_args(each)[0]
    return Any
