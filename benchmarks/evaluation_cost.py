"""The CPU time of one evaluation on libRoadRunner, for each built-in cost.

python benchmarks/evaluation_cost.py [--against PYTHON] [--only TEXT] [--study FILE ...]

PYTHON is the interpreter of an environment with another version of viaspace. The two take turns on the same
points, so that both meet the same load, and each point counts with the least of its times. FILE is a further
study or PEtab problem.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

import viaspace
from viaspace.model import SolverOptions

POINTS, ROUNDS, BLOCK = 40, 5, 10
STAGES = 10
MODELS = {
    "pathway": "K -> Kp; k1*ligand*K\nKp -> K; k2*Kp\n-> E; k3*Kp\nE -> ; k4*E\nKp -> K; k5*E*Kp\n"
    "K = 1; Kp = 0; E = 0; ligand = 1; k1 = 1; k2 = 1; k3 = 1; k4 = 0.3; k5 = 5",
    "brusselator": "-> X; k1\nX -> Y; k2*X\n2 X + Y -> 3 X; X^2*Y\nX -> ; X\nX = 1; Y = 1; k1 = 1; k2 = 2",
    "toggle": "u' = k1/(1 + v^2) - u\nv' = k2/(1 + u^2) - v\nu = 0; v = 0; k1 = 3; k2 = 3",
    "cascade": "".join(
        f"A{n} -> B{n}; k1*(0.01 + B{(n - 1) % STAGES}^2)*A{n}\nB{n} -> A{n}; k2*B{n}\nA{n} = 1; B{n} = 0\n"
        for n in range(STAGES)
    )
    + "k1 = 3; k2 = 1",
}
FILES = {
    "blots.csv": "time,Kp\n0,0.1\n0.5,0.3\n1,0.33\n3,0.2\n10,0.18\n",
    "cost.py": "def cost(simulation):\n    return simulation.sample([0.5, 10], ['Kp']).sum()\n",
    "problem.yaml": "format_version: 1\nparameter_file: p.tsv\nproblems:\n- sbml_files: [pathway.xml]\n"
    "  condition_files: [c.tsv]\n  observable_files: [o.tsv]\n  measurement_files: [m.tsv]\n",
    "p.tsv": "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
    "k1|log10|0.1|10|1|1\nk2|log10|0.1|10|1|1\n",
    "c.tsv": "conditionId|ligand\nlow|0.1\nhigh|1\n",
    "o.tsv": "observableId|observableFormula|noiseFormula\nactive|Kp|0.1\n",
    "m.tsv": "observableId|preequilibrationConditionId|simulationConditionId|time|measurement\n"
    "active|low|high|1|0.3\nactive|low|high|3|0.2\nactive||low|inf|0.05\n",
}
FIT = {"use": "data", "file": "blots.csv", "noise": 0.05, "best": {"value": 0}}
PEAK = {
    "use": "features",
    "until": 20,
    "features": [{"feature": "peak", "variable": "Kp", "range": [0.3, 1]}],
}
COURSE = {"use": "time-course", "until": 20}
CASES = {
    "period": "two-loop-oscillator",
    "time-course": ("pathway", COURSE),
    "steady-state, 3 states": ("pathway", {"use": "steady-state", "variable": "Kp", "range": [0.1, 0.3]}),
    "steady-state, often ringing": ("brusselator", {"use": "steady-state"}),
    "steady-state, 20 states": ("cascade", {"use": "steady-state"}),
    "bistability, 2 states": ("toggle", {"use": "bistability"}),
    "bistability, 20 states": ("cascade", {"use": "bistability"}),
    "features": ("pathway", PEAK),
    "features, after rest": ("pathway", PEAK | {"preequilibrate": {"ligand": 0.1}}),
    "data": ("pathway", FIT),
    "data, after rest": ("pathway", FIT | {"preequilibrate": {"ligand": 0.1}}),
    "petab": "problem.yaml",
    "all-of": ("pathway", {"use": "all-of", "costs": [COURSE, PEAK | {"condition": {"k5": 0}}]}),
    "python": ("pathway", {"use": "python", "file": "cost.py"}),
}


def write_inputs(folder):
    for name, text in FILES.items():
        (folder / name).write_text(text.replace("|", "\t"))
    for name, text in MODELS.items():
        (folder / f"{name}.ant").write_text(text)
        (folder / f"{name}.toml").write_text(
            f'model = "{name}.ant"\n[parameters]\n"k*" = {{ relative = [0.3, 3] }}\n'
        )
    (folder / "pathway.xml").write_text(viaspace.load_model(folder / "pathway.ant").sbml)


@cache
def loaded(case):
    """A case's study, and its points."""
    source = CASES.get(case, case)
    settings = {"simulation.use": "roadrunner"} if "use" in SolverOptions.model_fields else {}
    if isinstance(source, tuple):
        source, settings = f"{source[0]}.toml", settings | {"cost": source[1]}
    elif source.endswith(".yaml"):
        settings["cost.best"] = {"value": 0}
    study = viaspace.load_study(source, settings)
    points = study.box.from_cube(np.random.default_rng(0).random((POINTS, study.box.dimension)))
    study.cost(points[0])
    return study, points


def serve():
    """Time the blocks of points that are asked for, one on each line: singly, and then as a batch."""
    for line in sys.stdin:
        case, first = json.loads(line)
        (study, points), seconds = loaded(case), []
        for point in points[first : first + BLOCK]:
            began = time.process_time()
            study.cost(point)
            seconds.append(time.process_time() - began)
        began = time.process_time()
        if hasattr(study, "costs"):
            study.costs(points[first : first + BLOCK])
        print(json.dumps([seconds, [(time.process_time() - began) / BLOCK] * BLOCK]), flush=True)


def milliseconds(servers, case):
    seconds = np.empty((len(servers), ROUNDS, 2, POINTS))
    for turn in range(ROUNDS):
        for first in range(0, POINTS, BLOCK):
            for own, server in zip(seconds, servers, strict=True):
                print(json.dumps([case, first]), file=server.stdin, flush=True)
                own[turn, :, first : first + BLOCK] = json.loads(server.stdout.readline())
    return 1e3 * seconds.min(axis=1).mean(axis=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against")
    parser.add_argument("--only", default="")
    parser.add_argument("--study", type=Path, nargs="*", default=[])
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve()
    cases = [case for case in CASES if arguments.only in case] + [
        str(each.resolve()) for each in arguments.study
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
        servers = [
            subprocess.Popen([python, Path(__file__).resolve(), "--serve"], **pipes)
            for python in filter(None, (sys.executable, arguments.against))
        ]
        print(
            "| Cost | ms | In a batch, ms |"
            + " The other, ms | Ratio | Ratio in a batch |" * bool(arguments.against)
        )
        for case in cases:
            own, *others = milliseconds(servers, case)
            cells = [f"{each:.3g}" for each in own]
            for other, _ in others:
                cells += [f"{other:.3g}", *(f"{each / other:.2f}" for each in own)]
            print("|", " | ".join([Path(case).stem, *cells]), "|", flush=True)
        for server in servers:
            server.communicate()
    return None


if __name__ == "__main__":
    main()
