"""Fitted equations as an SBML model, with one reaction for each term."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import libsbml
import numpy as np

from viaspace.identification.candidate import Candidate
from viaspace.identification.equations import DRIVERS

_RESERVED = {
    "time",
    "pi",
    "true",
    "false",
    "inf",
    "infinity",
    "nan",
    "notanumber",
    "avogadro",
    "exponentiale",
    "cell",
}


@dataclass(frozen=True)
class Written:
    sbml: str
    species: dict[str, str]
    """The id of each signal."""
    estimates: dict[str, tuple[float, float]]
    """Each fitted parameter's value, which is positive, and its standard error."""


def write_sbml(
    name: str,
    equations: Sequence[Candidate],
    measured: Mapping[str, tuple[float, np.ndarray]],
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> Written:
    """Each primary follows its equation, and each `measured` signal its period and cycle.

    With each signal's lowest value and a ceiling in `ranges`, the model is one to fit: it cannot blow up, and
    a primary may have several equations.
    """
    document = libsbml.SBMLDocument(3, 2)
    model = _made(document.createModel(), Id="identified", Name=name)
    _made(model.createCompartment(), Id="cell", Size=1.0, SpatialDimensions=3, Constant=True)
    starts = {each.primary: each.start for each in equations} | {
        key: cycle[0] for key, (_, cycle) in measured.items()
    }
    ids, estimates = _ids(list(starts)), {}
    for signal, start in starts.items():
        species = _made(
            model.createSpecies(), Id=ids[signal], Name=signal, Compartment="cell", Constant=False
        )
        _made(
            species,
            InitialConcentration=float(start),
            HasOnlySubstanceUnits=False,
            BoundaryCondition=signal in measured,
        )
    for signal, (period, cycle) in measured.items():
        _made(
            model.createAssignmentRule(),
            Variable=ids[signal],
            Math=libsbml.parseL3Formula(_series(period, cycle)),
        )

    def parameter(key: str, value: float) -> str:
        _made(model.createParameter(), Id=key, Value=float(value), Constant=True)
        return key

    def level(signal: str, background: float, key: str) -> str:
        if background:
            return f"max({ids[signal]} - {parameter(key, background)}, 0)"
        return f"max({ids[signal]}, 0)" if ranges and ranges[signal][0] > 0 else ids[signal]

    for number, equation in enumerate(equations):
        own = ids[equation.primary]
        tag = f"{own}__{number}" if ranges else own
        signals = zip(
            ("x", *DRIVERS), (equation.primary, *equation.drivers), equation.background, strict=False
        )
        names = {
            symbol: level(signal, background, f"b{symbol}__{tag}") for symbol, signal, background in signals
        }
        for i, term in enumerate(equation.structure.terms):
            for place, name in enumerate(term.coefficients):
                value = abs(equation.values[i, place])
                names[name] = parameter(f"{name}{i + 1}__{tag}", value)
                estimates[names[name]] = value, equation.errors[i, place]
            makes = bool(equation.k[i] > 0)
            reaction = _made(
                model.createReaction(), Id=f"{'gain' if makes else 'loss'}{i + 1}__{tag}", Reversible=False
            )
            _made(
                reaction.createProduct() if makes else reaction.createReactant(),
                Species=own,
                Stoichiometry=1.0,
                Constant=True,
            )
            for place in term.drivers:
                _made(reaction.createModifier(), Species=ids[equation.drivers[place]])
            law = f"cell * ({term.written(names['k'], names)})".replace("**", "^")
            if ranges:
                law += f" / (1 + ({own} / {float(ranges[equation.primary][1])!r})^8)"
            _made(reaction.createKineticLaw(), Math=libsbml.parseL3Formula(law))
    return Written(libsbml.writeSBMLToString(document), ids, estimates)


def _made(element: libsbml.SBase, **attributes: object) -> libsbml.SBase:
    for key, value in attributes.items():
        if getattr(element, f"set{key}")(value) != libsbml.LIBSBML_OPERATION_SUCCESS:
            raise RuntimeError(f"libsbml refuses {key} = {value!r}")
    return element


def _ids(signals: list[str]) -> dict[str, str]:
    """Valid, distinct ids. None holds the double underscore that marks parameters and reactions."""
    ids: dict[str, str] = {}
    for signal in signals:
        plain = re.sub(r"[^A-Za-z0-9]+", "_", signal).strip("_") or "signal"
        if plain[0].isdigit() or plain.lower() in _RESERVED:
            plain = f"s_{plain}"
        while plain in ids.values():
            plain += "_2"
        ids[signal] = plain
    return ids


def _series(period: float, cycle: np.ndarray) -> str:
    """The cycle as a Fourier series in time; of its logarithm where that keeps it positive."""
    positive = cycle.min() > 0
    modes = np.fft.rfft(np.log(cycle) if positive else cycle) / len(cycle)
    sizes = 2 * np.abs(modes)
    series = f"{modes[0].real:.10g}" + "".join(
        f" + {sizes[n]:.8g} * cos({2 * np.pi * n / period:.15g} * time + {np.angle(modes[n]):.8g})"
        for n in range(1, len(modes) - 1)
        if sizes[n] > 2e-4 * sizes[1:].max()
    )
    return f"exp({series})" if positive else series
