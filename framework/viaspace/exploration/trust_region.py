"""Quadratic models of a cost in the unit cube at many points at once, and the steps that they propose."""

import numpy as np

RADII = np.array([0.25, 1.0, 3.0])  # of the trials, as multiples of the trust radius
SHARES = np.array([0.5, 1.0, 2.0])  # of a model's whole step, where that is shorter
SMALLEST_RADIUS, LARGEST_RADIUS = 1e-6, 0.3
NEAR_BOUND = 0.1


class MissingCurvature:
    """What the Hessian has beyond the Gauss-Newton matrix, by symmetric updates of rank one (Dennis et al.
    1981). Of `width` terms the first `count` are residuals. Without any, it is the whole Hessian."""

    def __init__(self, points: np.ndarray, count: int, width: int) -> None:
        self._points, self._count = points.copy(), count
        self._slopes = np.zeros((*points.shape, width))
        self.matrices = np.zeros((*points.shape, points.shape[1]))

    @np.errstate(all="ignore")
    def update(
        self, own: np.ndarray, points: np.ndarray, slopes: np.ndarray, weights: np.ndarray, is_new: np.ndarray
    ) -> np.ndarray:
        moves, matrices = ((points - self._points[own]) * ~is_new[:, None])[..., None], self.matrices[own]
        changes = (slopes - self._slopes[own]) @ weights
        if self._count:
            of_sigmas = slopes[..., self._count :]
            changes -= of_sigmas @ (of_sigmas.mT @ moves)
            matrices *= np.fmin(np.abs((moves.mT @ changes) / (moves.mT @ matrices @ moves)), 1)
        misses = changes - matrices @ moves
        bends = misses.mT @ moves
        is_sound = bends**2 > 1e-12 * (misses.mT @ misses) * (moves.mT @ moves)
        matrices += np.where(is_sound, misses @ misses.mT / bends, 0)
        self._points[own], self._slopes[own], self.matrices[own] = points, slopes, matrices
        return matrices


class Models:
    """Some models of half the cost, along their principal axes. Arrays begin with points × models.

    Near a bound that the cost falls towards, steps shorten by the scaling of Coleman and Li (1996).
    """

    @np.errstate(all="ignore")
    def __init__(
        self, points: np.ndarray, gradients: np.ndarray, curvatures: np.ndarray, radii: np.ndarray
    ) -> None:
        self._points = points[:, None]
        room = np.where(gradients > 0, points, 1 - points) / NEAR_BOUND
        widths = (np.sqrt(np.minimum(room, 1)) * (gradients != 0))[:, None, :, None]
        curvatures, diagonal = curvatures * widths * widths.mT, np.arange(points.shape[1])
        curvatures[..., diagonal, diagonal] += (np.abs(gradients) * (room < 1) / NEAR_BOUND)[:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(curvatures, posinf=0, neginf=0))
        self._values = np.maximum(np.abs(values), 1e-16 * values[..., -1:] + 1e-100)[:, :, None]
        self._axes = vectors * widths
        self._pulls = gradients[:, None, None] @ self._axes
        whole = np.linalg.norm(self._pulls / self._values, axis=3)
        self.lengths = np.minimum(radii[:, None, None] * RADII, whole * SHARES) + 1e-30
        self.trials, along, self._stiffness = self.steps(self.lengths)
        self.least_promise = 2 * (along * self._pulls)[:, 0, 0].sum(axis=1)
        pulls, values = self._pulls[:, 0], self._values[:, 0]
        far = _dampings(pulls, values, np.array(LARGEST_RADIUS))
        self.whole_promise = 2 * (pulls**2 / (values + far)).sum(axis=(1, 2))

    @np.errstate(all="ignore")
    def steps(self, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where steps of these lengths end, their parts along the axes, and the damped curvatures."""
        stiffness = self._values + _dampings(self._pulls, self._values, lengths[..., None])
        along = self._pulls / stiffness
        along *= lengths[..., None] / (np.linalg.norm(along, axis=3, keepdims=True) + 1e-300)
        return (self._points[:, None] - np.nan_to_num(along @ self._axes.mT)).clip(0, 1), along, stiffness

    @np.errstate(all="ignore")
    def bent(self, chosen: tuple[np.ndarray, ...], changes: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """One trial of each model, corrected for what the slopes did not foresee of the changes in its terms
        (Transtrum and Sethna 2012)."""
        trials = self.trials[chosen]
        surprises = changes - (trials - self._points) @ slopes
        pulls = (surprises @ slopes.mT)[:, :, None] @ self._axes
        along = np.nan_to_num(pulls / self._stiffness[chosen][:, :, None])
        along /= np.maximum(np.linalg.norm(along, axis=3) / self.lengths[chosen][..., None], 1)[..., None]
        return (trials - np.nan_to_num(along @ self._axes.mT)[:, :, 0]).clip(0, 1)


def _dampings(pulls: np.ndarray, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Those that give steps of these lengths, by Newton's method (Moré and Sorensen 1983)."""
    dampings = (np.abs(pulls) / lengths - values).max(axis=-1, keepdims=True).clip(0)
    for _ in range(4):
        parts = (pulls / (values + dampings)) ** 2
        squares, fall = (each.sum(axis=-1, keepdims=True) for each in (parts, parts / (values + dampings)))
        dampings += np.fmax(squares / fall * (np.sqrt(squares) / lengths - 1), 0)
    return dampings
