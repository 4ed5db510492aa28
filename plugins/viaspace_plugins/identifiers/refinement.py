"""Errors-in-variables fits of many structures at once, by the Gauss–Helmert method.

Each step linearises the equation around the current curves, minimises rᵀC⁻¹r over the parameters, and
moves all curves to the likeliest ones that obey the equation. At convergence the primary is the
equation's periodic solution, so this is a fit in the time domain that needs no integrator.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from viaspace.identification import Term
from viaspace_plugins.identifiers.collocation import Curve, Library, differentiation
from viaspace_plugins.identifiers.screening import Guesses

BACKGROUND_CENTRE, BACKGROUND_WIDTH = 1.0, 1.8
"""The prior of the logit of a background's share of its ceiling."""
LARGEST_SIZE = 30.0
"""The width of a weak prior on a term's size, in multiples of the primary's mean level per radian."""
LONGEST_STEP = 1.2
"""In log K and in the logit of a background."""
MARGIN = 25.0
"""A fit that cannot come this close to the best χ², nor be accepted, is given up."""
FIRMLY = 1e8
"""How much more a limit weighs than all else that bears on its parameter."""


@dataclass(frozen=True)
class Refined:
    """One fit in each row. Rates are per radian."""

    misfit: np.ndarray
    """χ², without the priors of the parameters."""
    deviance: np.ndarray
    """Minus twice the log of the evidence, up to a constant."""
    determined: np.ndarray
    """How many parameters the data, and not their priors, set."""
    is_unstable: np.ndarray
    start: np.ndarray
    background: np.ndarray
    k: np.ndarray
    k_error: np.ndarray
    log_constant: np.ndarray
    log_constant_error: np.ndarray


@dataclass(frozen=True)
class _State:
    rows: np.ndarray
    """Which of the guesses are still being fitted."""
    size: np.ndarray | None
    """Each k times the mean of its term. Unlike k, it changes little with K."""
    shape: np.ndarray
    """Each log K, then the logits of the backgrounds."""
    u: np.ndarray
    v: np.ndarray


def refine(
    library: Library,
    x: Curve,
    ys: Sequence[Curve],
    guesses: Guesses,
    contests: np.ndarray,
    survivors: Sequence[int],
    tolerated: float,
) -> Refined:
    """Fit each guess. Rows of one contest compete, and at most so many `survivors` go on after each step.

    Of those, a χ² up to `tolerated` is always fitted to the end. The others get no deviance.
    """
    count = len(guesses.k)
    shape = np.hstack(
        [guesses.log_constant.reshape(count, -1), logit(np.clip(guesses.background, 0.05, 0.99))]
    )
    state = _State(np.arange(count), None, shape, np.tile(x.guess, (count, 1)), guesses.v)
    like = [guesses.background, guesses.k, guesses.k, guesses.log_constant, guesses.log_constant]
    result = Refined(*np.zeros((5, count)), *(np.zeros(each.shape) for each in like))
    costs, prices = np.full(count, np.inf), 2 * library.intricacy[guesses.structure]
    result.deviance[:] = np.inf
    for step, most in enumerate([*survivors, 0]):
        rows, linear = state.rows, _Linearised(library, x, ys, guesses, state)
        settled = linear.is_full_step & (np.abs(linear.cost - costs[rows]) < 0.05 + 0.003 * linear.cost)
        costs[rows] = linear.cost
        best = np.full(contests.max() + 1, np.inf)
        np.minimum.at(best, contests, costs)
        # Early steps are far from the solution, and their χ² can still fall a long way.
        leeway = 1 + np.where(linear.is_full_step, 30, 150) / 3**step
        hopeful = linear.hope < np.maximum(best[contests[rows]] + MARGIN, tolerated) * leeway
        going = hopeful & ~settled & np.isfinite(linear.cost) & (most > 0)
        if not going.all():
            linear.record(~going, result)
        order = np.lexsort((linear.hope + prices[rows], ~going, contests[rows]))
        places = np.arange(len(rows)) - contests[rows][order].searchsorted(contests[rows][order])
        going[order[places >= most]] = False
        if not going.any():
            break
        state = linear.advanced(going)
    return result


class _Linearised:
    """The residual r = du/dφ - g(u, v, θ) around a state, and the step that follows.

    The parameters θ are the sizes of the terms, then the shape parameters.
    """

    def __init__(
        self, library: Library, x: Curve, ys: Sequence[Curve], guesses: Guesses, state: _State
    ) -> None:
        self.library, self.x, self.ys, self.state = library, x, ys, state
        self.guesses = guesses[state.rows]
        self.members = library.members[self.guesses.structure]
        self.terms, self.signals = self.members.shape[1], 1 + len(ys)
        self.limits = library.limits[:, self.members]
        self._evaluate()
        self._solve(self._covariance(), *self._priors())

    def _levels(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each signal without its background, from exp(u) and exp(v)."""
        curves = zip((self.x, *self.ys), (u, *v.swapaxes(0, 1)), self.background.T, strict=True)
        return tuple(curve.above(excess, background[:, None]) for curve, excess, background in curves)

    def _evaluate(self) -> None:
        x, state, signals = self.x, self.state, self.signals
        self.x_excess, self.y_excess = np.exp(state.u), np.exp(state.v)
        shares = expit(state.shape[:, -signals:])
        self.has_background = self.guesses.background.any(axis=1, keepdims=True)
        self.background = shares * [each.ceiling for each in (x, *self.ys)] * self.has_background
        self.pushes = -self.background * (1 - shares)
        levels = np.array(self._levels(self.x_excess, self.y_excess))
        self.level = np.abs(levels[0]).mean(axis=1)

        # Axes: the value and its slopes by each signal and each log K; row; term; phase.
        self.log_constant = (
            state.shape[:, :-signals].reshape(*self.members.shape, -1).clip(*self.limits[..., 1:])
        )
        self.parts = parts = _terms(self.library, self.members, levels, np.exp(self.log_constant))
        self.means = np.abs(parts[0]).mean(axis=2) + 1e-300
        self.k = (self.guesses.k if state.size is None else state.size / self.means).clip(
            *self.limits[..., 0]
        )
        self.size = self.k * self.means
        weighted = parts * self.k[:, :, None]
        sums = weighted[: 1 + signals].sum(axis=2)
        g = sums[0] / self.x_excess
        self.by_u, self.by_v = sums[1] - g, sums[2:].swapaxes(0, 1) * self.y_excess / self.x_excess[:, None]
        moved = (self.by_v * (self.guesses.v - state.v)).sum(axis=1)
        self.residual = x.slope - g - self.by_u * (x.u - state.u) - moved

        # A shape parameter changes a term's form at a fixed size, so its effect on the mean is taken out.
        self.signs = np.sign(parts[0])
        self.drift = np.einsum("pbtm,btm->pbt", parts[1:], self.signs) / len(x.u) / self.means
        reshaping = weighted[1:] - weighted[0] * self.drift[..., None]
        by_background = reshaping[:signals].sum(axis=2).swapaxes(0, 1) * self.pushes[:, :, None]
        by_constant = reshaping[signals:].transpose(1, 2, 0, 3).reshape(len(g), -1, len(x.u))
        by_size = parts[0] / self.means[:, :, None]
        self.design = np.concatenate([by_size, by_constant, by_background], axis=1) / self.x_excess[:, None]

    def _covariance(self) -> np.ndarray:
        """C = Jx Σx Jxᵀ + Jy Σy Jyᵀ for each driver, where Jx is d/dφ - ∂g/∂u and Jy is -∂g/∂v."""
        x = self.x
        result = np.empty((*self.by_u.shape, len(x.u)))
        for rows in (slice(first, first + 32) for first in range(0, len(result), 32)):  # to stay in the cache
            a = self.by_u[rows]
            covariance = np.multiply(a[:, :, None], x.covariance, out=result[rows])
            covariance -= x.cross_covariance
            covariance *= a[:, None, :]
            part = a[:, :, None] * x.cross_covariance.T
            covariance -= part
            for y, b in zip(self.ys, self.by_v[rows].swapaxes(0, 1), strict=True):
                np.einsum("bm,bn->bmn", b, b, out=part)
                part *= y.covariance
                covariance += part
            covariance += x.slope_covariance
        np.einsum("bmm->bm", result)[:] *= 1.001  # the equation need not hold to the last digit
        return result

    def _priors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each parameter's distance from the centre of its prior, in widths, and those widths."""
        xs, *ys = self._levels(np.exp(self.x.guess), np.exp(self.guesses.v))
        scales = self.library.constants[self.members].reshape(len(xs), -1)
        centre, width = (
            np.take_along_axis(a, scales, 1) for a in self.library.constant_priors(xs, tuple(ys))
        )
        constants = (self.log_constant.reshape(scales.shape) - centre) * (scales >= 0)
        backgrounds = (self.state.shape[:, -self.signals :] - BACKGROUND_CENTRE) * self.has_background
        size_width = np.repeat(LARGEST_SIZE * self.level[:, None], self.terms, axis=1)
        widths = np.hstack([size_width, width, np.full_like(backgrounds, BACKGROUND_WIDTH)])
        return np.hstack([self.size, constants, backgrounds]) / widths, widths

    def _gradients(self, rows: np.ndarray | slice) -> np.ndarray:
        """Of each k and then each log K by θ: rows × coefficients × parameters."""
        k, drift, terms, signals = self.k[rows], self.drift[:, rows], self.terms, self.signals
        count, own = terms * (1 + len(drift) - signals), np.arange(terms)
        gradients = np.tile(np.eye(count, count + signals), (len(k), 1, 1))
        gradients[:, own, own] = 1 / self.means[rows]
        for place, each in enumerate(drift[signals:]):
            gradients[:, own, terms + own * (len(drift) - signals) + place] = -k * each
        gradients[:, :terms, -signals:] = (
            -k[:, :, None] * np.moveaxis(drift[:signals], 0, 2) * self.pushes[rows, None]
        )
        return gradients

    def _within_limits(self, step: np.ndarray, pull: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The best step that breaks no limit. The coefficient that is furthest beyond one is held first."""
        now = np.hstack([self.k, self.log_constant.reshape(len(step), -1)])
        low, high = (
            np.hstack([each[..., 0], each[..., 1:].reshape(len(step), -1)]) - now for each in self.limits
        )
        gradients = np.nan_to_num(self._gradients(slice(None)) * widths[:, None]).clip(-1e100, 1e100)
        lengths = np.linalg.norm(gradients, axis=2) + 1e-300
        gradients, low, high = gradients / lengths[..., None], low / lengths, high / lengths
        information, pull, is_free = self.information.copy(), pull.copy(), np.ones(now.shape, bool)
        firmness = FIRMLY * np.einsum("bcp,bpq,bcq->bc", gradients, information, gradients)
        for _ in range(now.shape[1]):
            change = np.einsum("bcp,bp->bc", gradients, step)
            allowed = change.clip(low, high)
            excess = np.nan_to_num(np.abs(change - allowed)) * np.sqrt(firmness) * is_free
            if not len(rows := np.flatnonzero(excess.any(axis=1))):
                break
            held = rows, excess[rows].argmax(axis=1)
            firm, is_free[held] = firmness[held][:, None] * gradients[held], False
            information[rows] += firm[:, :, None] * gradients[held][:, None]
            pull[rows] += firm * allowed[held][:, None]
            step[rows] = (np.linalg.pinv(information[rows], 1e-15, True) @ pull[rows, :, None])[:, :, 0]
        return step

    def _solve(self, covariance: np.ndarray, offsets: np.ndarray, widths: np.ndarray) -> None:
        columns = np.concatenate([self.residual[:, None], self.design * widths[:, :, None]], axis=1)
        # One singular matrix would fail the whole batch.
        extent = np.einsum("bmm->b", covariance) + (columns**2).sum(axis=(1, 2)) + (offsets**2).sum(axis=1)
        broken = ~(extent < 1e100)
        covariance[broken], columns[broken] = np.eye(covariance.shape[1]), 0
        whitened = np.linalg.solve(covariance, columns.mT)
        products = columns @ whitened
        self.information = products[:, 1:, 1:] * (1 + 1e-10 * np.eye(widths.shape[1])) + np.eye(
            widths.shape[1]
        )
        pull = products[:, 1:, 0] - offsets
        step = np.linalg.solve(self.information, pull[:, :, None])[:, :, 0]
        self.hope = products[:, 0, 0] + (offsets**2 - pull * step).sum(axis=1)
        """The cost after a step of any length."""
        if self.library.is_limited:
            step = self._within_limits(step, pull, widths)
        excess = np.abs(step * widths)[:, self.terms :].max(axis=1) / LONGEST_STEP
        step /= np.maximum(excess, 1)[:, None]
        mixture = np.hstack([np.ones((len(step), 1)), -step])
        self.multiplier = np.einsum("bmp,bp->bm", whitened, mixture)
        self.misfit = np.einsum("bp,bpq,bq->b", mixture, products, mixture)
        cost = self.misfit + ((offsets + step) ** 2).sum(axis=1)
        self.cost = np.where(broken | np.isnan(cost), np.inf, cost)
        self.covariance, self.widths, self.step, self.is_full_step = (
            covariance,
            widths,
            step * widths,
            excess <= 1,
        )

    def advanced(self, going: np.ndarray) -> _State:
        x, state, terms = self.x, self.state, self.terms
        u = x.u - self.multiplier @ x.cross_covariance + (self.by_u * self.multiplier) @ x.covariance
        pulls = [(self.by_v[:, i] * self.multiplier) @ y.covariance for i, y in enumerate(self.ys)]
        v = self.guesses.v + np.stack(pulls, axis=1)
        du, dv = np.clip(u - state.u, -1, 1), np.clip(v - state.v, -1, 1)
        changes = np.concatenate([(du * self.x_excess)[:, None], dv * self.y_excess], axis=1)
        moved = np.einsum("sbtm,bsm->btm", self.parts[1 : 1 + self.signals], changes)
        growth = np.clip((moved * self.signs).mean(axis=2) / self.means, -1, 1)
        size = (self.size + self.step[:, :terms]) * np.exp(growth)
        shape = np.hstack([self.log_constant.reshape(len(u), -1), state.shape[:, -self.signals :]])
        arrays = state.rows, size, shape + self.step[:, terms:], state.u + du, state.v + dv
        return _State(*(array[going] for array in arrays))

    def record(self, done: np.ndarray, result: Refined) -> None:
        rows, terms, widths, k = self.state.rows[done], self.terms, self.widths[done], self.k[done]
        inverse = np.linalg.inv(self.information[done])
        covariance = inverse * widths[:, :, None] * widths[:, None, :]
        gradients = self._gradients(done)
        errors = np.sqrt(((gradients @ covariance) * gradients).sum(axis=2))
        result.k[rows], result.k_error[rows] = k, errors[:, :terms]
        result.log_constant[rows] = self.log_constant[done]
        result.log_constant_error[rows] = errors[:, terms:].reshape(self.log_constant[done].shape)
        result.background[rows] = self.background[done]
        result.start[rows] = self.x.base + self.x_excess[done, 0]
        result.determined[rows] = widths.shape[1] - np.einsum("bpp->b", inverse)
        result.misfit[rows] = np.where(np.isfinite(self.cost[done]), self.misfit[done], np.inf)
        deviance, result.is_unstable[rows] = self._evidence(done)
        result.deviance[rows] = np.where(np.isfinite(deviance), deviance, np.inf)

    def _evidence(self, done: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Laplace's approximation of the deviance, and whether the periodic solution repels."""
        points = len(self.x.u)
        # For the evidence, a size is log-uniform over a factor of about 50, down to what the slope needs.
        needed = np.abs(self.x.slope * np.exp(self.x.u)).mean()
        sizes = np.log((self.size[done] ** 2 + needed**2) / self.widths[done, : self.terms] ** 2) + 2
        # A neutral equation, as Lotka and Volterra's, leaves its level free and has a singular Jacobian.
        # It is charged for that level as one that relaxes slowly is for its balance of terms.
        growth, slow = self.by_u[done].mean(axis=1), 0.5 * needed / self.level[done]
        rates = self.by_u[done] - ((growth + slow) * (np.abs(growth) < slow))[:, None]
        jacobian = np.nan_to_num(differentiation(points) - rates[:, :, None] * np.eye(points))
        deviance = (
            self.cost[done]
            + np.linalg.slogdet(self.covariance[done])[1]
            - 2 * np.linalg.slogdet(jacobian)[1]
            + np.linalg.slogdet(self.information[done])[1]
            + (sizes * (self.members[done] >= 0)).sum(axis=1)
        )
        return deviance, growth > slow / 2


def _terms(library: Library, members: np.ndarray, levels: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """Each term of each row, with its slopes. Those of one formula are sorted together, for speed."""
    order = np.argsort(members, axis=None)
    ends = members.ravel()[order].searchsorted(np.arange(len(library.terms) + 1)).tolist()
    signals = levels[:, order // members.shape[1]]
    constants = constants.reshape(len(order), -1)[order].T[..., None]
    parts = np.zeros((1 + len(signals) + len(constants), *signals.shape[1:]))
    for term, first, last in zip(library.terms, ends, ends[1:], strict=False):
        if first < last:
            own = slice(first, last)
            for part, each in _with_slopes(term, signals[:, own], constants[: len(term.scales), own]):
                parts[part, own] = each
    return parts[:, order.argsort()].reshape(len(parts), *members.shape, -1)


def _with_slopes(term: Term, signals: np.ndarray, constants: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """A term's value (0), and its derivatives by the signals that it holds (from 1 on) and by each log K."""
    step, arguments, count = 1e-6, [*signals, *constants], len(signals)
    function = term.function(count - 1)
    value = function(*arguments)
    yield 0, value
    for place in (0, *(1 + each for each in term.drivers), *range(count, len(arguments))):
        change, moved = step * arguments[place], arguments.copy()
        moved[place] = moved[place] + change
        yield 1 + place, (function(*moved) - value) / (change if place < count else step)
