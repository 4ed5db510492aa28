"""What a class of options declares, spelled as in a study."""

import json
from collections.abc import Mapping, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import tomlkit
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

_WORDS = {bool: "true or false", int: "integer", float: "number", str: "text"}
_LIMITS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def option_rows(options: type[BaseModel], prefix: str = "") -> list[dict[str, Any]]:
    """Each key with its `type`, `default` and `description`; the keys of a nested table follow it."""
    options.model_rebuild()
    rows = []
    for name, field in options.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        if not isinstance(default, BaseModel):
            rows.append(
                {
                    "key": prefix + name,
                    "type": _type_of(field),
                    "required": field.is_required(),
                    "default": to_jsonable_python(default, fallback=str),
                    "description": field.description or "",
                }
            )
        for table, path in _nested(field.annotation, prefix + name):
            rows += option_rows(table, f"{path}.") if table is not options else []
    return rows


def default_text(row: Mapping[str, Any]) -> str:
    """A row's default as TOML; empty where the description says what happens without the key."""
    if row["required"]:
        return "required"
    if row["default"] is None:
        return ""
    holder = tomlkit.array()  # in which tables are written inline
    holder.append(row["default"])
    return holder.as_string()[1:-1]


def _nested(annotation: Any, path: str) -> list[tuple[type[BaseModel], str]]:
    origin = get_origin(annotation)
    if origin is None:
        is_table = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return [(annotation, path)] if is_table else []
    path += ".NAME" if origin in (dict, Mapping) else "[]" if origin in (list, tuple) else ""
    return [found for part in get_args(annotation) for found in _nested(part, path)]


def _type_of(field: FieldInfo) -> str:
    limits = [
        f"{sign} {limit:,}"
        for rule in field.metadata
        for name, sign in _LIMITS.items()
        if (limit := getattr(rule, name, None)) is not None
    ]
    return f"{_in_words(field.annotation)} {' and '.join(limits)}".strip()


def _in_words(annotation: Any) -> str:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _in_words(parts[0])
    if origin is Literal:
        return " or ".join(map(json.dumps, parts))
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_in_words(part) for part in parts if part is not NoneType))
    if origin is tuple and parts and ... not in parts:
        return f"[{', '.join(map(_in_words, parts))}]"
    if origin in (list, tuple, Sequence):
        return f"[{_in_words(parts[0])}, ...]" if parts else "list"
    if isinstance(origin, type) and issubclass(origin, Enum):
        return " or ".join(json.dumps(member.value) for member in origin)
    if isinstance(origin, type) and issubclass(origin, Mapping | BaseModel):
        return "table"
    return _WORDS.get(origin, getattr(origin, "__name__", "any").lower())
