"""The pictures on the method pages of `explore`, its analyses, races and the vector simulator.

python benchmarks/method_pictures.py docs/images [NAME]...
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import viaspace
from viaspace.figures.style import COLOURS, GREY, INK, LIGHT, plain_log_ticks
from viaspace_plugins.simulators.vector.outputs import ROWS_PER_STEP

BOX, AREA = {"x": (-60, 60), "y": (-60, 60)}, np.pi * 3 * 0.5  # the bend keeps the ellipse's area
BLUE, RED = COLOURS[:2]


def crescent(points):
    x, y = points.T
    return np.hypot(x / 3, (y - 0.4 * x**2) / 0.5)


def panels(*titles):
    figure = Figure(figsize=(9.6, 3.1), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles), squeeze=False)[0], titles, strict=True):
        axes.set_title(title, loc="left", size=10)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def explored(**options):
    """The result on the crescent, and every point that was evaluated, in order."""
    batches = []

    def recorded(points):
        batches.append(points.copy())
        return crescent(points)

    result = viaspace.explore(recorded, BOX, threshold=1, vectorized=True, seed=1, workers=1, **options)
    return result, np.concatenate(batches)


def outline(axes):
    angles = np.linspace(0, 2 * np.pi, 200)
    x = 3 * np.cos(angles)
    axes.plot(x, 0.5 * np.sin(angles) + 0.4 * x**2, color=INK, lw=0.8)
    axes.set(xlim=(-5, 5), ylim=(-2.5, 6), xlabel="x", ylabel="y")


def scatter(axes, points, most=2000):
    points = points[:: -(-len(points) // most)]
    axes.scatter(*points.T, s=4, c=np.where(crescent(points) < 1, BLUE, GREY), linewidths=0)
    outline(axes)


def estimator(name, **options):
    result, points = explored(estimator=name, **options)
    figure, (early, late, course) = panels("The first evaluations", "The last ones", "The estimate")
    scatter(early, points[: len(points) // 4])
    early.set(xlim=BOX["x"], ylim=BOX["y"])
    scatter(late, points[-len(points) // 4 :])
    history = result.history
    areas = result.volume * np.exp(history["log_fraction"] - result.log_fraction)
    course.errorbar(history["evaluations"], areas, areas * history["rel_error"], fmt="o-", ms=3)
    course.axhline(AREA, color=INK, lw=0.8, ls="--", label="the true area")
    course.set(xlabel="evaluations", ylabel="area", ylim=(0.7 * AREA, 1.3 * AREA))
    course.locator_params(axis="x", nbins=4)
    course.legend(frameon=False, fontsize=8)
    return figure


def bridge():
    return estimator("bridge", rel_error=0.005)


def importance():
    return estimator("importance", rel_error=0.015)


def viable_space():
    methods = {
        "Uniform draws": {"sampler": "uniform", "estimator": "uniform"},
        "The published pipeline": {"sampler": ["oeamc", "mebs"], "estimator": "ellipsoids"},
        "The default": {},
    }
    figure, all_axes = panels(*methods)
    for axes, (title, options) in zip(all_axes, methods.items(), strict=True):
        result, points = explored(rel_error=0.05, **options)
        scatter(axes, points[(np.abs(points) < 6).all(axis=1)], 6000)
        axes.set_title(f"{title}\n{result.evaluations:,} evaluations", loc="left", size=10)
    return figure


def analyses():
    result, rng = explored(points=400)[0], np.random.default_rng(1)
    figure, (plane, walks, graph) = panels("Uniform viable points", "Walks to the edge", "Viable lines")
    scatter(plane, result.points.to_numpy())
    for start, colour in zip(result.points.query("y < 1").to_numpy(), COLOURS, strict=False):
        path = start + np.cumsum(np.vstack([[0, 0], rng.normal(0, 0.04, (5000, 2))]), axis=0)
        path = path[: np.argmax(crescent(path) >= 1) + 1]
        walks.plot(*path.T, color=colour, lw=0.8, marker="x", markevery=[-1])
    found = viaspace.connectivity(result, points=60)
    graph.add_collection(LineCollection(found.points[found.edges], colors=BLUE, linewidths=0.8))
    scatter(graph, found.points)
    outline(walks)
    for axes in figure.axes:
        axes.set(xlim=(-3.3, 3.3), ylim=(-0.8, 4.2))
    return figure


def races():
    settings = {"structures.self_links": False, "structures.most_links": 3, "best": 1}
    settings = {f"analyses.compare.{key}": value for key, value in settings.items()}
    race = viaspace.compare("three-node-adaptation", settings=settings, seed=1, workers=1)
    figure, (axes,) = panels(f"{len(race.table)} networks of three enzymes, by how easily they adapt")
    table = race.table.assign(rank=np.arange(len(race.table)) + 1)
    dropped, kept = table[~race.is_measured], table[race.is_measured]
    rough = dropped.query("fraction > 0")
    axes.errorbar(kept["rank"], kept["fraction"], 2 * kept["fraction_error"], fmt="o", ms=4, label="measured")
    axes.plot(
        rough["rank"], rough["fraction"], "o", color=RED, ms=4, mfc="none", label="dropped: rough fraction"
    )
    axes.plot(dropped["rank"], dropped["fraction_bound"], "v", color=GREY, ms=4, label="dropped: upper bound")
    axes.axhline(race.settings["floor"], color=INK, lw=0.8, ls="--", label="the floor")
    axes.set(xlabel="rank", ylabel="viable fraction", yscale="log")
    plain_log_ticks(axes.yaxis)
    axes.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def vector_simulator():
    model = "X' = 1 - (b + 1)*X + X^2*Y; Y' = b*X - X^2*Y; X = 1; Y = 1; b = 2"
    cost, courses = {"use": "time-course", "until": 15}, []
    study = viaspace.load_study({"model": model, "parameters": {"b": [1, 5]}, "cost": cost})

    def observe(runs):
        times, values, starts = runs.steps(15, ["X"], 10_000)
        courses.extend(
            rows[::ROWS_PER_STEP] for rows in np.split(np.column_stack([times, values]), starts[1:-1])
        )
        return np.zeros(len(runs.rows))

    study.setup.compiled().evaluate(np.random.default_rng(3).uniform(1, 4, (12, 1)), observe)
    figure, (steps, lanes) = panels("Each point takes its own steps", "A free lane takes the next point")
    ends = np.zeros(4)
    for number, course in enumerate(courses):
        lane, colour = ends.argmin(), COLOURS[number] if number < len(ends) else LIGHT
        if number < len(ends):
            steps.plot(*course.T, ".-", color=colour, ms=3, lw=0.6)
        bar = lanes.barh(lane + 1, len(course), left=ends[lane], color=colour, edgecolor="white")
        lanes.bar_label(bar, [f"point {number + 1}"], label_type="center", size=7)
        ends[lane] += len(course)
    steps.set(xlabel="time", ylabel="X")
    lanes.set(xlabel="steps", ylabel="lane", yticks=range(1, 5))
    return figure


if __name__ == "__main__":
    pictures = {
        each.__name__: each for each in (viable_space, importance, bridge, analyses, races, vector_simulator)
    }
    for name in sys.argv[2:] or pictures:
        pictures[name]().savefig(Path(sys.argv[1], f"{name.replace('_', '-')}.png"), dpi=110)
