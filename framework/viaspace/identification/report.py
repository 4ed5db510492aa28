"""The report of an identification."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from viaspace.identification.figures import DATA, FIT, MOST_PANELS, over_data
from viaspace.identification.result import Identification, assessment
from viaspace.reports import Page, Picture, Section, plain

MOST_PAIRS = 150


def page(result: Identification) -> Page:
    sections = [_equations(result), _network(result), _signals(result), _method(result)]
    return Page(f"Equations for {result.about['source']}", result.answer(), sections, result.warnings)


def _equations(result: Identification) -> Section:
    pairs, rows = result.pairs.set_index(["primary", "driver"]), []
    for best in result.best_of_each()[:MOST_PANELS]:
        for each in result.candidates(best.primary, best.drivers)[:3]:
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
    return Section("Best equations", [text, Picture("equations", result.figure(), caption), table])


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
    links = [
        (pair, driver)
        for pair in linked.head(MOST_PAIRS).itertuples()
        for driver in result.candidates(pair.primary, pair.driver)[0].drivers
    ]
    for pair, driver in links:
        ends = [(places[name].real, places[name].imag) for name in (driver, pair.primary)]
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
    times, panels = np.linspace(signals.times[0], signals.times[-1], 600), {}
    for name, measured in zip(signals.names[:MOST_PANELS], signals.values, strict=False):
        period, cycle = result.cycle(name)
        fit = np.interp(times - times[0], np.arange(len(cycle)) * period / len(cycle), cycle, period=period)
        panels[f"{name} ({rhythms['harmonics'][name]} harmonics)"] = [(signals.times, measured), (times, fit)]
    figure = over_data(panels, "time")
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
            "Each driver was compared with surrogates that have its spectrum "
            "and random phases. The false-discovery estimate is the share that did as well, adjusted for the "
            "number of pairs by Benjamini and Hochberg's rule. A pair with a mere sinusoid is untestable.",
        ],
    )
