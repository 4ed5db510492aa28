"""The report of an exploration."""

from pathlib import Path

from viaspace.exploration.result import Exploration
from viaspace.reports import Section, write_report
from viaspace.runs import RunFolder


def write(result: Exploration, folder: RunFolder) -> Path:
    sections = [Section("The rule", [f"Viable means that {result.rule}."])]
    return write_report(folder, f"Viable space of {result.name}", result.answer(), sections, result.warnings)
