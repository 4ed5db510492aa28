"""The rate laws of a network, and its SBML."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

import viaspace
from viaspace.errors import listing, suggestion
from viaspace.studies import Parameter

if TYPE_CHECKING:
    import libsbml

SOURCE, TARGET, LINKS, SIGNAL, BASAL = "X", "Y", "links", "I", "basal"
FUNCTIONS = ("exp", "ln", "log10", "sqrt", "abs", "min", "max", "tanh")
_WORD = re.compile(r"(?<![\w.])([A-Za-z_]\w*)(\s*\()?")

BUILT_IN: dict[str, dict[str, Any]] = {
    "enzymatic": {
        # The solver may leave an enzyme that has run out a little below 0, which would turn its links round.
        "activation": "k * max(X, 0) * (1 - Y) / (1 - Y + K)",
        "inhibition": "-k * max(X, 0) * Y / (Y + K)",
        "basal": 0.5,
        "parameters": {"k": [0.1, 10], "K": [0.001, 100]},
    },
    "transcriptional": {
        "activation": "(X / K)^n / (1 + (X / K)^n)",
        "inhibition": "1 / (1 + (X / K)^n)",
        "combine": "product",
        "rate": "a * (leak + links) - d * Y",
        "parameters": {
            "K": [0.1, 10],
            "n": {"range": [1, 4], "scale": "linear"},
            "a": [1, 100],
            "d": [0.3, 3],
            "leak": 0.001,
        },
    },
}


class Kinetics(viaspace.Options):
    """How links change a node. In the formulas, X is the source of a link and Y its target."""

    activation: str = Field(max_length=1000, description="An activating link's term, from X and Y.")
    inhibition: str = Field(max_length=1000, description="An inhibiting link's term, with its sign.")
    combine: Literal["sum", "product"] = Field("sum", description="How the terms of a node make `links`.")
    rate: str = Field(LINKS, max_length=1000, description="A node's rate, from `links` and Y.")
    basal: FiniteFloat | None = Field(
        None, description="The level of a constant activator or inhibitor, for each node that has none."
    )
    parameters: dict[str, Parameter | FiniteFloat] = Field(
        description="A range or a number for each other name. Each link or node has its own of a range."
    )

    @model_validator(mode="before")
    @classmethod
    def _built_in(cls, given: Any) -> Any:
        """A name, or a table that amends the one it names as `use`."""
        table = {"use": given} if isinstance(given, str) else given
        if not isinstance(table, Mapping) or "use" not in table:
            return table
        if (name := str(table["use"])) not in BUILT_IN:
            raise ValueError(f"there are no kinetics called '{name}'. {suggestion(name, BUILT_IN)}")
        amended = BUILT_IN[name] | {key: each for key, each in table.items() if key != "use"}
        if isinstance(own := table.get("parameters", {}), Mapping):
            laws = [str(amended.get(key, "")) for key in ("activation", "inhibition", "rate")]
            read = {word for law in laws for word in _names(law)}
            amended["parameters"] = {
                k: v for k, v in BUILT_IN[name]["parameters"].items() if k in read
            } | dict(own)
        return amended

    @field_validator("parameters", mode="before")
    @classmethod
    def _ranges(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        return {
            name: Parameter.parse(each if isinstance(each, Mapping) else {"range": each}, name)
            if isinstance(each, Mapping | list | tuple)
            else each
            for name, each in table.items()
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        laws = {"activation": self.activation, "inhibition": self.inhibition, "rate": self.rate}
        for key, law in laws.items():
            known = [LINKS if key == "rate" else SOURCE, TARGET, *self.parameters]
            for word, is_called in _WORD.findall(law):
                if is_called and word not in FUNCTIONS:
                    raise ValueError(f"the {key} calls '{word}'. Use + - * / ^ and {listing(FUNCTIONS)}.")
                if not is_called and word not in known:
                    raise ValueError(
                        f"the {key} uses the unknown name '{word}'. It may use {listing(known)}. "
                        "Correct it, or give it a range under `parameters`."
                    )
            _parsed(law, f"the {key} '{law}'")
        if LINKS not in _names(self.rate):
            raise ValueError(f"the rate must use `{LINKS}`, or no link has any effect.")
        read = {word for law in laws.values() for word in _names(law)} - {SOURCE, TARGET, LINKS}
        for name in self.parameters:
            if name not in read:
                raise ValueError(f"no rate law has the parameter '{name}'. {suggestion(name, sorted(read))}")
        return self

    def ranged(self, law: str) -> list[str]:
        return [name for name in _names(law) if isinstance(self.parameters.get(name), Parameter)]

    def law(self, sign: int) -> str:
        return self.activation if sign > 0 else self.inhibition


class Term(NamedTuple):
    """A link into `target`, from a node, from the input, or from a constant activator or inhibitor."""

    source: str
    target: str
    sign: int

    @property
    def suffix(self) -> str:
        """Of its parameters. Both signs of a link between nodes share them."""
        source = ("on" if self.sign > 0 else "off") if self.source == BASAL else self.source
        return f"_{source}_{self.target}"

    @property
    def switch(self) -> str:
        return f"{'activates' if self.sign > 0 else 'inhibits'}{self.suffix}"


def ranges(kinetics: Kinetics, nodes: Sequence[str], terms: Sequence[Term]) -> dict[str, Parameter]:
    """The parameters that these terms and nodes vary."""
    laws = [(kinetics.law(each.sign), each.suffix) for each in terms]
    laws += [(kinetics.rate, f"_{node}") for node in nodes]
    given: dict[str, Any] = kinetics.parameters
    return {name + suffix: given[name] for law, suffix in laws for name in kinetics.ranged(law)}


def network_sbml(
    kinetics: Kinetics, initial: Mapping[str, float], terms: Sequence[Term], with_switches: bool = False
) -> str:
    """Nodes as species under rate rules. A term may have a switch: a parameter that removes it at 0."""
    import libsbml

    document = libsbml.SBMLDocument(3, 2)
    sbml = document.createModel()
    sbml.setId("network")
    cell = sbml.createCompartment()
    cell.initDefaults()
    cell.setId("cell")
    cell.setSize(1.0)
    values = [(name, _middle(each)) for name, each in ranges(kinetics, [*initial], terms).items()]
    values += [(name, each) for name, each in kinetics.parameters.items() if isinstance(each, float)]
    values += [(SIGNAL, 1.0)] * any(each.source == SIGNAL for each in terms)
    values += [] if kinetics.basal is None else [(BASAL, kinetics.basal)]
    values += [(each.switch, 1.0) for each in terms if with_switches]
    names = ["network", "cell", "time", *initial, *(name for name, _ in values)]
    for name in {name for name in names if names.count(name) > 1}:
        raise viaspace.UserError(f"A network already uses the name '{name}'. Rename that node or parameter.")
    for name, value in values:
        parameter = sbml.createParameter()
        parameter.setId(name)
        parameter.setValue(value)
        parameter.setConstant(True)
    for node, level in initial.items():
        species = sbml.createSpecies()
        species.initDefaults()
        species.setId(node)
        species.setCompartment("cell")
        species.setInitialConcentration(level)
    for node in initial:
        rule = sbml.createRateRule()
        rule.setVariable(node)
        rate = _rate(kinetics, node, [each for each in terms if each.target == node], with_switches)
        rule.setMath(_parsed(rate, f"The rate of {node}", sbml))
    return str(libsbml.writeSBMLToString(document))


def _rate(kinetics: Kinetics, node: str, terms: Sequence[Term], with_switches: bool) -> str:
    def filled(law: str, suffix: str, **meanings: str) -> str:
        meanings |= {name: name + suffix for name in kinetics.ranged(law)} | {TARGET: node}
        return _WORD.sub(lambda word: word[0] if word[2] else meanings.get(word[1], word[1]), law)

    operator, neutral = (" + ", "0") if kinetics.combine == "sum" else (" * ", "1")
    laws = [filled(kinetics.law(each.sign), each.suffix, **{SOURCE: each.source}) for each in terms]
    if with_switches:  # no product with 0, as an absent link's law may not be finite
        laws = [f"piecewise({law}, {t.switch} > 0, {neutral})" for law, t in zip(laws, terms, strict=True)]
    links = operator.join(f"({law})" for law in laws) or neutral
    return filled(kinetics.rate, f"_{node}", **{LINKS: f"({links})"})


def _names(law: str) -> list[str]:
    return list(dict.fromkeys(word for word, is_called in _WORD.findall(law) if not is_called))


def _parsed(formula: str, subject: str, sbml: libsbml.Model | None = None) -> libsbml.ASTNode:
    """With `sbml`, its names win over constants such as pi."""
    import libsbml

    if (root := libsbml.parseL3FormulaWithModel(formula.replace("**", "^"), sbml)) is None:
        raise viaspace.UserError(f"{subject} cannot be read. {libsbml.getLastParseL3Error()}")
    return root


def _middle(parameter: Parameter) -> float:
    low, high = parameter.range
    return math.sqrt(low * high) if parameter.scale == "log" else (low + high) / 2
