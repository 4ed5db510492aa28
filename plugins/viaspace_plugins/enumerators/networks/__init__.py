"""Every signed wiring of a few nodes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat, NonNegativeInt, model_validator

import viaspace
from viaspace.errors import suggestion
from viaspace.identification import StructureEnumerator
from viaspace.plugins import Names
from viaspace_plugins.enumerators.networks import wirings
from viaspace_plugins.enumerators.networks.kinetics import BASAL, SIGNAL, Kinetics, Term, network_sbml, ranges

if TYPE_CHECKING:
    from viaspace.analyses import Family, Structure

MOST_NODES = 7
MOST_TRIED = 5_000_000  # wirings that are listed before the paths and renamings thin them out
SIGNS = {">": {1}, "-": {-1}, "?": {1, -1}}
REMEDY = "Set most_links, name the `links` that may vary, or use fewer nodes."
Links = Annotated[
    list[str],
    BeforeValidator(lambda given: given.replace(",", " ").split() if isinstance(given, str) else given),
]


class Networks(StructureEnumerator[object, "Structure"]):
    """Every network of a few nodes, in which each link is absent, activates or inhibits.

    It writes the model itself. A link is written `A>B` if it activates, `A-B` if it inhibits and `A?B` for
    either, and `*` stands for any node. Networks that differ only by renaming nodes count once.
    """

    name = "networks"
    subject = "model"
    nodes: Names = Field(examples=[["A"]], description="Their names, of letters and digits.")
    output: Names = Field(examples=[["A"]], description="The nodes that the cost looks at.")
    input: str | None = Field(None, description="The node that the parameter I activates.")
    kinetics: Kinetics = Field(
        "enzymatic",
        validate_default=True,
        description='"enzymatic", "transcriptional", or a table of rate laws and their parameters.',
    )
    initial: FiniteFloat | dict[str, FiniteFloat] = Field(
        0.1, description="The nodes' initial level, or each one's by name."
    )
    links: Links = Field(["*?*"], description="The links that may be there.")
    required: Links = Field([], description="Links that every network has.")
    self_links: bool = Field(True, description="Whether `*` may link a node to itself.")
    paths: list[tuple[str, str]] = Field(
        [], description="Pairs of nodes: links must lead from one to the other."
    )
    most_links: NonNegativeInt | None = Field(None, description="The most links in a network.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.nodes) > MOST_NODES:
            raise ValueError(f"{len(self.nodes)} nodes are over the limit of {MOST_NODES}. Use fewer.")
        for node in self.nodes:
            if not re.fullmatch("[A-Za-z][A-Za-z0-9]*", node):
                raise ValueError(f"'{node}' cannot name a node. Use letters and digits, a letter first.")
            if node in (SIGNAL, BASAL, "on", "off"):
                raise ValueError(
                    f"the name '{node}' is kept for the input or a basal enzyme. Rename that node."
                )
        starts = self.initial if isinstance(self.initial, dict) else self.nodes
        for node in (*self.output, *[self.input or self.output[0]], *itertools.chain(*self.paths), *starts):
            self._place(node)
        if missing := [node for node in self.nodes if node not in starts]:
            raise ValueError(f"`initial` has no level for '{missing[0]}'. Give one for each node.")
        self._allowed()
        return self

    def supplies(self) -> dict[str, Any]:
        terms = self._possible_terms()
        parameters = ranges(self.kinetics, self.nodes, terms)
        table = {name: each.model_dump(mode="json") for name, each in parameters.items()}
        return {"model": self._model("the networks", terms, with_switches=True), "parameters": table}

    def structures(self, subject: object) -> Iterator[Structure]:
        found = self._wirings(self._renamings(None))
        names = wirings.names(found, self.nodes)
        return (self._structure(names, found, index) for index in range(len(found)))

    def family(self, study: viaspace.Study) -> Family:
        from viaspace.analyses import Family, Nodes, Switches

        model, terms = self.supplies()["model"], self._possible_terms()
        if set(model.quantities) != set(study.setup.require_model().quantities):
            raise viaspace.UserError(
                "The enumerator 'networks' writes the model. Remove the study's `model`."
            )
        renamings = self._renamings(study)
        found = self._wirings(renamings)
        names, are_on = wirings.names(found, self.nodes), self._present(terms, found)
        has = [ranges(self.kinetics, (), [each]) for each in terms]
        of_terms = np.array([[name in own for name in study.box.names] for own in has])
        orders = [[self.nodes[place] for place in each] for each in renamings]
        return Family(
            names,
            partial(self._structure, names, found),
            varied=are_on @ of_terms | ~of_terms.any(axis=0),
            elements=[f"{source}?{target}" for source in self.nodes for target in self.nodes],
            choices=found.reshape(len(found), -1),
            switches=Switches(model, [each.switch for each in terms], are_on),
            nodes=Nodes(self.nodes, orders, self.input, self.output),
        )

    def _structure(self, names: list[str], found: np.ndarray, index: int) -> Structure:
        from viaspace.analyses import Structure

        terms = self._possible_terms()
        own = list(itertools.compress(terms, self._present(terms, found[index : index + 1])[0]))
        return Structure(names[index], self._model(names[index], own))

    def _model(self, name: str, terms: Sequence[Term], with_switches: bool = False) -> viaspace.Model:
        return viaspace.Model(name, network_sbml(self.kinetics, self._levels(), terms, with_switches))

    def _levels(self) -> dict[str, float]:
        initial = self.initial
        return {node: initial[node] if isinstance(initial, dict) else initial for node in self.nodes}

    def _place(self, node: str) -> int:
        if node not in self.nodes:
            raise ValueError(f"'{node}' is not one of the nodes. {suggestion(node, self.nodes)}")
        return self.nodes.index(node)

    def _allowed(self) -> dict[tuple[str, str], tuple[int, ...]]:
        """The signs that each link may take."""
        optional, required = self._signs(self.links), self._signs(self.required)
        pairs = itertools.product(self.nodes, self.nodes)
        return {pair: tuple(sorted(required.get(pair) or optional.get(pair, set()) | {0})) for pair in pairs}

    def _signs(self, links: Sequence[str]) -> dict[tuple[str, str], set[int]]:
        signs: dict[tuple[str, str], set[int]] = {}
        for link in links:
            if not (parts := re.fullmatch(r"\s*(\w+|\*)\s*([>?-])\s*(\w+|\*)\s*", link)):
                raise ValueError(
                    f"'{link}' is no link. Write A>B to activate, A-B to inhibit, A?B for either."
                )
            ends = [
                self.nodes if end == "*" else [self.nodes[self._place(end)]] for end in (parts[1], parts[3])
            ]
            for source, target in itertools.product(*ends):
                if source != target or self.self_links or "*" not in link:
                    signs.setdefault((source, target), set()).update(SIGNS[parts[2]])
        return signs

    def _possible_terms(self) -> list[Term]:
        terms = [Term(*pair, sign) for pair, signs in self._allowed().items() for sign in signs[::-1] if sign]
        terms += [Term(SIGNAL, self.input, 1)] if self.input else []
        if self.kinetics.basal is not None:
            pairs = itertools.product(self.nodes, (1, -1))
            terms += [Term(BASAL, node, sign) for node, sign in pairs if (node, sign) != (self.input, 1)]
        return terms

    def _present(self, terms: Sequence[Term], found: np.ndarray) -> np.ndarray:
        """Networks × terms."""
        present = np.ones((len(found), len(terms)), bool)
        for column, (source, target, sign) in enumerate(terms):
            into = found[:, :, self._place(target)] == sign
            if source != SIGNAL:
                present[:, column] = ~into.any(axis=1) if source == BASAL else into[:, self._place(source)]
        return present

    def _wirings(self, renamings: Sequence[Sequence[int]]) -> np.ndarray:
        from viaspace.analyses import require_few

        allowed = list(self._allowed().values())
        most = len(allowed) if self.most_links is None else min(self.most_links, len(allowed))
        if (count := wirings.count(allowed, most)) > MOST_TRIED:
            require_few(count, f"Before any path is asked for, {len(self.nodes)} nodes give", REMEDY)
        found = wirings.every(allowed, most, len(self.nodes))
        for source, target in self.paths:
            found = found[wirings.have_path(found, self._place(source), self._place(target))]
        if not len(found := wirings.distinct(found, renamings[1:])):
            raise viaspace.UserError("No network has the required links and paths. Allow more links.")
        require_few(len(found), f"{len(self.nodes)} nodes give", REMEDY)
        return found

    def _renamings(self, study: viaspace.Study | None) -> list[tuple[int, ...]]:
        """The orders of the nodes that change nothing about the problem, their own first."""
        named, values = {self.input, *self.output}, {}
        if study is not None:
            named |= set(re.findall("[A-Za-z0-9]+", str(study.uncalibrated_cost.table())))
            values = {**study.box.parameters, **study.setup.fixed}
        allowed, levels, paths = self._allowed(), self._levels(), {(*pair,) for pair in self.paths}

        def changes_nothing(new: dict[str, str]) -> bool:
            def renamed(name: str) -> str:
                return "_".join(new.get(part, part) for part in name.split("_"))

            return (
                all(new[node] == node for node in new if node in named)
                and all(allowed[new[a], new[b]] == signs for (a, b), signs in allowed.items())
                and {(new[source], new[target]) for source, target in paths} == paths
                and all(
                    {renamed(name): each for name, each in own.items()} == own for own in (levels, values)
                )
            )

        return [
            order
            for order in itertools.permutations(range(len(self.nodes)))
            if changes_nothing({node: self.nodes[to] for node, to in zip(self.nodes, order, strict=True)})
        ]
