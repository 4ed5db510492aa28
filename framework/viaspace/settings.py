"""Dotted keys, as `--set` and `settings=` give them, laid over a nested table."""

from collections.abc import Mapping
from typing import Any


def overridden(table: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `table` with each dotted key set.

    A key that itself holds a dot, such as a local parameter's, is matched whole where the table has it.
    Setting an option of a component that was given by name turns the name into a table with `use`.
    """
    result = _copied(table)
    for dotted, value in settings.items():
        level, parts = result, dotted.split(".")
        while True:
            length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in level), 1)
            key, parts = ".".join(parts[:length]), parts[length:]
            if not parts:
                break
            if not isinstance(level.get(key), dict):
                level[key] = {"use": level[key]} if isinstance(level.get(key), str) else {}
            level = level[key]
        level[key] = _copied(value)
    return result


def _copied(value: Any) -> Any:
    """Only the tables and lists are new. What they hold may be a user's function or model."""
    if isinstance(value, Mapping):
        return {key: _copied(each) for key, each in value.items()}
    return [_copied(each) for each in value] if isinstance(value, list) else value
