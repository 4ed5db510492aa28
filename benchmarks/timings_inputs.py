"""The inputs of timings.py at one scale, and the plain scripts that it sets beside the commands."""

from pathlib import Path

import antimony
import numpy as np
import pandas as pd
import roadrunner

STUDY = """\
model = "model.xml"
parameters = {{ {parameters} }}
cost = {{ use = "time-course", until = 10, variables = ["S1", "S5"], tolerance = 0.2 }}
parts = {{ first = ["b1"], second = ["b2"] }}
explore = {{ rel_error = 0.1 }}
sweep = {{ until = 10, points = 20, variables = ["S1", "S2", "S3", "S4", "S5"], runs = {runs} }}
"""
FIT = """\
model = "model.xml"
parameters = { k1 = [0.1, 10], k2 = [0.1, 10], k3 = [0.1, 10], k4 = [0.1, 10], k5 = [0.1, 10] }
cost = { use = "data", file = "measured.csv" }
"""
PLAIN_MODEL = """
import numpy as np, roadrunner
runner = roadrunner.RoadRunner("model.xml")
def course(until, points, **values):
    runner.resetAll()
    for name, value in values.items():
        runner[name] = value
    return runner.simulate(0, until, points)
def courses(count, points):
    names = [name for name in runner.model.getGlobalParameterIds() if name[0] == "k"][:{parameters}]
    runner.timeCourseSelections = ["S1", "S2", "S3", "S4", "S5"]
    rows = 2 ** np.random.default_rng(0).uniform(-1, 1, (count, len(names)))
    return [np.array(course(10, points, **dict(zip(names, row)))) for row in rows]
"""
PLAIN_PERIODS = """
import numpy as np, pandas as pd
from scipy.signal import lombscargle
table = pd.read_csv("signals.csv", index_col=0)
times, frequencies = table.columns.astype(float), 2 * np.pi / np.linspace(8, 48, 100)
print([lombscargle(times, row - row.mean(), frequencies).argmax() for row in table.to_numpy()])
"""


def write_inputs(folder: Path, scale: int) -> None:
    """A unit of scale is 20 species, 5 parameters, 20 times, 2,000 signals, 256 runs and 1,000 queries."""
    rng = np.random.default_rng(scale)
    species, varied = 20 * scale, [f"k{n}" for n in range(1, 5 * scale + 1)]
    lines = [f"-> S1; 1/(1 + S{species})"]
    for n in range(1, species + 1):
        onward = f"S{n + 1}" if n < species else ""
        lines += [f"S{n} -> {onward}; k{n}*S{n}/(1 + S{n})", f"S{n} -> ; b{n}*S{n}"]
        lines += [f"S{n} = {rng.uniform(0.5, 2):.3f}; k{n} = 1; b{n} = {rng.uniform(0.02, 0.2):.3f}"]
    antimony.loadAntimonyString("\n".join(lines))
    (folder / "model.xml").write_text(antimony.getSBMLString())
    parameters = ", ".join(f"{name} = [0.5, 2]" for name in varied)
    (folder / "study.toml").write_text(STUDY.format(parameters=parameters, runs=256 * scale))

    columns = ["time", "S1", "S2", "S3", "S4", "S5"]
    course = roadrunner.RoadRunner(antimony.getSBMLString()).simulate(0, 10, 20 * scale, columns)
    measured = pd.concat([pd.DataFrame(np.array(course), columns=columns).set_index("time")] * 2, axis=1)
    (measured + rng.normal(0, 0.05, measured.shape)).to_csv(folder / "measured.csv", float_format="%.4g")
    (folder / "fit.toml").write_text(FIT)

    times, count = np.arange(48), 2000 * scale
    phases = 2 * np.pi * (times / 24 + rng.random((count, 1)))
    rhythm = (rng.random((count, 1)) < 0.2) * (np.cos(phases) + 0.4 * np.cos(2 * phases + 1))
    values = 100 * np.exp(0.5 * rhythm + rng.normal(0, 0.05, rhythm.shape))
    names = pd.Index([f"gene{n}" for n in range(count)], name="gene")
    pd.DataFrame(values, names, times).to_csv(folder / "signals.csv", float_format="%.5g")

    queries = pd.DataFrame(2 ** rng.uniform(-1, 1, (1000 * scale, len(varied))), columns=varied)
    queries.to_csv(folder / "queries.csv", index=False, float_format="%.5g")
