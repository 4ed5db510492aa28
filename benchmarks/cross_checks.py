"""The default on real models, against uniform sampling, long runs and other seeds.

python benchmarks/cross_checks.py FOLDER [CHECK ...]

FOLDER holds BioModels files named by their ids. Each model gets the study that `explore` chooses.
"""

import sys
from pathlib import Path

import viaspace

QUIET = {"analyses.rule.share": 0, "explore.points": 0}


def report(label, study, seed, **explore):
    settings = QUIET | {f"explore.{key}": value for key, value in explore.items()}
    result = viaspace.run(study, seed=seed, workers=1, settings=settings)
    print(
        f"{study.name} ({study.box.dimension}) {label}, seed {seed}: fraction {result.fraction:.4g} "
        f"± {result.rel_error:.1%}, {result.evaluations:,} evaluations, {result.ending}",
        flush=True,
    )


def against_uniform(file):
    study = viaspace.load_study(file)
    report("default", study, 1)
    report(
        "uniform", study, 2, sampler={"use": "uniform", "points": 100}, estimator="uniform", budget=300_000
    )


def against_long_run(file):
    """For regions too small for uniform sampling."""
    study = viaspace.load_study(file)
    report("long", study, 100, rel_error=0.01)
    for seed in range(21, 27):
        report("default", study, seed)


def three_seeds(study, **explore):
    for seed in (1, 2, 3):
        report("default", study, seed, **explore)


def fifty(file):
    """Glycolysis (Chassagnole et al. 2002): two metabolites' responses to a glucose pulse."""
    cost = {"use": "time-course", "until": 40, "variables": ["cglcex", "cpep"]}
    study = viaspace.load_study(file, {"cost": cost, "vary": 50})
    own = study.box.values_of(study.own_point())
    ranges = {
        name: {"range": [value / 2, value * 2]} for name, value in zip(study.box.names, own, strict=True)
    }
    three_seeds(viaspace.load_study(study, {"parameters": ranges}), rel_error=0.1, budget=150_000)


CHECKS = {
    "12": against_uniform,
    "10": against_uniform,
    "1026": against_uniform,
    "591": lambda file: three_seeds(viaspace.load_study(file)),
    "51": fifty,
    "619": against_long_run,
    "321": against_long_run,
}

if __name__ == "__main__":
    for number in sys.argv[2:] or CHECKS:
        CHECKS[number](Path(sys.argv[1], f"BIOMD{int(number):010d}.xml"))
