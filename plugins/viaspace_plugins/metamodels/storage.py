"""Fitted estimators as named arrays and one JSON outline. Only the classes listed here are ever built."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from viaspace import UserError
from viaspace_plugins.metamodels.clusters import Discriminant
from viaspace_plugins.metamodels.compression import Bend, Compression
from viaspace_plugins.metamodels.factors import Factors, Scaling
from viaspace_plugins.metamodels.hcplsr import Bridge, NWayHCPLSR
from viaspace_plugins.metamodels.local_models import LocalModels, Partition
from viaspace_plugins.metamodels.local_ridge import ClassicalLocalRidge, Inputs, InverseLocalRidge
from viaspace_plugins.metamodels.npls import NPLS
from viaspace_plugins.metamodels.polynomial import PolynomialFactors, PolynomialHCPLSR, Terms

_CLASSES: dict[str, type] = {
    each.__name__: each
    for each in (
        Bend, Bridge, ClassicalLocalRidge, Compression, Discriminant, Factors, Inputs, InverseLocalRidge,
        LocalModels, NPLS, NWayHCPLSR, Partition, PolynomialFactors, PolynomialHCPLSR, Scaling, Terms,
    )
}  # fmt: skip


def to_arrays(fitted: Any) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}

    def outline(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return ["array", path]
        if isinstance(value, list | tuple):
            return [type(value).__name__, [outline(each, f"{path}.{n}") for n, each in enumerate(value)]]
        if isinstance(value, dict) or type(value) in _CLASSES.values():
            fields = value if isinstance(value, dict) else vars(value)
            return [
                type(value).__name__,
                {key: outline(each, f"{path}.{key}") for key, each in fields.items()},
            ]
        return ["plain", value.item() if isinstance(value, np.generic) else value]

    text = json.dumps(outline(fitted, "fitted"))
    return arrays | {"outline": np.array(text)}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Any:
    def build(outline: list[Any]) -> Any:
        kind, content = outline
        if kind in ("plain", "array"):
            return content if kind == "plain" else arrays[content]
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(build, content))
        fields = {key: build(each) for key, each in content.items()}
        if kind == "dict":
            return fields
        instance: Any = object.__new__(_CLASSES[kind])
        vars(instance).update(fields)
        return instance

    try:
        return build(json.loads(str(arrays["outline"])))
    except (KeyError, ValueError) as error:
        raise UserError(f"The stored metamodel cannot be read ({error}). Fit it again.") from None
