"""Every SBML file in a folder through `inspect`, and through `explore` with no study.

python benchmarks/real_models.py FOLDER [--budget 20000] [--only ID...]

A `census.csv` in the folder, with the columns id and period, gives periods to compare with.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import viaspace


def inspected(file: Path, period: str) -> str:
    inspection = viaspace.inspect(file)
    if inspection.behaviour is None:
        return "refused"
    off = f", {inspection.behaviour.period / float(period) - 1:+.2%} off" if period else ""
    return inspection.behaviour.kind + off


def explored(file: Path, arguments: list[str]) -> tuple[bool, str]:
    """Whether it gave a volume, and the rest of its row."""
    before = os.times()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "viaspace", "explore", file.resolve(), "--json", *arguments]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    if done.returncode or "Traceback" in done.stderr:
        kind = "message" if done.returncode == 2 and "Traceback" not in done.stderr else "CRASH"
        return False, f"| | | | {kind}: {done.stderr.splitlines()[-1][:110]} | {seconds:.0f}"
    result = json.loads(done.stdout)
    volume = f"{result['volume']:.3g} ± {result['rel_error']:.1%}" if result["volume"] else "none"
    cells = (len(result["parameters"]), volume, result["evaluations"], result["failures"], result["ending"])
    return bool(result["volume"]), " | ".join(map(str, (*cells, round(seconds))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=int, default=20_000)
    parser.add_argument("--only", nargs="+", help="the ends of the ids to run, in this order")
    chosen, passed_on = parser.parse_known_args()
    census = chosen.folder / "census.csv"
    rows = csv.DictReader(census.read_text("utf-8").splitlines()) if census.exists() else ()
    periods = {row["id"]: row["period"] for row in rows}
    files = [file for end in chosen.only or [""] for file in sorted(chosen.folder.glob(f"*{end}.xml"))]
    print(
        "| Model | inspect | Parameters | Volume | Evaluations | Failed | Ending | CPU s |\n"
        + "|---" * 8
        + "|"
    )
    volumes = 0
    for file in files:
        has_volume, row = explored(file, ["--set", f"explore.budget={chosen.budget}", *passed_on])
        volumes += has_volume
        print(f"| {file.stem} | {inspected(file, periods.get(file.stem, ''))} | {row} |", flush=True)
    print(f"\n{volumes} of {len(files)} gave a volume.")


if __name__ == "__main__":
    main()
