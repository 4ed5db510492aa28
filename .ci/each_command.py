"""Run every command once, on small input, in the environment of the interpreter that runs this."""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from viaspace.cli import app

FILES = {
    "gene.ant": "basal: -> P; k_basal\ninduced: -> P; k_induced\nP -> ; P\n"
    "P = 0; k_basal = 1; k_induced = 1\n",
    "gene.toml": 'model = "gene.ant"\nparameters = { "k_*" = [0.1, 10] }\nexplore = { rel_error = 0.2 }\n'
    'cost = { use = "steady-state", variable = "P", range = [1, 5] }\n',
    "course.toml": 'model = "gene.ant"\nparameters = { "k_*" = [0.1, 10] }\n'
    'cost = { use = "time-course", until = 5 }\n',
    "gene.csv": "time,P\n1,1.2\n2,1.8\n4,1.9\n",
    "fit.toml": 'model = "gene.ant"\nparameters = { k_basal = [0.1, 10] }\n'
    'cost = { use = "data", file = "gene.csv", noise = 0.1 }\n',
}
# `models search` and `models get` need the network.
COMMANDS = """
models list
plugins list
plugins show steady-state
plugins check chains
plugins new cost overshoot
inspect gene.ant
simulate gene.ant --until 5
init gene.ant
knockouts gene.ant --optional basal
explore gene.toml --out run
resume run --set explore.points=50
report run
geometry run
dispensable run --points 10
extent run
robustness run --points 2 --walks 2 --sigma 0.2
classify run --part basal=k_basal --points 10
connectivity run --points 10
bands run --points 10
check-rule run --points 10
compare gene.toml --optional basal
fit fit.toml --out fitted
compare gene.toml --optional basal --set analyses.compare.race=true --out race
structure race "without basal"
posterior fitted --out sampled
suggest sampled
inspect-data signals.csv
identify signals.csv --pair x5:x4 --out found
export found --primary x5
sweep course.toml --set sweep.runs=64 --out swept
metamodel swept --sobol
predict swept --param k_basal=1 --param k_induced=2
"""


def main():
    commands = [shlex.split(line) for line in COMMANDS.strip().splitlines()]
    if missing := set(typer.main.get_command(app).list_commands(None)) - {each[0] for each in commands}:
        sys.exit(f"Add these commands to {__file__}: {', '.join(sorted(missing))}.")
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments):
            command = [sys.executable, "-m", *arguments]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)

        signals = run("viaspace_models.eight_signals", "smooth", "0.03").stdout
        for name, text in (FILES | {"signals.csv": signals}).items():
            Path(folder, name).write_text(text)
        failures = 0
        for command in commands:
            began, done = time.monotonic(), run("viaspace", *command)
            print(f"{time.monotonic() - began:5.1f} s  viaspace {shlex.join(command)}", flush=True)
            if done.returncode or "Traceback" in done.stderr or "Warning:" in done.stderr:
                failures += 1
                print(done.stderr, flush=True)
    sys.exit(failures)


if __name__ == "__main__":
    main()
