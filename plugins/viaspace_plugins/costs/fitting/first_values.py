"""First values for scales, offsets and σ that are parameters of the box. They need no new simulation."""

import numpy as np

from viaspace.studies import Box
from viaspace_plugins.costs.fitting.likelihood import Likelihood


@np.errstate(all="ignore")
def matched_to_data(likelihood: Likelihood, box: Box, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with each such parameter at its closed form, given the others; and their terms.

    The forms are exact for a plain scale, offset or σ. For any other they are a start for a descent.
    """
    data, values = likelihood.measurements, values.copy()
    simulated = likelihood.observation.simulated(values)
    low, high = box.values_of([box.low, box.high])
    owner = np.unique(data.observable, return_inverse=True)[1]
    typical = (np.bincount(owner, data.value**2) / np.bincount(owner))[owner] + 1e-300
    weights = 1 / np.where(data.log_base > 0, data.value**2, typical)
    fitted = likelihood.fitted_from(values, simulated)
    for sweep in ("no offsets", "scales", "all", "noise"):
        for column in np.flatnonzero(~likelihood.observation.reaches_model):
            own, raised = values[:, column], values.copy()
            raised[:, column] += (change := np.abs(own) + 1e-12 * (high - low)[column])
            other = likelihood.fitted_from(raised, simulated)
            effects, spreads = other.simulated - fitted.simulated, np.abs(other.sigma - fitted.sigma) > 0
            is_felt = np.abs(effects) > 0
            total, felt = effects.sum(axis=1), is_felt.sum(axis=1)
            is_offset = (felt > 1) & (total**2 > (1 - 1e-9) * felt * (effects**2).sum(axis=1))
            if sweep == "no offsets":  # a large one would leave a scale nothing to explain
                best = np.where(is_offset, 0, own)
            else:
                pull = (weights * effects * (data.value - fitted.simulated)).sum(axis=1)
                best = own + change * pull / (weights * effects**2).sum(axis=1)
                best[is_offset & (sweep == "scales")] = np.nan
            if sweep in ("all", "noise") and spreads.any():
                squares = likelihood.terms_of(fitted)[:, : len(data.value)] ** 2
                noise = own * np.sqrt((squares * spreads).sum(axis=1) / spreads.sum(axis=1))
                best = np.where(felt > 0, best if sweep == "all" else own, noise)
            elif sweep == "noise":
                continue
            values[:, column] = np.where(np.isfinite(best), best.clip(low[column], high[column]), own)
            fitted = likelihood.fitted_from(values, simulated)
    return values, likelihood.terms_of(fitted)
