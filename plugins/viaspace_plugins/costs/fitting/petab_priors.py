"""A parameter of a PEtab problem as an entry of [parameters], with its prior."""

import math
from collections.abc import Sequence
from typing import Any

from viaspace import UserError
from viaspace.studies import Prior

NAMES = {"logNormal": "log-normal", "logLaplace": "log-laplace"}  # of format 1
COUNTS = {"chisquare": 1, "exponential": 1, "rayleigh": 1}


def entry(
    name: str, low: float, high: float, scale: str, kind: str | None, numbers: Sequence[float]
) -> dict[str, Any]:
    """`scale` is "lin", "log" or "log10", and `kind` a prior's name in either format."""
    prior: Any = None
    if kind is not None:
        kind, numbers = _on_plain_values(kind, numbers, scale)
        is_flat, count = kind.endswith("uniform"), COUNTS.get(kind, 2)
        if len(numbers) != count and (numbers or not is_flat):
            raise UserError(f"The {kind} prior of '{name}' needs {count} parameters, not {len(numbers)}.")
        if not is_flat:
            prior = _prior(kind, numbers[0], numbers[-1])
            if math.isinf(high - low):
                least, most = Prior.parse(prior, f"the prior of {name}").span()
                low, high = max(low, least), min(high, most)
                scale = "log10" if low > 0 else scale
        elif numbers and not max(low, numbers[0]) < min(high, numbers[1]):
            raise UserError(
                f"The uniform prior of '{name}', {numbers[0]:g} to {numbers[1]:g}, leaves nothing of its "
                f"bounds, {low:g} to {high:g}. Correct its parameters, which for parameterScaleUniform are "
                "on the parameter's scale."
            )
        else:
            low, high = (max(low, numbers[0]), min(high, numbers[1])) if numbers else (low, high)
            prior = None if (kind == "uniform") == (scale == "lin") else kind
    if not math.isfinite(high - low):
        raise UserError(f"'{name}' is estimated without finite bounds. Give it both bounds, or a prior.")
    found = {"range": [low, high], "scale": "linear" if scale == "lin" else "log"}
    return found | {"prior": prior} if prior else found


def _on_plain_values(kind: str, numbers: Sequence[float], scale: str) -> tuple[str, Sequence[float]]:
    """A prior in the terms of format 2."""
    if not kind.startswith("parameterScale"):
        return NAMES.get(kind, kind), numbers
    kind = "log-" * (scale != "lin") + kind.removeprefix("parameterScale").lower()
    numbers = [each * (math.log(10) if scale == "log10" else 1) for each in numbers]
    return kind, list(map(_exp, numbers)) if kind == "log-uniform" else numbers


def _prior(kind: str, first: float, last: float) -> dict[str, Any]:
    if kind == "chisquare":
        kind, first, last = "gamma", first / 2, 2.0
    numbers = {
        "normal": {"mean": first, "sd": last},
        "laplace": {"median": first, "width": last},
        "cauchy": {"median": first, "width": last},
        "exponential": {"mean": first},
        "gamma": {"mean": first * last, "sd": math.sqrt(abs(first)) * last},
        "rayleigh": {"width": first},
    }
    return {"distribution": kind} | numbers.get(kind, {"median": _exp(first), "factor": _exp(last)})


def _exp(exponent: float) -> float:
    return math.exp(min(exponent, 700))
