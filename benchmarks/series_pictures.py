"""The pictures on the method pages of `identify` and `metamodel`.

python benchmarks/series_pictures.py docs/images
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rhythms import inspected, lomb_scargle

import viaspace
from viaspace.metamodelling.folding import Folding
from viaspace.metamodelling.measuring import Noise, Schedule, measured
from viaspace_models.eight_signals import eight_signals
from viaspace_plugins.metamodels import NPLS, ClassicalLocalRidge

DATA, FIT, RIVAL = "0.45", "#1f5fa8", "#d9822b"


def panels(*titles):
    figure = Figure(figsize=(9.6, 2.9), layout="constrained")
    for axes, title in zip(figure.subplots(1, 3), titles, strict=True):
        axes.set_title(title, loc="left", size=10)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def identify():
    table = eight_signals(noise=0.03)
    result = viaspace.identify(table, pairs="x5:x4", surrogates=0, candidates=507)
    figure, (record, folded, scores) = panels(
        "The measurements", "Solutions under x4", "The 40 best equations"
    )
    record.plot(table["time"], table[["x4", "x5"]], ".", ms=4, label=["x4, the driver", "x5, the primary"])
    record.set(xlabel="time", ylim=(0, 1.4 * table["x5"].max()))
    record.legend(frameon=False, fontsize=8, ncols=2)
    candidates, (period, cycle) = result.candidates("x5", "x4"), result.cycle("x5")
    linear = next(each for each in candidates if str(each.structure) == "k1*x + k2*y")
    folded.plot(table["time"] % period, table["x5"], ".", color=DATA, ms=4)
    for each, colour, label in ((candidates[0], FIT, "saturating"), (linear, RIVAL, "linear")):
        folded.plot(
            np.arange(len(cycle)) * period / len(cycle), result.solution(each), color=colour, label=label
        )
    folded.set(xlabel="time within the cycle", ylabel="x5")
    folded.legend(frameon=False, fontsize=8)
    best = candidates[:40]
    scores.scatter(
        [e.rank for e in best], [e.score for e in best], 12, [FIT if e.accepted else DATA for e in best]
    )
    scores.set(xlabel="rank (blue is accepted)", ylabel="score")
    return figure


def rhythms():
    times, rng = np.arange(0.0, 48, 2), np.random.default_rng(0)
    walks = rng.normal(size=(1000, 24)).cumsum(axis=1)
    own, peer = inspected(times, walks)["p_value"], lomb_scargle(times, walks)
    figure, (walk, rhythm, shares) = panels(
        "A random walk", "A rhythm with noise", "The p-values of 1,000 walks"
    )
    walk.plot(times, walks[np.argsort(peer)[20]], ".-", color=DATA)
    rhythm.plot(times, 2 * np.sin(2 * np.pi * times / 24) + rng.normal(size=24), ".-", color=DATA)
    for axes in (walk, rhythm):
        axes.set(xlabel="hours", ylabel="level")
    shares.plot([0, 1], [0, 1], ":", color=DATA, label="a sound test")
    shares.ecdf(own, color=FIT, label="viaspace")
    shares.ecdf(peer, color=RIVAL, ls="--", label="Lomb–Scargle")
    shares.set(xlabel="p-value", ylabel="share of walks below it")
    shares.legend(frameon=False, fontsize=8, loc="lower right")
    return figure


def metamodel():
    runs = viaspace.sweep("circadian-clock", workers=1, settings={"sweep.design": "sobol", "sweep.runs": 32})
    cycles, names = runs.training.curves, ["MB", "MP"]
    schedule = Schedule.stated(names, list(range(0, 73, 3)), is_cycle=True)
    noise = Noise(np.full(2, 0.05), np.zeros(2), np.full(2, np.inf), np.zeros(2))
    seen = measured(cycles.rows(slice(4)), schedule, noise, np.random.default_rng(0))
    folded = Folding.of(cycles, schedule, noise)(seen)
    figure, steps = panels("Four runs of a sweep", "Measured from a random phase", "Folded onto one cycle")
    for axes, curves, style in zip(
        steps, (cycles.rows(slice(4)), seen, folded), ("-", ".:", "-"), strict=True
    ):
        axes.plot(curves.times, curves.of(["MP"]).values[:, 0].T, style, lw=1.2)
        axes.set(xlabel="hours" if curves is seen else "phase", ylabel="Per mRNA")
    return figure


def metamodel_fits():
    settings = {
        "sweep.design": "sobol",
        "sweep.runs": 512,
        "sweep.points": 50,
        "sweep.variables": ["MP", "MB"],
    }
    runs = viaspace.sweep("circadian-clock", workers=1, settings=settings)
    (points, curves), (new_points, new) = runs.training, runs.test
    figure, (swept, *held_out) = panels("Sixty runs of a sweep", "A held-out run", "Another")
    swept.plot(curves.times, curves.values[:60, 0].T, color=DATA, lw=0.5)
    for run, axes in enumerate(held_out):
        axes.plot(new.times, new.values[run, 0], ".", color=DATA, ms=4, label="simulated")
    for model, colour, style, label in (
        (ClassicalLocalRidge(), FIT, "-", "local ridge"),
        (NPLS(7), RIVAL, "--", "N-PLS"),
    ):
        for axes, predicted in zip(
            held_out, model.fit(points, curves.values).predict(new_points[:2]), strict=True
        ):
            axes.plot(new.times, predicted[0], style, color=colour, label=label)
    for axes in figure.axes:
        axes.set(xlabel="phase", ylabel="Per mRNA")
    figure.legend(
        *held_out[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8
    )
    return figure


for draw in (identify, rhythms, metamodel, metamodel_fits):
    draw().savefig(Path(sys.argv[1], f"{draw.__name__.replace('_', '-')}.png"), dpi=110)
