"""`sweep MODEL` and then `metamodel`, with no study and no setting.

    python benchmarks/metamodel_models.py MODEL...

It prints a row of the manual's table for each model. Times are CPU seconds, with those of the workers.
"""

import os
import sys
from pathlib import Path

import numpy as np
import psutil

import viaspace


def seconds():
    living = sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))
    return sum(os.times()[:4]) + living


print("| Model | Recorded | Parameters | Factor | With a result | Classical R² | Inverse R² | Sweep | Fit |")
for source in sys.argv[1:]:
    began = seconds()
    try:
        sweep = viaspace.sweep(source, workers=1)
        swept = seconds()
        fitted = viaspace.metamodel(sweep)
    except viaspace.UserError as error:
        print(f"| {Path(source).stem} | refused: {error} |", flush=True)
        continue
    factor = np.sqrt(10 ** (sweep.box.high - sweep.box.low)[0])
    print(
        f"| {Path(source).stem} | {sweep.settings['record']} | {sweep.box.dimension} | {factor:.3g} | "
        f"{sweep.kept_share:.0%} | {fitted.mean_r2('classical'):.3f} | {fitted.mean_r2('inverse'):.3f} | "
        f"{swept - began:.0f} | {seconds() - swept:.0f} |",
        sweep.simulation(),
        *(each for each in fitted.warnings if "classical" in each),
        flush=True,
    )
