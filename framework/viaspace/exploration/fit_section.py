"""What an exploration shows of a best fit, from its tables alone. Format 1 stored nothing else of it."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pandas as pd

import viaspace.reports as reports
from viaspace.errors import listing

TABLES = ("fit", "fit_curves", "fit_parameters")


def fit_sections(tables: Mapping[str, pd.DataFrame]) -> list[reports.Section]:
    sections = []
    for prefix in [found[1] for name in tables if (found := re.fullmatch(r"((?:cost_\d+_)*)fit", name))]:
        if all(prefix + name in tables for name in TABLES):
            section = reports.fit_section(*(tables[prefix + name] for name in TABLES))
            for number in re.findall(r"\d+", prefix)[::-1]:
                section = reports.numbered(section, int(number))
            sections.append(section)
    return sections


def estimates(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """The sentence that leads the answer of a run that fits data; none for another."""
    if "fit_parameters" not in tables:
        return []
    values = [f"{name} = {value:.4g}" for name, value in tables["fit_parameters"].itertuples(index=False)]
    return [f"The best fit has {listing(values)}; `viaspace fit` gives their intervals."]
