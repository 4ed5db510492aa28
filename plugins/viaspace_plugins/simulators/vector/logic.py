"""Conditions on lanes. Anything but 0 holds."""

from collections.abc import Mapping

from viaspace.equations import Node, Value, apply, folded, select


def both(*masks: Value) -> Value:
    return folded("and", masks, 1.0)


def either(*masks: Value) -> Value:
    return folded("or", masks)


def unless(mask: Value, exception: Value) -> Value:
    return both(mask, apply("not", exception))


def differ(a: Value, b: Value) -> Value:
    return apply("not", apply("eq", a, b))


def where(mask: Value, values: Mapping[Node, Value]) -> dict[Node, Value]:
    """Assignments that leave the other lanes as they are."""
    return {slot: select(mask, value, slot) for slot, value in values.items()}
