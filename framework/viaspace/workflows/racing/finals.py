"""The end of a race: ordinary runs of the best structures, and one figure for each structure."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from viaspace.analyses import Family
from viaspace.analyses.parts import CompareSettings
from viaspace.workflows.racing.drawing import TRUST, Guesses, Tally
from viaspace.workflows.racing.heats import Heats
from viaspace.workflows.racing.levels import CLEAR
from viaspace.workflows.racing.walking import Neighbours

MOST_RUNS = 2  # for each of the best, as a run's fresh figure may put another structure ahead
APART = 4.0  # standard errors between a run and the draws before it, from which that is pointed out

Facts = dict[str, Any]


class Standings(NamedTuple):
    """For each structure."""

    fractions: np.ndarray
    rel_errors: np.ndarray
    is_measured: np.ndarray
    """Whether its figure rests on fresh draws or a converged run alone. The others were dropped."""
    order: np.ndarray
    """Not for each structure, but the structures from the best to the worst."""


def finals(
    heats: Heats, family: Family, settings: CompareSettings, explore: Callable[[int], Facts]
) -> tuple[Standings, dict[int, Facts]]:
    """Explore structures until the best all have a run."""
    neighbours = Neighbours.of(family.choices, np.arange(len(family.names)))
    guesses, fresh, runs = Guesses(*heats.walked, neighbours), Tally(*heats.fresh), dict[int, Facts]()  # type: ignore[call-arg]
    has_start = np.isin(np.arange(len(family.names)), heats.starts[:, 0])
    while True:
        now = _standings(heats, guesses, runs, has_start, settings)
        hopes = now.fractions * np.where(
            now.is_measured, 1, np.exp(2 * np.nan_to_num(now.rel_errors).clip(max=TRUST))
        )
        leaders = now.order[np.argsort(-hopes[now.order], kind="stable")[: settings.best]].tolist()
        waiting = [
            n for n in leaders if n not in runs and (hopes[n] or has_start[n]) and family.varied[n].any()
        ]
        if not waiting:
            return now, runs
        if len(runs) >= MOST_RUNS * settings.best:
            return _measured_first(now, settings.best), runs
        index = waiting[0]
        runs[index] = facts = explore(index)
        drawn, error = fresh.fractions[index], fresh.fractions[index] * min(fresh.rel_errors[index], 1)
        if drawn and abs(facts["fraction"] - drawn) > APART * np.hypot(error, facts["fraction_error"]):
            facts["warnings"].append(f"Its run gave {facts['fraction']:.3g}, but uniform draws {drawn:.3g}.")
        if facts["ending"] == "wall time":
            return _standings(heats, guesses, runs, has_start, settings), runs


def _measured_first(now: Standings, best: int) -> Standings:
    """Among many near equals, luck lifts some rough figures. Those within their error of the last of the
    `best` measured ones are lowered to it."""
    if not len(leaders := np.sort(now.fractions[now.is_measured])[-best:]):
        return now
    is_lucky = ~now.is_measured & (now.fractions * np.exp(-now.rel_errors) < leaders[0])
    fractions = np.where(is_lucky, np.minimum(now.fractions, leaders[0]), now.fractions)
    order = now.order[np.lexsort((~now.is_measured[now.order], -fractions[now.order]))]
    return now._replace(fractions=fractions, order=order)


@np.errstate(divide="ignore", invalid="ignore")
def _standings(
    heats: Heats,
    guesses: Guesses,
    runs: Mapping[int, Facts],
    has_start: np.ndarray,
    settings: CompareSettings,
) -> Standings:
    """An estimate with the relative error e counts as 1/e² hits, so that estimates can be added up."""
    fresh, survey = Tally(*heats.fresh), Tally(*heats.survey)
    worth = (fresh.draws + 1) / (fresh.draws - fresh.hits + 1)
    hits, draws = fresh.hits * worth, fresh.draws * worth
    is_measured = fresh.rel_errors <= settings.rel_error
    for index, facts in runs.items():
        if facts["fraction"] > 0 and facts["rel_error"] < np.inf:
            has_converged = facts["ending"] == "converged"
            own = max(facts["rel_error"], 1e-6 if has_converged else TRUST) ** -2
            hits[index], draws[index] = hits[index] + own, draws[index] + own / facts["fraction"]
            is_measured[index] |= has_converged
    walked = guesses.anchored(hits, draws)
    is_rough = ~is_measured & (fresh.hits < CLEAR)
    rough_hits = np.where(walked > 0, guesses.hits, survey.hits) * is_rough
    rough_draws = np.where(walked > 0, rough_hits / walked, survey.draws) * is_rough
    hits, draws = hits + rough_hits, draws + rough_draws
    order = np.lexsort((heats.lowest, ~has_start, -hits / draws))
    return Standings(hits / draws, np.where(hits > 0, hits**-0.5, np.nan), is_measured, order)
