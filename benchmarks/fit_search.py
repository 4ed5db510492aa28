"""The time to the published optimum of PEtab problems whose nominal values are hidden.

    python benchmarks/fit_search.py FOLDER ... [--only NAME ...] [--limit SECONDS] [--pypesto MODELS]

A search ends when it is within 0.5 of the negative log-likelihood at the nominal values, or at the limit, or
by its own rule. With --whole it goes on until that rule ends it. Times are CPU seconds of one process,
without loading and compiling. --pypesto runs pyPESTO with AMICI and fides too, and keeps its models there.
"""

import argparse
import logging
import math
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from fit_problems import hidden, nominal_value, problems

import viaspace
from viaspace.studies import Calibration


class Ended(Exception):
    pass


class Watch(logging.Handler):
    """Follows the best value, and ends the search."""

    def __init__(self, target, options):
        super().__init__()
        self.target, self.options, self.began = target, options, time.process_time()
        self.best, self.reached = math.inf, math.nan

    def emit(self, record):
        if record.msg.startswith("The best fit so far"):
            self.see(record.args[0] / 2)

    def see(self, value):
        self.best, seconds = min(self.best, value), time.process_time() - self.began
        if self.best < self.target + 0.5 and math.isnan(self.reached) and seconds <= self.options.limit:
            self.reached = seconds
        if seconds > self.options.limit or (self.reached >= 0 and not self.options.whole):
            raise Ended

    def row(self, prefix):
        spent = time.process_time() - self.began
        return {f"{prefix}best": self.best, f"{prefix}reached_s": self.reached, f"{prefix}spent_s": spent}


def by_viaspace(path, target, options):
    study, calibration = viaspace.load_study(path, {"cost.effort": 1e9}), Calibration()
    study.uncalibrated_point_cost.of_points(study.box.from_cube(np.full((1, study.box.dimension), 0.5)))
    calibration.seed, log = options.seed, logging.getLogger("viaspace")
    log.addHandler(watch := Watch(target, options))
    with suppress(Ended):
        study.uncalibrated_cost.fitted(study.setup, calibration)
    log.removeHandler(watch)
    return {"parameters": study.box.dimension} | watch.row("")


def by_pypesto(path, target, options):
    import fit_peer

    problem, compiling = fit_peer.problem_of(path, options.pypesto)
    watch = Watch(target, options)
    with suppress(Ended):
        fit_peer.search(problem, options.seed, watch.see, options.limit)
    return watch.row("pypesto_") | {"pypesto_compile_s": compiling}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="The beginnings of the problems' names.")
    parser.add_argument("--limit", type=float, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--pypesto", type=Path)
    options = parser.parse_args()
    logging.getLogger("viaspace").setLevel(logging.DEBUG)
    logging.getLogger("viaspace").propagate = False
    rows = {}
    for path in problems(options.folders, options.only):
        with tempfile.TemporaryDirectory() as folder:
            copy, target = hidden(path, folder), nominal_value(path)
            row = {"nominal": target} | by_viaspace(copy, target, options)
            rows[path.stem] = row | (by_pypesto(copy, target, options) if options.pypesto else {})
        print(path.stem, {key: round(value, 2) for key, value in rows[path.stem].items()}, flush=True)
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.to_string(na_rep="missed", float_format="{:.2f}".format))
    print(f"Reached: {table['reached_s'].notna().sum()} of {len(table)}")
    if options.pypesto:
        times = table[["reached_s", "pypesto_reached_s"]].fillna(options.limit)
        print(
            f"pyPESTO takes {np.exp(np.log(times.iloc[:, 1] / times.iloc[:, 0]).mean()):.1f} times as long."
        )


if __name__ == "__main__":
    main()
