"""The report of an identification."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from viaspace.identification.candidate import Candidate
from viaspace.identification.result import Identification, assessment
from viaspace.reports import Picture, Section, plain, write_report
from viaspace.runs import RunFolder

MOST_PANELS = 36
MOST_PAIRS = 150
DATA, FIT, RIVAL = "0.55", "#1f5fa8", "#d9822b"


def write(result: Identification, folder: RunFolder) -> Path:
    best = sorted(map(result.best, result.pairs["primary"].unique()), key=lambda each: each.score)[
        :MOST_PANELS
    ]
    sections = [_equations(result, best), _network(result), _signals(result), _method(result)]
    return write_report(
        folder, f"Equations for {result.about['source']}", result.answer(), sections, result.warnings
    )


def _panels(titles: list[str], label: str) -> tuple[Figure, list[Axes]]:
    """A grid with fixed margins: a layout engine would take longer than all the drawing."""
    columns = min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    height = 1.9 * rows + 0.6
    figure = Figure(figsize=(9, height))
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.07,
        right=0.99,
        top=1 - 0.3 / height,
        bottom=0.55 / height,
        hspace=0.45,
        wspace=0.28,
    )
    panels = [figure.add_subplot(grid[i]) for i in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(plain(title if len(title) < 44 else title[:42] + "…"), fontsize=8, y=1)
        axes.tick_params(labelsize=7)
        axes.locator_params(nbins=4)
    figure.supxlabel(label, fontsize=9)
    return figure, panels


def _equations(result: Identification, best: list[Candidate]) -> Section:
    signals, pairs = result.signals, result.pairs.set_index(["primary", "driver"])
    figure, panels = _panels([f"{each.primary} ← {each.driver}" for each in best], "time within the cycle")
    rows = []
    for axes, candidate in zip(panels, best, strict=True):
        period, cycle = result.cycle(candidate.primary)
        measured = signals.values[signals.index(candidate.primary)]
        axes.plot(
            (signals.times - signals.times[0]) % period,
            measured,
            ".",
            color=DATA,
            ms=4,
            rasterized=len(measured) > 500,
        )
        axes.set_ylim(axes.get_ylim())
        rivals = result.candidates(candidate.primary, candidate.driver)[:3]
        for each, style in zip(
            rivals[1::-1],
            ({"color": RIVAL, "lw": 1, "ls": "--"}, {"color": FIT})[-len(rivals) :],
            strict=True,
        ):
            axes.plot(np.arange(len(cycle)) * period / len(cycle), result.solution(each), **style)
        for each in rivals:
            about = assessment(pairs.loc[each.primary, each.driver]) if each.rank == 1 else ""
            rows.append((each.rank, each.equation, each.estimates, each.score, str(each.verdict), about))
    table = pd.DataFrame(
        rows, columns=["rank", "equation", "standard errors", "score", "verdict", "this pair"]
    )
    caption = "The data folded onto one cycle, with the best equation (solid) and the runner-up (dashed)."
    text = (
        "For each signal, the best equations with its best driver. An equation that fits is no proof of an "
        "interaction: the last column says how many rivals fit too. accepted.csv lists all accepted ones."
    )
    return Section("Best equations", [text, Picture("equations", figure, caption), table])


def _network(result: Identification) -> Section:
    names, pairs = result.signals.names, result.pairs
    linked = pairs[pairs["accepted"] > 0].sort_values("score")
    places = dict(zip(names, np.exp(2j * np.pi * (0.25 - np.arange(len(names)) / len(names))), strict=True))
    figure = Figure(figsize=(7, 7) if len(names) > 8 else (5, 5))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.7, 1.7), ylim=(-1.7, 1.7), aspect="equal")
    axes.set_axis_off()
    for name, place in places.items():
        angle = np.degrees(np.angle(place if place.real > -1e-9 else -place))
        axes.plot(place.real, place.imag, "o", color="0.2", ms=5)
        side = "left" if place.real > -1e-9 else "right"
        axes.text(
            1.06 * place.real,
            1.06 * place.imag,
            plain(name[:24]),
            size=8,
            ha=side,
            va="center",
            rotation=angle,
            rotation_mode="anchor",
        )
    leading = set(linked.drop_duplicates("primary").index)
    for pair in linked.head(MOST_PAIRS).itertuples():
        ends = [(places[name].real, places[name].imag) for name in (pair.driver, pair.primary)]
        colour, width = (FIT, 1.8) if pair.Index in leading else (DATA, 0.6)
        style = "-" if pair.testable and not pair.false_discovery > 0.2 else ":"
        axes.add_artist(
            FancyArrowPatch(
                *ends,
                arrowstyle="-|>",
                mutation_scale=11,
                connectionstyle="arc3,rad=0.12",
                shrinkA=5,
                shrinkB=5,
                color=colour,
                lw=width,
                ls=style,
            )
        )
    caption = (
        "An arrow leads from a driver to a primary with an accepted equation. Blue marks each primary's best "
        "driver. A dotted pair is untestable, or has a false-discovery estimate above 0.2."
    )
    shown = pairs.sort_values(["score"]).head(MOST_PAIRS)
    table = shown[
        ["primary", "driver", "accepted", "consistent", "false_discovery", "score", "equation"]
    ].astype({"false_discovery": object})
    table.loc[~shown["testable"], "false_discovery"] = "untestable"
    content = [Picture("network", figure, caption)]
    counts = ["Accepted equations for each driver (rows) and primary (columns):", result.counts.reset_index()]
    text = f"The {len(table)} best of {len(pairs)} pairs; pairs.csv has them all."
    return Section(
        "Consistent pairs",
        [
            *content,
            *(counts if len(names) <= 14 else []),
            text,
            table.rename(columns=lambda name: name.replace("_", " ")),
        ],
    )


def _signals(result: Identification) -> Section:
    signals, rhythms = result.signals, result.rhythms.set_index("signal")
    names = signals.names[:MOST_PANELS]
    figure, panels = _panels([f"{name} ({rhythms['harmonics'][name]} harmonics)" for name in names], "time")
    times = np.linspace(signals.times[0], signals.times[-1], 600)
    for axes, name, measured in zip(panels, names, signals.values, strict=False):
        period, cycle = result.cycle(name)
        axes.plot(signals.times, measured, ".", color=DATA, ms=3, rasterized=len(measured) > 500)
        axes.plot(
            times,
            np.interp(times - times[0], np.arange(len(cycle)) * period / len(cycle), cycle, period=period),
            color=FIT,
            lw=1,
        )
    picture = Picture(
        "signals", figure, "Each signal with its fitted harmonics. signals.csv lists all signals."
    )
    return Section("Signals", [f"Read as: {'; '.join(signals.notes)}.", picture])


def _method(result: Identification) -> Section:
    about = result.about
    chosen = [
        ", ".join(f"{key} = {value}" for key, value in about[kind].items())
        for kind in ("identifier", "enumerator")
    ]
    return Section(
        "Method",
        [
            f"Identifier: {chosen[0]}. Enumerator: {chosen[1]}. Seed {about['seed']}.",
            "A lower score is better. A consistent equation fits within the noise; an accepted one also does "
            "better than an unrelated driver might, and no other tested driver does far better.",
            f"Each driver was compared with up to {about['surrogates']} surrogates that have its spectrum "
            "and random phases. The false-discovery estimate is the share that did as well, adjusted for the "
            "number of pairs by Benjamini and Hochberg's rule. A pair with a mere sinusoid is untestable.",
        ],
    )
