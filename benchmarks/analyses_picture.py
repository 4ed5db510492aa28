"""The picture in the README, from a run of the oscillator after `classify` and `robustness`.

python benchmarks/analyses_picture.py RUN docs/images/oscillator.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import viaspace
from viaspace.analyses import findings
from viaspace.figures.style import COLOURS, INK

run, target = sys.argv[1:]
result, found = viaspace.open_run(run), findings(run)
classes, walks = found["classify"], found["robustness"]
simulator = viaspace.load_study(f"{run}/study.toml").setup.simulator()
x, y = (result.box.names.index(name) for name in ("k11", "k12"))

figure = Figure(figsize=(9.6, 3.4), layout="constrained")
plane, courses, survival = figure.subplots(1, 3, width_ratios=[1.25, 1, 1])
times = np.linspace(20, 23, 400)
for label, (row, colour) in enumerate(
    zip(classes.shares.query("points >= 10").itertuples(), COLOURS, strict=False)
):
    points = classes.points[classes.labels == label]
    key = f"{row.essential}, {row.share:.0%}"
    plane.scatter(points[:, x], points[:, y], s=9, color=colour, alpha=0.65, linewidths=0, label=key)
    course = simulator.evaluate(result.box.values_of(points[0]), lambda each: each.sample(times, ["Rp"]))[
        :, 0
    ]
    courses.plot(times - times[0], 0.8 * (course - course.min()) / np.ptp(course) - label, color=colour)
    steps = np.sort(walks.steps[walks.labels == label], axis=None)
    survival.step([0, *steps], np.linspace(1, 0, len(steps) + 1), where="post", color=colour)
plane.legend(
    title="Essential", loc="lower left", frameon=False, alignment="left", markerscale=2, handletextpad=0
)
plane.set(xlabel="log₁₀ k11 (positive feedback)", ylabel="log₁₀ k12 (negative feedback)")
courses.set(xlabel="time", ylabel="Rp, scaled", yticks=[], xticks=range(4))
survival.set(xlabel="random steps", ylabel="share still viable", xlim=(0, 80), ylim=(0, 1))
titles = (
    f"Where it works: 1 in {round(1 / result.fraction, -3):,.0f} points",
    "What it does there",
    "How robust it is",
)
for axes, title in zip((plane, courses, survival), titles, strict=True):
    axes.set_title(title, loc="left", size=11, weight="bold", color=INK)
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(target, dpi=150)
