"""The loop of the estimator. Two replicates walk and learn apart, and each judges the other's density.

Once in a round their chains may jump to either density, so that a part that one has found reaches the other.
"""

import itertools
import math
from collections import deque
from collections.abc import Generator, Sequence
from typing import TypeVar

import numpy as np

from viaspace import Estimate, Estimates, Search
from viaspace_plugins.estimators.bridge.density import SPARSITY
from viaspace_plugins.estimators.bridge.population import Draws
from viaspace_plugins.estimators.bridge.replicate import Replicate
from viaspace_plugins.estimators.bridge.tally import GROUPS, Round, Tally, tally, with_largest_signs
from viaspace_plugins.estimators.uniform import Uniform

T = TypeVar("T")
SWEEPS, MOST_SWEEPS = 8, 64  # in a round
GROWTH = 0.05  # of the sweeps so far, in a round
FEWEST_ROUNDS = 4
WATCHED = 4  # successive tallies, all of whose signs count
SNAPSHOTS = 8  # of the chains, which are the points that an estimate hands on
TOO_LARGE = 0.25  # a sign of this size is no longer an error, but a doubt of the whole estimate
CERTAIN = 3.0  # standard errors
MISS_SWEEPS = 40
OVERFIT, SPARSITIES = 0.04, (0.01, 0.3)
TRIALS = (100, 900, 9000)  # uniform draws
AMPLE = 10  # viable ones among them, from which counting is quicker than a bridge
OFTEN = 0.05  # the share of them that may fail; a failure takes far longer than any other evaluation


def estimates(search: Search, chains: int) -> Estimates:
    chains = GROUPS * math.ceil(max(chains, search.batch_size / 2) / GROUPS)
    is_viable = search.costs < search.threshold
    known = search.points[is_viable], search.costs[is_viable]
    search.forget()
    is_ample, often_fails = yield from _tried_uniformly(search)
    if is_ample and not search.is_weighted:
        yield from Uniform().estimate(search)
    pair = [Replicate(search, chains, rng) for rng in search.rng.spawn(2)]
    yield from _together([each.start(*known, often_fails) for each in pair])
    rounds, ends, snapshots = list[list[Round]](), [0], list[np.ndarray]()
    recent, tallies, sparsity = deque[Draws](maxlen=MISS_SWEEPS), deque[Tally](maxlen=WATCHED), SPARSITY
    while True:
        sweeps = int(np.clip(GROWTH * ends[-1], SWEEPS, MOST_SWEEPS))
        rounds.append((yield from _round(search, pair, sweeps, recent)))
        ends.append(ends[-1] + sweeps)
        snapshots.append(np.vstack([np.column_stack(each.population.sample) for each in pair]))
        quarter, half = np.searchsorted(ends, [ends[-1] / 4, ends[-1] / 2])
        snapshots[:half] = [np.empty(0)] * half
        windows = ([*zip(*each, strict=True)] for each in (rounds[quarter:half], rounds[half:]))
        if len(rounds) >= FEWEST_ROUNDS and (found := tally(*windows)):
            tallies.append(found)
            yield _estimate(search, tallies, snapshots[half:], recent)
        both, populations = pair[0].density.joined(pair[1].density), [each.population for each in pair]
        yield from _together([each.jump(both, both.log_density(each.sample[0])) for each in populations])
        for each in pair:
            each.learn(sweeps, sparsity)
        sparsity = _adapted(sparsity, pair)


def _adapted(sparsity: float, pair: Sequence[Replicate]) -> float:
    """Densities that favour their own states are kept simpler. If only one does, its chains are narrower."""
    overfit = min(each.overfit(other.population.sample[0]) for each, other in itertools.permutations(pair))
    return float(np.clip(sparsity * 1.5 ** np.clip(overfit / OVERFIT - 1, -1, 1), *SPARSITIES))


def _tried_uniformly(search: Search) -> Generator[np.ndarray, np.ndarray, tuple[bool, bool]]:
    """Whether much of the cube is viable, and whether much of it fails."""
    hits, failures = search.viable_count, search.failure_count
    for count, drawn in zip(TRIALS, itertools.accumulate(TRIALS), strict=True):
        yield search.rng.random((count, search.dimension))
        is_ample, often_fails = (
            search.viable_count - hits >= AMPLE,
            search.failure_count - failures > OFTEN * drawn,
        )
        if is_ample or often_fails:
            break
    return is_ample, often_fails


def _round(
    search: Search, pair: Sequence[Replicate], sweeps: int, recent: deque[Draws]
) -> Generator[np.ndarray, np.ndarray, list[Round]]:
    weights = np.empty((2, 2, sweeps, pair[0].population.jumpers))
    jumped = np.zeros(weights.shape[::3], bool)
    for sweep in range(sweeps):
        draws = yield from _together([each.sweep() for each in pair])
        recent.extend(draws)
        for own, other in itertools.permutations(range(2)):
            (points, costs), jumped[own] = pair[own].population.sample, jumped[own] | draws[own].taken
            logs = pair[other].density.log_density(points)
            weights[own, 0, sweep] = search.log_target(draws[other].costs) - draws[other].log_densities
            weights[own, 1, sweep] = search.log_target(costs) - logs
    return [Round(weights[own, 0], weights[own, 1], jumped[own]) for own in range(2)]


def _estimate(
    search: Search, tallies: Sequence[Tally], snapshots: list[np.ndarray], recent: Sequence[Draws]
) -> Estimate:
    found = with_largest_signs(tallies)
    states = np.vstack(snapshots[:: -math.ceil(len(snapshots) / SNAPSHOTS)])
    states = states[np.unique(states.sum(axis=1), return_index=True)[1]]  # a chain may not have moved
    points, costs, logs, _ = map(np.concatenate, zip(*recent, strict=True))
    missed = (costs >= search.threshold) & (costs < np.inf)
    shares = np.exp(np.minimum(-logs[missed] - found.log_fraction, 200)) / len(costs)
    signs = {
        "The estimate is still changing": found.rise,
        "The two replicates disagree": found.disagreement,
        "The chains and the independent draws disagree": found.tilt,
        "Some chains are stuck where independent draws do not reach": found.stuck,
    }
    worst = max(signs, key=lambda sign: abs(signs[sign]))
    doubt = worst if len(tallies) == WATCHED else "The run is too short to show that the estimate has settled"
    return Estimate(
        log_fraction=found.log_fraction if search.is_weighted else min(found.log_fraction, 0.0),
        rel_error=found.rel_error,
        points=states[:, :-1],
        weights=np.ones(len(states)),
        costs=states[:, -1],
        doubts=(f"{doubt}, so the volume is not known yet.",)
        * (found.unexplained > TOO_LARGE or len(tallies) < WATCHED),
        log_lower_bound=found.log_lower_bound,
        may_be_larger=max(found.rise, found.tilt, abs(found.disagreement)) > CERTAIN * found.sampling,
        misses=points[missed],
        miss_costs=costs[missed],
        miss_weights=shares * len(states),
    )


def _together(
    parts: Sequence[Generator[np.ndarray, np.ndarray, T]],
) -> Generator[np.ndarray, np.ndarray, list[T]]:
    """Run some generators with their requests joined into one batch, and give what each returns."""
    results, replies = dict[int, T](), dict[int, np.ndarray | None].fromkeys(range(len(parts)))
    while True:
        requests = {}
        for index, costs in replies.items():
            try:
                requests[index] = parts[index].send(costs)  # type: ignore[arg-type]
            except StopIteration as stop:
                results[index] = stop.value
        if not requests:
            return [results[index] for index in range(len(parts))]
        points = np.vstack([*requests.values()])
        costs = (yield points) if len(points) else np.empty(0)
        cuts = np.cumsum([len(each) for each in requests.values()])[:-1]
        replies = dict(zip(requests, np.split(costs, cuts), strict=True))
