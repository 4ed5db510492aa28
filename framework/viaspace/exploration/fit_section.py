"""The best fits of a run in format 1, which stored their tables but no sections."""

import re
from collections.abc import Mapping

import pandas as pd

from viaspace.reports import Section, fit_section, numbered

TABLES = ("fit", "fit_curves", "fit_parameters")


def fit_sections(tables: Mapping[str, pd.DataFrame]) -> list[Section]:
    sections = []
    for prefix in [found[1] for name in tables if (found := re.fullmatch(r"((?:cost_\d+_)*)fit", name))]:
        if all(prefix + name in tables for name in TABLES):
            section = fit_section(*(tables[prefix + name] for name in TABLES))
            for number in re.findall(r"\d+", prefix)[::-1]:
                section = numbered(section, int(number))
            sections.append(section)
    return sections
