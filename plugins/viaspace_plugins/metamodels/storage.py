"""Fitted estimators as named arrays and one JSON outline. Only the classes listed here are ever built."""

import json
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from viaspace import UserError

_MODULES = {
    "clusters": ("Discriminant",),
    "compression": ("Bend", "Compression"),
    "factors": ("Factors", "Scaling"),
    "hcplsr": ("Bridge", "NWayHCPLSR"),
    "kernels": ("KernelModels",),
    "local_models": ("LocalModels", "Partition"),
    "local_ridge": ("ClassicalLocalRidge", "InverseLocalRidge"),
    "npls": ("NPLS",),
    "polynomial": ("PolynomialFactors", "PolynomialHCPLSR", "Terms"),
    "predictors": ("ClassicalPredictor", "Inputs", "InversePredictor"),
}
_HOMES = {name: f"{__package__}.{module}" for module, names in _MODULES.items() for name in names}
_PREDICTORS = {"ClassicalLocalRidge": "ClassicalPredictor", "InverseLocalRidge": "InversePredictor"}


def to_arrays(fitted: Any) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}

    def outline(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return ["array", path]
        if isinstance(value, list | tuple):
            return [type(value).__name__, [outline(each, f"{path}.{n}") for n, each in enumerate(value)]]
        if isinstance(value, dict) or _HOMES.get(type(value).__name__) == type(value).__module__:
            fields = value if isinstance(value, dict) else vars(value)
            return [
                type(value).__name__,
                {key: outline(each, f"{path}.{key}") for key, each in fields.items()},
            ]
        return ["plain", value.item() if isinstance(value, np.generic) else value]

    text = json.dumps(outline(fitted, "fitted"))
    return arrays | {"outline": np.array(text)}


def from_arrays(arrays: Mapping[str, np.ndarray], only: str | None = None) -> Any:
    """What was stored; or `only` one of its entries, with no more than it needs to predict."""

    def build(outline: list[Any]) -> Any:
        kind, content = outline
        if kind in ("plain", "array"):
            return content if kind == "plain" else arrays[content]
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(build, content))
        fields = {key: build(each) for key, each in content.items()}
        if kind == "dict":
            return fields
        name = _PREDICTORS.get(kind, kind) if only else kind
        instance: Any = object.__new__(getattr(import_module(_HOMES[name]), name))
        vars(instance).update(fields)
        return instance

    try:
        outline = json.loads(str(arrays["outline"]))
        return build(outline[1][only] if only else outline)
    except (KeyError, ValueError) as error:
        raise UserError(f"The stored metamodel cannot be read ({error}). Fit it again.") from None
