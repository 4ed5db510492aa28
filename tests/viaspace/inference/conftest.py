from functools import partial

import numpy as np
import pandas as pd
import pytest

import viaspace


@pytest.fixture(autouse=True)
def _in_this_process(inline):
    pass


@pytest.fixture(scope="session")
def make_study():
    """A study of a table. Ranges are linear, unless they are given as a table."""

    def make(folder, model, table, parameters, settings=None, **cost):
        pd.DataFrame(table).to_csv(folder / "data.csv", index=False)
        entries = {
            name: each if isinstance(each, dict) else {"range": each, "scale": "linear"}
            for name, each in parameters.items()
        }
        cost = {"use": "data", "file": str(folder / "data.csv")} | cost
        return viaspace.load_study({"model": model, "parameters": entries, "cost": cost}, settings)

    return make


@pytest.fixture
def study_of(make_study, tmp_path):
    return partial(make_study, tmp_path)


class Line:
    """Noisy points on a straight line, with what linear regression says of them."""

    model, sigma = "y' = b\ny = a; a = 1; b = 1", 0.1
    ranges = {"a": (-2, 4), "b": (-1, 2)}  # noqa: RUF012
    times = np.repeat(np.arange(6.0), 2)
    values = np.round(1 + 0.5 * times + sigma * np.random.default_rng(3).normal(size=len(times)), 4)
    table = {"time": times, "y": values}  # noqa: RUF012
    design = np.column_stack([np.ones(len(times)), times])
    best, (squares,) = np.linalg.lstsq(design, values)[:2]
    covariance = sigma**2 * np.linalg.inv(design.T @ design)
    deviance = squares / sigma**2 + len(times) * np.log(2 * np.pi * sigma**2)


@pytest.fixture(scope="session")
def line():
    return Line
