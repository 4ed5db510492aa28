"""Writes a benchmark's figures into its page of the manual."""

import os
import re
from pathlib import Path

import psutil

PAGES = Path(__file__).parents[1] / "docs" / "benchmarks"


def write_table(page, name, rows):
    """Print rows, which are dictionaries, and put them between `<!-- name -->` and `<!-- end -->`."""
    cells = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "\n".join(f"| {' | '.join(map(str, each))} |" for each in cells)
    print(table, flush=True)
    path = PAGES / f"{page}.md"
    place = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    text, count = place.subn(lambda found: f"{found[1]}\n{table}\n\n{found[2]}", path.read_text("utf-8"))
    if count != 1:
        raise SystemExit(f"{path} has no place for the table '{name}'.")
    path.write_text(text, "utf-8")


def cpu_seconds():
    """Of this process and its workers."""
    living = sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))
    return sum(os.times()[:4]) + living
