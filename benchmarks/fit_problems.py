"""The PEtab benchmark problems (Hass et al. 2019) with their nominal values hidden."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import viaspace


def problems(folders, only=("",)):
    found = (path for folder in folders for path in sorted(Path(folder).rglob("*.yaml")))
    return [path for path in found if path.stem == path.parent.name and any(map(path.stem.startswith, only))]


def nominal_value(path):
    """The negative log-likelihood at the published values."""
    study = viaspace.load_study(path)
    values = np.array([study.setup.own_value(name) for name in study.box.names])
    return study.uncalibrated_cost.likelihood(study.setup)(values) / 2


def hidden(path, folder):
    """A copy in which each estimated parameter's nominal value is the middle of its range."""
    copy = Path(shutil.copytree(path.parent, Path(folder, path.stem), copy_function=shutil.copyfile))
    file = copy / yaml.safe_load(path.read_text("utf-8"))["parameter_file"]
    table = pd.read_csv(file, sep="\t")
    low, high = table["lowerBound"], table["upperBound"]
    middle = np.where(table["parameterScale"] == "lin", (low + high) / 2, np.sqrt(np.abs(low * high)))
    table["nominalValue"] = np.where(table["estimate"] == 1, middle, table["nominalValue"])
    table.to_csv(file, sep="\t", index=False)
    return copy / path.name
