"""Wrote runs.tar.xz: small run folders in format 1, each with the summary that its own version gave.

It needs the viaspace of commit f9ab97c, and an empty working folder.
"""

import io
import json
import lzma
import tarfile
from contextlib import redirect_stdout, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import viaspace
import viaspace.analyses
from viaspace.cli.options import print_json
from viaspace.driver import Journal

MODEL = "made: -> P; k\nleak: -> P; b\nlost: P -> ; d * P\nP = 0; k = 2; b = 0.5; d = 1\n"
HEAD = 'model = "gene.ant"\n[parameters]\nk = [0.1, 10]\nd = [0.1, 10]\n[fixed]\nb = 0.25\n'
LIMITS = "[explore]\nrel_error = 0.15\npoints = 24\n"
STEADY = '[cost]\nuse = "steady-state"\nvariable = "P"\nrange = [1, 4]\n[parts]\nleak = "leak"\n'
FIT = '[cost]\nuse = "data"\nfile = "data.csv"\nnoise = 0.1\n'
SWEEP = "[sweep]\nruns = 48\ntest_runs = 32\nuntil = 2\npoints = 6\n"


def disc(point):
    return point @ point


def write(name, call, journal, blocks):
    """A finished folder, and one that was interrupted once `journal` had so many blocks."""
    call(name)
    add, calls = Journal.add, count(1)

    def add_and_interrupt(self, *arguments):
        add(self, *arguments)
        if any(Path(f"{name}-unfinished").glob(journal)) and next(calls) == blocks:
            raise KeyboardInterrupt

    with patch.object(Journal, "add", add_and_interrupt), suppress(KeyboardInterrupt):
        call(f"{name}-unfinished")
    assert not Path(f"{name}-unfinished/result.nc").exists()


Path("gene.ant").write_text(MODEL)
for name, keys in {"steady": STEADY + LIMITS, "fit": FIT + LIMITS, "sweep": SWEEP}.items():
    Path(f"{name}.toml").write_text(HEAD + keys)
rng, times = np.random.default_rng(1), np.arange(1, 9) / 2
measured = 2.25 * (1 - np.exp(-times)) + rng.normal(0, 0.1, 8)
pd.DataFrame({"time": times, "P": measured}).to_csv("data.csv", index=False)
angle = 2 * np.pi * (hours := np.arange(48.0)) / 24
driver = 3 + np.cos(angle) + 0.5 * np.cos(2 * angle)
waves = [size * np.exp(1j * n * angle) / (0.3 + 2j * np.pi * n / 24) for n, size in enumerate([3, 1, 0.5])]
signals = pd.DataFrame({"time": hours, "x": sum(waves).real, "y": driver})
signals[["x", "y"]] += rng.normal(0, 0.01, (48, 2))

one = {"workers": 1, "seed": 1}
write("study", lambda out: viaspace.run("steady.toml", out=out, **one), "journal.sqlite", 4)
write("fit", lambda out: viaspace.run("fit.toml", out=out, **one), "journal.sqlite", 4)
write("calibration", lambda out: viaspace.run("fit.toml", out=out, **one), "calibration-*", 2)
write("function", lambda out: viaspace.explore(disc, [(-2, 2)] * 2, 1, None, 0.15, out=out), "journal.*", 4)
write("compare", lambda out: viaspace.compare("steady.toml", out=out, **one), "runs/*/result.nc", 3)
options = {"max_order": 1, "surrogates": 9, "candidates": 10}
write("identify", lambda out: viaspace.identify(signals, out=out, **options, **one), "journal.sqlite", 1)
write("sweep", lambda out: viaspace.sweep("sweep.toml", out=out, **one), "journal.sqlite", 1)

viaspace.classify("study", points=24, workers=1)
viaspace.robustness("study", points=8, workers=1)
viaspace.connectivity("study", points=24, workers=1)
viaspace.bands("study", points=24, workers=1)
viaspace.geometry("study", planes=[("d", "k")])
metamodel = viaspace.metamodel("sweep", out="sweep")

names = ["study", "fit", "function", "compare", "identify", "sweep"]
summaries = {name: viaspace.open_run(name).summary() for name in names}
summaries["findings"] = {name: each.summary() for name, each in viaspace.analyses.findings("study").items()}
summaries["metamodel"] = metamodel.summary()
summaries["prediction"] = viaspace.predict("sweep", {"k": [2], "d": [1]}).to_dict("list")
with redirect_stdout(io.StringIO()) as printed:
    print_json(summaries)
Path("summaries.json").write_text(json.dumps(json.loads(printed.getvalue()), indent=1))


def bare(member):
    """Without its owner, the largest journal, and the pictures and pages that are drawn again."""
    if member.name.endswith(("/figures", "/.lock", "/walking.sqlite")):
        return None
    size = 0 if member.name.endswith("report.html") else member.size
    member.size, member.uname, member.gname, member.mtime = size, "", "", 0
    return member


with tarfile.open("runs.tar.xz", "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
    for path in [*names, *sorted(Path().glob("*-unfinished")), "summaries.json"]:
        archive.add(path, filter=bare)
