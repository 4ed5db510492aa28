"""The oscillator's cost on reference points: the share of right labels, and the CPU time of one.

    python benchmarks/oscillator_cost.py FOLDER [POINTS]

FOLDER holds viable.csv and near_misses.csv. Run it under an earlier release too, for the times to compare.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import viaspace

study, most = viaspace.load_study("two-loop-oscillator"), int([*sys.argv, "4000"][2])
costs = getattr(study, "costs", lambda points: np.array([study.cost(point) for point in points]))
sets = {
    name: pd.read_csv(Path(sys.argv[1], f"{name}.csv"))[study.box.names].to_numpy()[:most]
    for name in ("viable", "near_misses")
}
sets["uniform"] = study.box.from_cube(np.random.default_rng(0).random((10 * most, study.box.dimension)))
costs(sets["viable"][:4])
for name, points in sets.items():
    began = time.process_time()
    right = np.mean((costs(points) < study.threshold) == (name == "viable"))
    each = 1e6 * (time.process_time() - began) / len(points)
    print(f"{name}: {len(points):,} points, {right:.2%} right, {each:.0f} µs each")
