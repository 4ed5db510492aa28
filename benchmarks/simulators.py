"""The vector simulator against libRoadRunner, on each model's automatic study.

    python benchmarks/simulators.py STUDIES MODEL... [--half even|odd] [--verdicts]

STUDIES is a folder that keeps the studies. Times are CPU times of `study.costs` on points drawn uniformly
from the box, without compiling. With `--verdicts`, points near the boundary are judged by a tight run too.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd

import viaspace
from viaspace.plugins import build

TIGHT = {"simulation.relative_tolerance": 1e-9, "simulation.absolute_tolerance": 1e-12}
SECONDS = 0.3  # that each simulator is timed for, at least
MOST_POINTS, NEAR_POINTS = 4096, 32


def timed(study: viaspace.Study, points: np.ndarray) -> tuple[np.ndarray, float]:
    began = time.process_time()
    costs = study.costs(points)
    return costs, time.process_time() - began


def paced(study: viaspace.Study, points: np.ndarray, count: int, growth: int) -> tuple[np.ndarray, float]:
    """The costs of the first points, in growing batches for `SECONDS`, and the microseconds of one."""
    costs, seconds = np.empty(0), 0.0
    while len(costs) < len(points) and seconds < SECONDS:
        found, more = timed(study, points[len(costs) : len(costs) + count])
        costs, seconds, count = np.append(costs, found), seconds + more, count * growth
    return costs, 1e6 * seconds / len(costs)


def near_boundary(study: viaspace.Study, points: np.ndarray) -> np.ndarray:
    """Between the model's own values and points that are not viable, within about 1e-4 of their distance."""
    outside = points[study.costs(points) >= study.threshold][:NEAR_POINTS]
    inside = np.tile(study.own_point(), (len(outside), 1))
    for _ in range(13):
        middle = (inside + outside) / 2
        is_viable = (study.costs(middle) < study.threshold)[:, None]
        inside, outside = np.where(is_viable, middle, inside), np.where(is_viable, outside, middle)
    return np.where(np.arange(len(inside))[:, None] % 2, inside, outside)


def measured(file: Path, verdicts: bool) -> dict[str, object]:
    reference = viaspace.load_study(file, {"simulation.use": "roadrunner"})
    row = {"states": len(reference.model.states), "cost": reference.uncalibrated_cost.name}
    if reason := build("simulator", "vector").declines(reference.model):
        return row | {"times": 1.0, "declined": reason}
    study = viaspace.load_study(file, {"simulation.use": "vector"})
    points = study.box.from_cube(np.random.default_rng(0).random((MOST_POINTS, study.box.dimension)))
    own = study.own_point()[None]
    row["compile_s"], _ = timed(study, own)[1], timed(reference, own)
    slow, row["roadrunner_us"] = paced(reference, points, 16, growth=1)
    fast, row["vector_us"] = paced(study, points, len(slow), growth=4)
    if row["roadrunner_us"] < 8 * row["vector_us"] and len(slow) < len(fast):  # a few dear failures decide
        slow, seconds = timed(reference, points[: len(fast)])
        row["roadrunner_us"] = 1e6 * seconds / len(fast)
    row["times"] = row["roadrunner_us"] / row["vector_us"]
    row["differ"] = int(((fast[: len(slow)] < study.threshold) != (slow < study.threshold)).sum())
    if verdicts:
        tight = viaspace.load_study(file, TIGHT | {"simulation.use": "roadrunner"})
        near = near_boundary(
            viaspace.load_study(file, TIGHT | {"simulation.use": "vector", "simulation.retry": False}),
            (3 * own + points[:48]) / 4,
        )
        truth = tight.costs(near) < tight.threshold
        row["near"] = len(near)
        for name, each in {"vector": study, "roadrunner": reference}.items():
            row[f"right_{name}"] = int(((each.costs(near) < each.threshold) == truth).sum())
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--half", choices=["even", "odd"], help="by the model's place in the order of names")
    parser.add_argument("--verdicts", action="store_true")
    parser.add_argument("--only-studies", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    models, rows = sorted(arguments.models, key=lambda path: path.name), {}
    arguments.studies.mkdir(exist_ok=True)
    for model in models[arguments.half == "odd" :: 2] if arguments.half else models:
        file = arguments.studies / f"{model.stem}.toml"
        try:
            if not file.exists():
                viaspace.init(model, out=file)
            rows[model.stem] = row = {} if arguments.only_studies else measured(file, arguments.verdicts)
        except (viaspace.UserError, viaspace.SimulationFailed) as error:
            row = {"refused": str(error)[:80]}
        words = (
            f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
            for key, value in row.items()
        )
        print(model.stem, *words, flush=True)
    table = pd.DataFrame(rows.values(), index=list(rows))
    if "times" in table:
        print(f"{len(table)} models, {table['vector_us'].notna().sum()} accepted")
        print(np.exp(np.log(table["times"]).groupby(table["cost"]).mean()).round(1).to_dict())
        print(f"geometric mean {np.exp(np.log(table['times']).mean()):.1f}, least {table['times'].min():.2f}")
        print(table.filter(regex="near|right|differ").sum().to_dict())


if __name__ == "__main__":
    main()
