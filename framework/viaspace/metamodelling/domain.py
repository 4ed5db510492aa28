"""Whether an input is like those that a metamodel was trained on."""

from typing import Any

import numpy as np
import xarray as xr

from viaspace.errors import listing
from viaspace.metamodelling.contracts import TrainingData
from viaspace.studies.box import Box

MOST_FEATURES = 600
USUAL_SHARE = 0.995  # of held-out runs lie within the limit of the distance
NEIGHBOURS = 5
FEW_POINTS = 16  # are compared with every run sooner than a tree is imported


def curve_domain(sets: list[TrainingData]) -> dict[str, Any]:
    """The arrays that `doubts_about_curves` reads."""
    curves, *held_out = (each.inputs.values for each in sets)
    low, high = curves.min(axis=(0, 2)), curves.max(axis=(0, 2))
    knee = np.where(low >= -0.1 * high, 0.01 * np.abs(curves.mean(axis=(0, 2))), high - low)
    knee[knee == 0] = 1
    arrays = {
        "input_range": (("input", "bound"), np.column_stack([low, high])),
        "input_knee": ("input", knee),
    }
    return arrays | _ellipsoid("curve", _features(curves, knee), [_features(each, knee) for each in held_out])


def point_domain(
    sets: list[TrainingData], box: Box, tried: np.ndarray, left_out: np.ndarray, independent: bool
) -> dict[str, Any]:
    """The arrays that `doubts_about_points` reads."""
    arrays = {
        "tried": (("attempt", "parameter"), box.to_cube(tried)),
        "left_out": ("attempt", left_out.astype(np.int8)),
    }
    training, *held_out = (box.to_cube(each.points) for each in sets)
    return arrays if independent else arrays | _ellipsoid("point", training, held_out)


def doubts_about_points(data: xr.Dataset, box: Box, points: np.ndarray) -> list[str]:
    """For each point, why a prediction there should not be trusted, or an empty text."""
    cube, tried, left_out = box.to_cube(points), data["tried"].values, data["left_out"].values > 0
    low, high = (tried.min(axis=0), tried.max(axis=0)) if "point_limit" in data else (0, 1)
    doubts = np.full(len(points), "", object)
    if left_out.any():
        doubts[_share_left_out(cube, tried, left_out) >= 0.4] = "near runs that gave no result"
    if "point_limit" in data:
        doubts[_is_far("point", data, cube)] = "away from the points trained on"
    return _with_ranges(doubts, (cube < low - 1e-9) | (cube > high + 1e-9), box.names)


def doubts_about_curves(data: xr.Dataset, curves: np.ndarray) -> list[str]:
    low, high = data["input_range"].values.T
    slack = 0.01 * (high - low) + 1e-6 * np.abs(high)
    doubts = np.full(len(curves), "", object)
    far = _is_far("curve", data, _features(curves, data["input_knee"].values))
    doubts[far] = "unlike the training runs"
    beyond = (curves.min(axis=2) < low - slack) | (curves.max(axis=2) > high + slack)
    return _with_ranges(doubts, beyond, data["input"].values.tolist())


def _with_ranges(doubts: np.ndarray, beyond: np.ndarray, names: list[str]) -> list[str]:
    for row in np.flatnonzero(beyond.any(axis=1)):
        doubts[row] = f"outside the training range: {listing(np.array(names)[beyond[row]], 5)}"
    return doubts.tolist()


def _features(curves: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """A few hundred cells of each run, on a scale that is logarithmic above the knee."""
    _, variables, times = curves.shape
    cells = np.unique(np.linspace(0, variables * times - 1, MOST_FEATURES).round().astype(int))
    return np.arcsinh(curves[:, cells // times, cells % times] / knee[cells // times])


def _ellipsoid(kind: str, training: np.ndarray, held_out: list[np.ndarray]) -> dict[str, Any]:
    """Mahalanobis distance. Noise that training never had lies in its thinnest directions, and stands out."""
    centre = training.mean(axis=0)
    variances, axes = np.linalg.eigh((training - centre).T @ (training - centre) / len(training))
    whitener = axes / np.sqrt(np.maximum(variances, 0) + 1e-7)
    distances = [np.linalg.norm((each - centre) @ whitener, axis=1) for each in held_out]
    return {
        f"{kind}_centre": (f"{kind}_feature", centre),
        f"{kind}_whitener": ((f"{kind}_feature", f"{kind}_axis"), whitener),
        f"{kind}_limit": (
            (),
            1.1 * max(np.quantile(each, USUAL_SHARE, method="higher") for each in distances),
        ),
    }


def _is_far(kind: str, data: xr.Dataset, features: np.ndarray) -> np.ndarray:
    whitened = (features - data[f"{kind}_centre"].values) @ data[f"{kind}_whitener"].values
    return np.linalg.norm(whitened, axis=1) > data[f"{kind}_limit"].item()


def _share_left_out(cube: np.ndarray, tried: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Among the nearest runs, each parameter counting by how differently it lies in those left out."""
    steps = np.linspace(0, 1, 17)[:, None, None]
    gaps = (tried[left_out] <= steps).mean(axis=1) - (tried[~left_out] <= steps).mean(axis=1)
    weights = np.abs(gaps).max(axis=0) + 0.01
    if len(cube) > FEW_POINTS:
        from scipy.spatial import KDTree

        nearest = KDTree(tried * weights).query(cube * weights, NEIGHBOURS)[1]
    else:
        nearest = np.argsort(np.square((cube[:, None] - tried) * weights).sum(axis=2))[:, :NEIGHBOURS]
    return left_out[nearest].mean(axis=1)
