"""`sweep MODEL` and then `metamodel`, with no study and no setting.

python benchmarks/metamodel_models.py MODEL...

A model is stopped after LIMIT CPU seconds, and counts as a miss.
"""

import signal
import sys
from pathlib import Path

import numpy as np
from pages import cpu_seconds, write_table

import viaspace

LIMIT = 600
COLUMNS = ["Recorded", "Parameters", "Factor", "Runs with a result", "Classical R²", "CPU seconds", "It says"]


def outcome(source):
    began = cpu_seconds()

    def check(*_):
        if cpu_seconds() - began > LIMIT:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt("It was stopped here.")

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        sweep = viaspace.sweep(source, workers=1)
        fitted = viaspace.metamodel(sweep)
    except (viaspace.UserError, KeyboardInterrupt) as error:
        return [""] * 5 + [f"{cpu_seconds() - began:.0f}", str(error).split(". ")[0]]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    reasons = [each.split(". ")[1] for each in fitted.warnings if each.startswith("The classical R²")]
    return [
        sweep.settings["record"].replace("-", " "),
        sweep.box.dimension,
        f"{np.sqrt(10 ** (sweep.box.high - sweep.box.low)[0]):.3g}",
        f"{sweep.kept_share:.0%}",
        f"{fitted.mean_r2('classical'):.3f}",
        f"{cpu_seconds() - began:.0f}",
        " ".join(reasons),
    ]


if __name__ == "__main__":
    rows = []
    for source in sys.argv[1:]:
        name = Path(source).stem.removeprefix("BIOMD").lstrip("0")
        rows.append({"Model": name} | dict(zip(COLUMNS, outcome(source), strict=True)))
        print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    write_table("metamodel", "models", rows)
