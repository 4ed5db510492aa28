"""The CPU time of the circadian clock's sweep, on either simulator and as a user runs it.

    python benchmarks/clock_sweep.py [PYTHON]

PYTHON names another installation to run beside them, such as an earlier release.
"""

import sys
import tempfile

from whole_models import measured

runs = {
    "vector": (sys.executable, []),
    "libRoadRunner": (sys.executable, ["--set", "simulation.use=roadrunner"]),
} | {python: (python, []) for python in sys.argv[1:]}
for name, (python, options) in runs.items():
    with tempfile.TemporaryDirectory() as scratch:
        command = [python, "-m", "viaspace", "sweep", "circadian-clock", "--json", "--out", f"{scratch}/run"]
        _, wall, main, workers = measured([*command, *options])
    print(
        f"{name}: {main + workers:.1f} CPU s, of which {main:.1f} in the main process; {wall:.1f} s",
        flush=True,
    )
