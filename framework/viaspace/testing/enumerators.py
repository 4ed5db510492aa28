"""The contract of a structure enumerator, of equations or of a model's variants."""

from itertools import islice
from typing import Any

import numpy as np

from viaspace import analyses, identification
from viaspace.analyses.family import MOST_STRUCTURES
from viaspace.testing.identifiers import driven_pair
from viaspace.testing.trial import Trial, require


def yields_structures(trial: Trial) -> None:
    """It yields structures of the kind that its subject calls for, and ends."""
    expected = analyses.Structure if _varies_model(trial) else identification.Structure
    structures = _structures(trial)
    require(0 < len(structures) < MOST_STRUCTURES, f"It must yield 1 to {MOST_STRUCTURES:,} structures.")
    require(
        all(isinstance(each, expected) for each in structures),
        f"Yield instances of {expected.__module__.rpartition('.')[0]}.Structure.",
    )


def repeats(trial: Trial) -> None:
    """It yields each structure once, in a fixed order."""
    labels = _labels(trial)
    require(len(set(labels)) == len(labels), "It yields a structure twice.")
    require(labels == _labels(trial), "A second call gives other structures, or another order.")


def can_be_evaluated(trial: Trial) -> None:
    """Each equation is finite on positive signals, and each variant of a model compiles."""
    x, y = driven_pair().values
    for each in _structures(trial):
        if _varies_model(trial):
            from viaspace.model import Simulator

            Simulator(each.model).own_values(each.model.variables)
        else:
            ones = np.ones(len(each.terms))
            require(each.terms and np.isfinite(each.rate(x, y, ones, ones)).all(), f"'{each}' is not finite.")


def _varies_model(trial: Trial) -> bool:
    require(trial.component.subject in ("signals", "model"), 'Set `subject` to "signals" or "model".')
    return trial.component.subject == "model"


def _structures(trial: Trial) -> list[Any]:
    subject = trial.study.setup.require_model() if _varies_model(trial) else driven_pair()
    return list(islice(trial.component.structures(subject), MOST_STRUCTURES))


def _labels(trial: Trial) -> list[Any]:
    return [each.name if _varies_model(trial) else frozenset(each.terms) for each in _structures(trial)]


CHECKS = (yields_structures, repeats, can_be_evaluated)
