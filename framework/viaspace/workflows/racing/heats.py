"""A race before its finals: a survey, a walk, a check by libRoadRunner, and fresh draws."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from viaspace.analyses.family import sizes_of
from viaspace.driver import Driver
from viaspace.exploration.agreement import REFERENCE, SHARE_OF_ERROR, more_careful
from viaspace.workflows.racing.costs import BLOCK, family_costs, point_task
from viaspace.workflows.racing.drawing import Guesses, Tally, measured
from viaspace.workflows.racing.levels import Walked, first_level, walk
from viaspace.workflows.racing.stages import Arrays, Outcome, Stages
from viaspace.workflows.racing.walking import Neighbours

log = logging.getLogger("viaspace")

SURVEY, FEWEST_DRAWS, MOST_DRAWS = 400_000, 200, 2000  # in all, and for each structure
CHECKED = 256  # viable points that libRoadRunner judges, and as many just outside
SAMPLED = 15  # structures whose best and first draws are kept
SMALLEST, THEIR_SHARE = 20, 0.1  # the most that are drawn for in any case, and of the evaluations so far


class Heats(NamedTuple):
    """What the stages have found. An array has one entry for each structure, unless it says otherwise."""

    survey: np.ndarray
    """A `Tally`."""
    fresh: np.ndarray
    """The `Tally` of the draws that came after it."""
    effort: np.ndarray
    """All evaluations, and the failed ones."""
    lowest: np.ndarray
    """The lowest cost that was seen."""
    walked: np.ndarray
    """The walkers' estimate, and its relative error."""
    starts: np.ndarray
    """Viable points: a structure, and then a point of the cube."""
    agreement: np.ndarray
    """How many verdicts libRoadRunner checked, how many differed, and the share that they would add."""


class Disagreement(Exception):
    """The simulator's verdicts are too far from libRoadRunner's."""


def run_heats(stages: Stages) -> Heats:
    survey, first = _surveyed(stages)
    log.info("The survey found %s viable.", _count(survey.hits))
    with Driver(point_task(stages.costs, stages.box), stages.execution) as driver:
        own = stages.run("own", driver, lambda _: {"starts": _at_own_values(stages, driver)})["starts"]
        walked = walk(stages, driver, first, bool(len(own)))
    log.info("The walkers found %s viable.", _count(walked.fractions))
    agreement, fresh = _agreement(stages, walked), _measured(stages, survey, walked)
    starts = np.vstack([walked.inside, walked.seen, own])
    return Heats(
        np.array(survey), fresh, stages.effort, stages.lowest, np.array(walked[:2]), starts, agreement
    )


def _surveyed(stages: Stages) -> tuple[Tally, Arrays]:
    """The same number of uniform draws for every structure, and the walkers that they give."""
    # Where each structure must be compiled, that takes as long as the most draws do.
    size, share = stages.size, SURVEY // stages.size if stages.family.switches else MOST_DRAWS
    blocks = -(-(stages.settings.draws or int(np.clip(share, FEWEST_DRAWS, MOST_DRAWS))) // BLOCK)

    def survey(rng: np.random.Generator) -> Outcome:
        costs = np.empty((size * blocks, BLOCK))
        tally = stages.drawn(driver, np.zeros(size, int), np.full(size, blocks), costs)
        costs, leaders = costs.reshape(size, -1), np.argsort(stages.lowest, kind="stable")[:SAMPLED]
        stages.keep_samples(
            driver, leaders.repeat(2), np.outer(costs[leaders].argmin(axis=1), [1, 0]).ravel()
        )
        return first_level(stages, tally, costs, rng) | {"tally": tally}

    with stages.block_driver("Surveying, in hundreds of draws", size * blocks) as driver:
        first = stages.run("survey", driver, survey)
    return Tally(*first.pop("tally")), first


def _at_own_values(stages: Stages, driver: Driver) -> np.ndarray:
    """The structures that work at the model's own values, however small their regions; with that point."""
    family, point, structures = stages.family, stages.study.own_point(), np.arange(stages.size)
    if point is None or family.switches is None or family.nodes:
        return np.empty((0, 1 + stages.box.dimension))
    cube = np.tile(stages.box.to_cube(point), (stages.size, 1))
    return np.column_stack([structures, cube])[stages.evaluate(driver, structures, cube) < stages.threshold]


def _measured(stages: Stages, survey: Tally, walked: Walked) -> np.ndarray:
    """A structure with two hits in the survey, or one that the walkers lost, is drawn for in any case."""
    own, neighbours = stages.settings, Neighbours.of(stages.family.choices, np.arange(stages.size))
    guesses, is_entered = Guesses(*walked[:2], neighbours), survey.hits > (walked.fractions > 0)

    least = _for_the_smallest(stages, walked.fractions)

    def draw(had: np.ndarray, more: np.ndarray) -> Tally:
        label = f"Measuring {_count(more)} structures, in hundreds of draws"
        driver.progress.describe(label, int(had.sum() + more.sum()))
        return stages.drawn(driver, had + survey.draws // BLOCK, more)

    def fresh(_: np.random.Generator) -> Outcome:
        return {
            "tally": measured(
                guesses, is_entered, least, draw, own.floor, own.rel_error, own.best, stages.best_error
            )
        }

    with stages.block_driver("Measuring") as driver:
        return stages.run("fresh", driver, fresh)["tally"]


def _for_the_smallest(stages: Stages, guesses: np.ndarray) -> np.ndarray:
    """The least draws for each: the smallest that work get as many as a structure at the floor needs.

    They are part of the answer, and the walkers' guesses for them are poor, as few moves lead there.
    """
    draws, least = round(stages.settings.rel_error**-2 / stages.settings.floor), np.zeros(stages.size, int)
    count = min(SMALLEST, int(THEIR_SHARE * stages.effort[0].sum() / draws)) * bool(stages.family.elements)
    gains = (guesses < stages.settings.floor) & (guesses * draws > 0.1)  # below that it would have no hit
    order = np.lexsort((-guesses, sizes_of(stages.family.choices, bool(stages.family.nodes))))
    least[order[gains[order]][:count]] = draws
    return least


def _agreement(stages: Stages, walked: Walked) -> np.ndarray:
    """Have libRoadRunner judge viable points, and points just outside. Tighter tolerances break a tie."""
    study, rng = stages.study, np.random.default_rng([stages.seed, 3])
    if study.simulator_name == REFERENCE or study.setup.solver is None:
        return np.zeros(3)
    inside, outside = (each[rng.permutation(len(each))[:CHECKED]] for each in (walked.inside, walked.outside))
    rows = np.vstack([inside, outside])
    verdicts, differs = np.arange(len(rows)) < len(inside), np.ones(len(rows), bool)
    tighter = {key.partition(".")[2]: each for key, each in more_careful(study, False).items()}
    for options in ({"use": REFERENCE}, tighter | {"use": REFERENCE}):
        if differs.any():
            setup = replace(study.setup, solver=study.setup.solver.model_copy(update=options))
            judge = family_costs(replace(study, setup=setup, final_cost=study.calibrated_cost), stages.family)
            label = "Checking against libRoadRunner"
            with Driver(point_task(judge, stages.box), stages.execution, label=label) as driver:
                costs = driver.map(rows[differs]).values[:, 0]
            differs[differs] = (costs < stages.threshold) != verdicts[differs]
    # A move out of the region is about as likely as one that stays, and as the move back.
    gained, lost = np.count_nonzero(differs & ~verdicts), np.count_nonzero(differs & verdicts)
    shift = (gained - lost) / len(inside) if len(inside) else np.inf if gained else 0.0
    if abs(shift) > SHARE_OF_ERROR * stages.settings.rel_error and differs.sum() > bool(len(inside)):
        raise Disagreement
    return np.array([len(rows), differs.sum(), shift])


def _count(values: np.ndarray) -> str:
    return f"{np.count_nonzero(values):,}"
