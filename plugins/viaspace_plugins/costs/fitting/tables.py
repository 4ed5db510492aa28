"""The best fit beside the data, as the tables of a result."""

import numpy as np
import pandas as pd

from viaspace import SimulationFailed
from viaspace_plugins.costs.fitting.likelihood import Likelihood


def fit_tables(likelihood: Likelihood, names: list[str], values: np.ndarray) -> dict[str, pd.DataFrame]:
    data = likelihood.measurements
    simulated, (scale, offset, sigma) = likelihood.simulated(values)
    fitted, is_log = scale * simulated + offset, data.log_base > 0
    spread = np.exp(np.minimum(sigma * data.log_base, 100))
    fit = pd.DataFrame(
        {
            "observable": data.observable,
            "condition": data.condition,
            "time": data.time,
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


def _curves(likelihood: Likelihood, values: np.ndarray) -> pd.DataFrame:
    try:
        curves = likelihood.curves(values)
    except SimulationFailed:  # between the measured times; the fit is then shown at those alone
        curves = []
    data = likelihood.measurements
    rows = [
        (data.observable[row], data.condition[row], number, time, value)
        for number, (row, times, fitted) in enumerate(curves, 1)
        for time, value in zip(times.tolist(), fitted.tolist(), strict=True)
    ]
    return pd.DataFrame(rows, columns=["observable", "condition", "series", "time", "fitted"])
