"""Volumes that are known: a toggle switch's bistability, and stability within a Hopf boundary.

python benchmarks/real_models_known.py [SEED...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import viaspace

TOGGLE = "-> u; a/(1 + v^2)\nu -> ; u\n-> v; b/(1 + u^2)\nv -> ; k*v\nu = 0; v = 0; a = 5; b = 4; k = 1"
BRUSSELATOR = "-> X; a\nX -> Y; b*X\n2 X + Y -> 3 X; c*X^2*Y\nX -> ; X\nX = 1; Y = 1; a = 1; b = 1; c = 1"


def toggle_volume(cells: int = 150) -> float:
    """Count the points of a grid where u ((1 + u²)² + (b/k)²) = a (1 + u²)² has three positive roots."""
    logs, ratios = (np.arange(cells) + 0.5) / cells * 2, (np.arange(2 * cells - 1) + 1 - cells) / cells * 2
    shared = cells - np.abs(np.arange(2 * cells - 1) + 1 - cells)  # pairs of b and k with each ratio
    count = 0
    for a in 10**logs:
        for ratio, pairs in zip(10 ** (ratios + 1), shared, strict=True):
            roots = np.roots([1, -a, 2, -2 * a, 1 + ratio**2, -a])
            count += pairs * (np.count_nonzero((roots.imag == 0) & (roots.real > 0)) == 3)
    return count * (2 / cells) ** 3


def hopf_volume() -> float:
    """b < 1 + c a², with a and c in [0.2, 2] and b in [0.2, 10]."""
    return 0.8 * 1.8**2 + (2**2 - 0.2**2) / 2 * (2**3 - 0.2**3) / 3


def main() -> None:
    linear = {"a": [0.2, 2], "b": [0.2, 10], "c": [0.2, 2]}
    problems = {
        "bistability": (TOGGLE, {"a": [1, 100], "b": [1, 100], "k": [0.1, 10]}, toggle_volume()),
        "steady-state": (
            BRUSSELATOR,
            {n: {"range": r, "scale": "linear"} for n, r in linear.items()},
            hopf_volume(),
        ),
    }
    for cost, (antimony, parameters, exact) in problems.items():
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "model.ant")).write_text(antimony)
            study = viaspace.load_study(
                file, {"cost.use": cost, "parameters": parameters, "explore.rel_error": 0.02}
            )
        for seed in map(int, sys.argv[1:] or [1]):
            result = viaspace.run(study, seed=seed, workers=1)
            print(
                f"{cost}, seed {seed}: {result.volume:.4f} ± {result.volume_error:.4f} against {exact:.4f}; "
                f"{result.evaluations:,} evaluations, {result.failures} failed",
                flush=True,
            )


if __name__ == "__main__":
    main()
