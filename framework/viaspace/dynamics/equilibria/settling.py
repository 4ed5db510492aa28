"""From where runs stand to the steady states that they reach, or circle."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from viaspace.dynamics.courses import in_groups
from viaspace.dynamics.equilibria.courses import PIECES, Course, Way, has_events, most_at_once, time_scales
from viaspace.dynamics.equilibria.flow import TINY, Flow, Stability, applied, inverted, linearised
from viaspace.simulation import Runs

FAR = 1e9  # time scales: how far ahead a timed input is looked for
NEAR = 1e6  # time scales: enough to begin with, where no input can come
EXTENSIONS = 3  # how often a run's end is put off before Newton's method is believed
AT_REST, CREEPING = 1e-4, 1e-2  # late changes, as shares of the amount
RESOLVED = 1e-10  # a motion that is so much slower than the fluxes it is left from drowns in their rounding
PIECES_TO_REST = 7
DAMPED = 0.9  # of its swing in one piece: a run that keeps more would still ring when the steps run out
GLANCES = (150, 150)  # the first pieces where inputs never end: to a steady state, and away from it
PATIENCE = 3  # pieces that ring: before an input, after it, and one to spare


def come_to_rest(runs: Runs) -> None:
    """Take each run on until no state changes any more, and fail those that do not get there.

    A run is at rest when its states have stood still while its time grew tenfold, and their rates leave
    them nowhere to go, however slowly. A run that timed inputs drive is first followed far past its own
    time scale. The steady state need not be stable, if the run stays on it.
    """
    if runs.states:
        with np.errstate(all="ignore"):
            in_groups(runs, most_at_once(runs), _come_to_rest)


def _come_to_rest(runs: Runs) -> np.ndarray:
    way = Way(runs, 10 * runs.time + (FAR if runs.model.is_forced else NEAR) * time_scales(runs))
    for most in PIECES[:PIECES_TO_REST]:
        course = way.follow(most)
        change = way.change.max(axis=1)
        way.runs.fail(way.runs_away, "The model grows without bound, and does not come to rest.")
        if np.count_nonzero(rests := change <= AT_REST):
            rests &= _has_nowhere_to_go(*linearised(way.runs, way.end, way.sizes), way.scale)
        if not np.count_nonzero(goes_on := ~(rests | way.runs.failed)):
            break
        # Rounding limits the solver's steps, so it cannot follow the slowest motion to its end.
        if (stalls := goes_on & ~way.has_arrived & (change <= CREEPING) & ~way.rings(course)).any():
            end = way.end[stalls]
            flow, *_ = Flow.at(way.runs.keep(stalls), end, way.sizes[stalls], way.is_signed[stalls], None)
            found, jacobian = _solved(flow, [end])
            flow.place(np.where(Stability.of(jacobian, flow.free).is_stable[:, None], found, end))
        way.extend(way.has_arrived)
        way.keep(goes_on)
    else:
        way.runs.fail(np.ones(len(way.runs), bool), "The model does not come to rest.")
    return runs.failed


def rests_by(runs: Runs, until: float) -> np.ndarray:
    """Take each run on to `until`, and say whether its states have stood still since half of that time.

    One that rings without dying down, or needs more steps than `come_to_rest` allows, is left where it is.
    """
    rests, going = np.zeros(len(runs), bool), np.arange(len(runs))
    for end in (until / 2, until):
        halfway = runs.amounts()
        if len(going):
            (part := runs.keep(going)).steps(end, (), PIECES[0])
            if (is_late := ~(part.has_reached(end) | part.failed)).any():
                in_groups(part.keep(is_late), most_at_once(runs), partial(_followed_while_damped, until=end))
            going = going[part.has_reached(end)]
    rests[going] = (np.abs(runs.amounts() - halfway) <= AT_REST * runs.scales()).all(axis=1)[going]
    return rests


@np.errstate(all="ignore")
def _followed_while_damped(runs: Runs, until: float) -> np.ndarray:
    way, earlier = Way(runs, np.full(len(runs), until)), np.full(len(runs), np.inf)
    for _ in range(sum(PIECES[:PIECES_TO_REST]) // PIECES[0]):
        lowest, highest = (course := way.follow(PIECES[0])).extremes()
        swing = ((highest - lowest) / way.sizes).max(axis=1)
        is_undamped = way.rings(course) & (swing > DAMPED * earlier)
        if not (goes_on := ~(way.has_arrived | way.runs.failed | is_undamped)).any():
            break
        way.keep(goes_on)
        earlier = swing[goes_on]
    return runs.failed


class SteadyStates(NamedTuple):
    """What `settle` finds. Every array has the runs as its first axis."""

    flow: Flow
    course: Course
    """The first piece of each run's way."""
    amounts: np.ndarray
    """NaN for a run that has no steady state, or fails."""
    jacobian: np.ndarray
    was_reached: np.ndarray
    """Whether the simulation itself came to rest there."""
    pieces: np.ndarray
    """How many it took."""
    swing: np.ndarray
    """For a run that inputs keep moving, the widest range of a state over its size; else infinity."""
    stability: Stability

    def keep(self, which: np.ndarray) -> SteadyStates:
        """The runs in a mask, at least one."""
        if which.all():
            return self
        amounts, jacobian, was_reached, pieces, swing = (each[which] for each in self[2:-1])
        stability = Stability(*(each[which] for each in self.stability))
        flow, course = self.flow.keep(which), self.course.keep(which)
        return SteadyStates(flow, course, amounts, jacobian, was_reached, pieces, swing, stability)

    @property
    def exists(self) -> np.ndarray:
        return ~np.isnan(self.amounts[:, 0])

    @property
    def holds(self) -> np.ndarray:
        """Stable, or reached among a continuum of steady states, as when a substrate is used up."""
        return self.stability.is_stable | (self.stability.is_neutral_or_stable & self.was_reached)


def settle(
    runs: Runs,
    until: np.ndarray,
    observed: Sequence[str] = (),
    patience: float = PATIENCE,
    known: SteadyStates | None = None,
) -> SteadyStates:
    """Simulate each run to its `until`, let Newton's method finish, and leave the run at its steady state.

    Ringing is not waited out: the run goes on from the state that it circles, where only inputs or events
    can move it again. It has no steady state if they do so through `patience` pieces of its course.
    With none, inputs are taken never to end, and a run has none as soon as it leaves Newton's state.
    A state that neither a rate nor an `observed` name reads need not rest. A run that comes straight back to
    its `known` state is not examined again. See `most_at_once` for memory.
    """
    with np.errstate(all="ignore"):
        way, strikes, arrays = Way(runs, until), np.zeros(len(runs), int), None
        lengths = PIECES if patience else GLANCES + PIECES
        course = first = way.follow(lengths[0])
        if known is not None:
            away = np.maximum(way.change, np.abs(way.end - known.amounts) / way.scale)
            is_back = ((away <= AT_REST / 10) | ~known.flow.kept).all(axis=1) & known.exists & way.has_arrived
            if is_back.all():
                return known._replace(course=first)
            arrays = [each.copy() for each in (*known.flow[1:], *known[2:-1])]
            way.keep(~is_back)
            course = first.keep(~is_back)
        for number in range(1, len(lengths) + 1):
            is_glance = not patience and number == 1
            hurries = is_glance or number >= len(lengths) - 1
            flow, found, jacobian, rests, is_final, rings = _examined(way, course, observed, hurries)
            strikes[way.rows] += rings
            goes_on = ~is_final & (strikes[way.rows] < (patience or PATIENCE - 1))
            if is_glance:
                has_jumped = np.zeros(len(runs), bool)
                has_jumped[way.rows] = ~np.isnan(found[:, 0])
            elif not patience:
                goes_on &= ~has_jumped[way.rows]
            found[~is_final] = np.nan
            jacobian[np.isnan(found[:, 0])] = 0.0
            swing = np.full(len(found), np.inf)
            if runs.model.is_forced and (is_driven := ~(is_final | goes_on)).any():
                lowest, highest = course.extremes()
                swing[is_driven] = ((highest - lowest) / way.sizes * flow.kept).max(axis=1)[is_driven]
            latest = [*flow[1:], found, jacobian, rests, np.full(len(found), number), swing]
            if arrays is None:
                arrays = latest
            else:
                for whole, part in zip(arrays, latest, strict=True):
                    whole[way.rows] = part
            if number == len(lengths) or not goes_on.any():
                break
            way.keep(goes_on)
            course = way.follow(lengths[number])
        assert arrays is not None
        sizes, is_signed, kept, link, found, jacobian, rests, pieces, swing = arrays
        flow = Flow(runs, sizes, is_signed, kept, link)
        stability = Stability.of(jacobian, flow.free)
        return SteadyStates(flow, first, found, jacobian, rests, pieces, swing, stability)


def _examined(
    way: Way, course: Course, observed: Sequence[str], hurries: bool
) -> tuple[Flow, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """After a piece: the flow, steady states and Jacobians; and which runs rest, are done with, and ring."""
    flow, rates, jacobian = Flow.at(way.runs, way.end, way.sizes, way.is_signed, observed)
    failed = way.runs.failed
    change = way.change.max(axis=1, where=flow.kept, initial=0.0)
    if (rests := (change <= AT_REST) & ~(way.runs_away | failed)).any():
        rests &= _has_nowhere_to_go(rates, jacobian, way.scale)
    if rests.all():
        return flow, way.end, jacobian, rests, rests, ~rests
    found, rings, is_final = np.where(rests[:, None], way.end, np.nan), way.rings(course), rests | failed
    is_due = way.has_arrived | way.runs_away | rings | (change <= CREEPING) | hurries
    if (solves := is_due & ~is_final).any():
        found[solves], jacobian[solves] = _circled(flow.keep(solves), way, course, rings, solves)
        is_final |= _is_final(way, flow, found, jacobian, solves)
    return flow, found, jacobian, rests, is_final, rings


def patience(runs: Runs, until: np.ndarray, observed: Sequence[str] = ()) -> np.ndarray:
    """What to give `settle` for runs like these, whose inputs may end late, or never. It takes its time."""
    found = settle(runs, until, observed, len(PIECES))
    never = np.where(found.pieces == len(PIECES), 0 if runs.model.is_forced else PATIENCE - 1, PATIENCE)
    return np.where(found.exists, np.maximum(2 * found.pieces, PATIENCE), never)


def _circled(
    flow: Flow, way: Way, course: Course, rings: np.ndarray, which: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For the runs in a mask: the steady state that each is heading for or rings around, and its Jacobian."""
    guesses = [way.end[which]]
    if (rings := rings & ~way.runs_away).any():
        guesses.insert(0, np.where(rings[:, None], course.centre(), np.nan)[which])
    found, jacobian = _solved(flow, guesses)
    if has_events(flow.runs.model):
        # Newton's method knows of no events, and must not carry a run past the threshold that turns it back.
        lowest, highest = (each[which] for each in course.extremes())
        is_outside = np.maximum(lowest - found, found - highest) > CREEPING * way.scale[which]
        found[~(way.has_arrived | way.runs_away)[which] & (is_outside & flow.kept).any(axis=1)] = np.nan
    return found, jacobian


def _is_final(
    way: Way, flow: Flow, found: np.ndarray, jacobian: np.ndarray, solves: np.ndarray
) -> np.ndarray:
    """For which runs Newton's answer stands. It places the others where they go on, and gives them time."""
    model, exists = flow.runs.model, solves & ~np.isnan(found[:, 0])
    stability = Stability.of(np.where(exists[:, None, None], jacobian, 0.0), flow.free)
    is_stable, is_at_end = stability.is_stable & exists, solves & way.has_arrived & ~way.runs_away
    # A slow variable is followed until it is near, since Newton's method could leave its basin.
    is_near = ((np.abs(found - way.end) <= CREEPING * way.sizes) | ~flow.kept).all(axis=1)
    has_time = is_at_end & (way.extensions < EXTENSIONS)
    waits = has_time & ~(is_near & stability.is_neutral_or_stable)
    extends = has_time & exists & (model.is_forced | waits | ~is_stable)
    # An event may yet come, and what piles up may yet reach a threshold.
    awaits_event = has_events(model) & (is_stable | ~exists)
    can_move_on = model.is_forced | awaits_event | (is_stable & ~flow.kept.all(axis=1))
    is_final = solves & ~extends & (is_at_end | way.runs_away | ~can_move_on)
    # No run comes back from infinity, and only by resting does a forced one show that its inputs have ended.
    found[is_final & np.where(way.runs_away, is_stable, model.is_forced)] = np.nan
    flow.place(np.where(np.isnan(found) | waits[:, None], way.end, found))
    way.extend(extends)
    return is_final


def _solved(flow: Flow, guesses: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """What Newton's method finds from the first guess that works, and the Jacobian there; or NaN and 0."""
    found = np.full(flow.sizes.shape, np.nan)
    for guess in guesses:
        if (is_open := np.isnan(found[:, 0]) & ~np.isnan(guess[:, 0])).any():
            found[is_open] = flow.keep(is_open).newton(guess[is_open])
    jacobian = np.zeros(flow.link.shape)
    if (exists := ~np.isnan(found[:, 0])).any():
        jacobian[exists] = flow.keep(exists).linearised(found[exists])[1]
        is_broken = ~np.isfinite(jacobian).all(axis=(1, 2))
        found[is_broken], jacobian[is_broken] = np.nan, 0.0
    return found, jacobian


def _has_nowhere_to_go(rates: np.ndarray, jacobian: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Whether a Newton step is small.

    Each state is damped by a share of its own fluxes, so that conserved totals and continua of steady
    states need no inverse, and yet the slowest state counts as much as the fastest.
    """
    changes = jacobian * scale[:, None, :]
    fluxes = np.abs(changes).sum(axis=2) + np.abs(rates) + TINY
    damped = RESOLVED * np.eye(scale.shape[1]) - changes / fluxes[:, :, None]
    return np.abs(applied(inverted(damped), rates / fluxes)).max(axis=1) <= AT_REST / 10
