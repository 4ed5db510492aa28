"""Errors-in-variables fits of many structures at once, by the Gauss–Helmert method.

Each step linearises the equation around the current curves, minimises rᵀC⁻¹r over the parameters, and
moves both curves to the likeliest ones that obey the equation. At convergence the primary is the
equation's periodic solution, so this is a fit in the time domain that needs no integrator.
"""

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
    """Each log K, then the logits of the two backgrounds."""
    u: np.ndarray
    v: np.ndarray


def refine(
    library: Library, x: Curve, y: Curve, guesses: Guesses, contests: np.ndarray, steps: int, tolerated: float
) -> Refined:
    """Fit each guess. Rows of one contest compete; a χ² up to `tolerated` is always fitted to the end."""
    count, terms = guesses.k.shape
    shape = np.hstack([guesses.log_constant, logit(np.clip(guesses.background, 0.05, 0.99))])
    state = _State(np.arange(count), None, shape, np.tile(x.guess, (count, 1)), guesses.v)
    arrays = [*np.zeros((5, count)), np.zeros((count, 2)), *np.zeros((4, count, terms))]
    result = Refined(*arrays)
    costs = np.full(count, np.inf)
    for step in range(steps):
        rows, linear = state.rows, _Linearised(library, x, y, guesses, state)
        settled = linear.is_full_step & (np.abs(linear.cost - costs[rows]) < 0.05 + 0.003 * linear.cost)
        costs[rows] = linear.cost
        best = np.full(contests.max() + 1, np.inf)
        np.minimum.at(best, contests, costs)
        # Early steps are far from the solution, and their χ² can still fall a long way.
        leeway = 1 + np.where(linear.is_full_step, 30, 150) / 3**step
        hopeful = linear.hope < np.maximum(best[contests[rows]] + MARGIN, tolerated) * leeway
        going = hopeful & ~settled & np.isfinite(linear.cost) & (step < steps - 1)
        if not going.all():
            linear.record(~going, result)
        if not going.any():
            break
        state = linear.advanced(going)
    return result


class _Linearised:
    """The residual r = du/dφ - g(u, v, θ) around a state, and the step that follows.

    The parameters θ are the sizes of the terms, then the shape parameters.
    """

    def __init__(self, library: Library, x: Curve, y: Curve, guesses: Guesses, state: _State) -> None:
        self.library, self.x, self.y, self.state = library, x, y, state
        self.guesses = guesses[state.rows]
        self.members = library.members[self.guesses.structure]
        self.terms = self.members.shape[1]
        self._evaluate()
        self._solve(self._covariance(), *self._priors())

    def _evaluate(self) -> None:
        x, y, state, terms = self.x, self.y, self.state, self.terms
        self.x_excess, self.y_excess = np.exp(state.u), np.exp(state.v)
        shares = expit(state.shape[:, terms:])
        self.has_background = self.guesses.background.any(axis=1, keepdims=True)
        self.background = shares * [x.ceiling, y.ceiling] * self.has_background
        self.pushes = -self.background * (1 - shares)
        xs, ys = (
            x.above(self.x_excess, self.background[:, :1]),
            y.above(self.y_excess, self.background[:, 1:]),
        )
        self.level = np.abs(xs).mean(axis=1)

        # Axes: the value and its slopes by x, y and log K; row; term; phase.
        self.parts = parts = np.zeros((4, *self.members.shape, len(x.u)))
        constants = np.exp(state.shape[:, :terms])
        for member in np.unique(self.members[self.members >= 0]):
            row, place = np.nonzero(self.members == member)
            found = _with_slopes(self.library.terms[member], xs[row], ys[row], constants[row, place, None])
            for part, each in zip(parts, found, strict=False):
                part[row, place] = each
        self.means = np.abs(parts[0]).mean(axis=2) + 1e-300
        self.size = self.guesses.k * self.means if state.size is None else state.size
        self.k = self.size / self.means
        weighted = parts * self.k[:, :, None]
        rate, by_x, by_y = weighted[:3].sum(axis=2)
        g = rate / self.x_excess
        self.by_u, self.by_v = by_x - g, by_y * self.y_excess / self.x_excess
        self.residual = x.slope - g - self.by_u * (x.u - state.u) - self.by_v * (self.guesses.v - state.v)

        # A shape parameter changes a term's form at a fixed size, so its effect on the mean is taken out.
        self.signs = np.sign(parts[0])
        self.drift = np.einsum("pbtm,btm->pbt", parts[1:], self.signs) / len(x.u) / self.means
        reshaping = weighted[1:] - weighted[0] * self.drift[..., None]
        by_background = reshaping[:2].sum(axis=2).swapaxes(0, 1) * self.pushes[:, :, None]
        by_size = parts[0] / self.means[:, :, None]
        self.design = np.concatenate([by_size, reshaping[2], by_background], axis=1) / self.x_excess[:, None]

    def _covariance(self) -> np.ndarray:
        """C = Jx Σx Jxᵀ + Jy Σy Jyᵀ, where Jx is d/dφ - ∂g/∂u and Jy is -∂g/∂v."""
        x, a, b = self.x, self.by_u, self.by_v
        covariance = a[:, :, None] * x.covariance
        covariance -= x.cross_covariance
        covariance *= a[:, None, :]
        part = a[:, :, None] * x.cross_covariance.T
        covariance -= part
        np.multiply(b[:, :, None], self.y.covariance, out=part)
        part *= b[:, None, :]
        covariance += part
        covariance += x.slope_covariance
        np.einsum("bmm->bm", covariance)[:] *= 1.001  # the equation need not hold to the last digit
        return covariance

    def _priors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each parameter's distance from the centre of its prior, in widths, and those widths."""
        terms, shape = self.terms, self.state.shape
        xs = self.x.above(np.exp(self.x.guess), self.background[:, :1])
        ys = self.y.above(np.exp(self.guesses.v), self.background[:, 1:])
        centre, width = (np.take_along_axis(a, self.members, 1) for a in self.library.constant_priors(xs, ys))
        constants = (shape[:, :terms] - centre) * self.library.has_constant[self.guesses.structure]
        backgrounds = (shape[:, terms:] - BACKGROUND_CENTRE) * self.has_background
        size_width = np.repeat(LARGEST_SIZE * self.level[:, None], terms, axis=1)
        widths = np.hstack([size_width, width, np.full_like(backgrounds, BACKGROUND_WIDTH)])
        return np.hstack([self.size, constants, backgrounds]) / widths, widths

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
        v = self.guesses.v + (self.by_v * self.multiplier) @ self.y.covariance
        du, dv = np.clip(u - state.u, -1, 1), np.clip(v - state.v, -1, 1)
        moved = self.parts[1] * (du * self.x_excess)[:, None] + self.parts[2] * (dv * self.y_excess)[:, None]
        growth = np.clip((moved * self.signs).mean(axis=2) / self.means, -1, 1)
        size = (self.size + self.step[:, :terms]) * np.exp(growth)
        arrays = state.rows, size, state.shape + self.step[:, terms:], state.u + du, state.v + dv
        return _State(*(array[going] for array in arrays))

    def record(self, done: np.ndarray, result: Refined) -> None:
        rows, terms, widths, k = self.state.rows[done], self.terms, self.widths[done], self.k[done]
        inverse = np.linalg.inv(self.information[done])
        covariance = inverse * widths[:, :, None] * widths[:, None, :]
        own, gradient = np.arange(terms), np.zeros((len(rows), terms, widths.shape[1]))
        gradient[:, own, own] = 1 / self.means[done]
        gradient[:, own, terms + own] = -k * self.drift[2, done]
        gradient[:, :, -2:] = (
            -k[:, :, None] * np.moveaxis(self.drift[:2, done], 0, 2) * self.pushes[done, None]
        )
        result.k[rows] = k
        result.k_error[rows] = np.sqrt(np.einsum("btp,bpq,btq->bt", gradient, covariance, gradient))
        result.log_constant[rows] = self.state.shape[done, :terms]
        result.log_constant_error[rows] = np.sqrt(np.einsum("bpp->bp", covariance)[:, terms:-2])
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


def _with_slopes(term: Term, x: np.ndarray, y: np.ndarray, K: np.ndarray) -> list[np.ndarray]:
    """A term's value, and its derivatives by x, y and, if it has one, log K."""
    step, value = 1e-6, term(x, y, K)
    dx, dy = step * x, step * y
    slopes = [(term(x + dx, y, K) - value) / dx, (term(x, y + dy, K) - value) / dy]
    if term.has_constant:
        slopes.append((term(x, y, K * (1 + step)) - value) / step)
    return [value, *slopes]
