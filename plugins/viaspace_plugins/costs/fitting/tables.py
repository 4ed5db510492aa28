"""The best fit beside the data, as the tables of a result; and the noise that it shows."""

import numpy as np
import pandas as pd

from viaspace.studies import Courses, Noise
from viaspace_plugins.costs.fitting.likelihood import Likelihood

POINTS = 200


def fit_tables(likelihood: Likelihood, names: list[str], values: np.ndarray) -> dict[str, pd.DataFrame]:
    data = likelihood.measurements
    simulated, scale, offset, sigma = (
        np.broadcast_to(each, (1, len(data.value)))[0]
        for each in likelihood.fitted(values[None], strict=True)
    )
    fitted, is_log = scale * simulated + offset, data.log_base > 0
    spread = np.exp(np.minimum(sigma * data.log_base, 100))
    fit = pd.DataFrame(
        {
            "observable": data.observable,
            "condition": np.array([each.label for each in likelihood.experiments], object)[data.experiment],
            "time": data.time + data.start,
            "measured": data.value,
            "fitted": fitted,
            "sigma": sigma,
            "residual": (data.target - data.transformed(fitted)) / sigma,
            "low": np.where(is_log, data.value / spread, data.value - sigma),
            "high": np.where(is_log, data.value * spread, data.value + sigma),
        }
    )
    parameters = dict(zip(names, values.tolist(), strict=True))
    for kind, column, plain in (("scale", scale, 1), ("offset", offset, 0)):
        parameters |= {
            f"{kind} of {name}": x for name, x in zip(data.observable, column, strict=True) if x != plain
        }
    table = pd.DataFrame({"parameter": list(parameters), "value": list(parameters.values())})
    return {"fit": fit, "fit_curves": _curves(likelihood, values), "fit_parameters": table}


def noises_at(likelihood: Likelihood, values: np.ndarray) -> dict[str, Noise]:
    """Each series' σ, from a regression of σ² on the square of its observable's measurements."""
    from scipy.optimize import nnls

    data, noises = likelihood.measurements, {}
    sigma = np.broadcast_to(likelihood.fitted(values[None], strict=True).sigma, (1, len(data.value)))[0]
    sigma = sigma * np.where(data.is_laplace, 2**0.5, 1)
    for name in dict.fromkeys(data.observable):
        own = data.observable == name
        if base := data.log_base[own].max():
            noises[name] = Noise(float(np.median(sigma[own]) * base), is_log=True)
        elif np.ptp(sigma[own]) == 0:
            noises[name] = Noise(float(sigma[own][0]))
        else:
            parts = (np.column_stack([np.ones(own.sum()), data.value[own]]) / sigma[own, None]) ** 2
            absolute, relative = np.sqrt(nnls(parts, np.ones(len(parts)))[0]).tolist()
            noises[name] = Noise(absolute or float(sigma[own].min()), relative)
    return {
        label: noises[data.observable[rows[0]]] for own in likelihood.series for label, rows in own.items()
    }


def _curves(likelihood: Likelihood, values: np.ndarray) -> pd.DataFrame:
    """Each series up to its last measurement, wherever the simulation gives numbers."""
    data, rows = likelihood.measurements, []
    shown = [
        (each, own) for each, own in zip(likelihood.experiments, likelihood.series, strict=True) if each.until
    ]
    if shown:
        times = np.array([np.linspace(0, each.until or 0, POINTS) for each, _ in shown])
        courses = Courses([each for each, _ in shown], times, [list(own) for _, own in shown])(values[None])[
            0
        ]
        series = [
            (each.label, at, own[label])
            for (each, own), at in zip(shown, times, strict=True)
            for label in own
        ]
        for number, ((label, at, measured), course) in enumerate(zip(series, courses.T, strict=True), 1):
            kept, name = (at <= data.time[measured].max()) & np.isfinite(course), data.observable[measured[0]]
            clock = at + np.broadcast_to(data.start, data.time.shape)[measured[0]]
            rows += [(name, label, number, *pair) for pair in np.column_stack([clock, course])[kept].tolist()]
    return pd.DataFrame(rows, columns=["observable", "condition", "series", "time", "fitted"])
