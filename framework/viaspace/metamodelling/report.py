"""The report of a sweep and its latest metamodel."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from viaspace.metamodelling import figures
from viaspace.metamodelling.contracts import DIRECTIONS
from viaspace.metamodelling.fitted import SIDES, Metamodel
from viaspace.metamodelling.swept import Sweep
from viaspace.reports import Page, Picture, Section

Content = Iterator[str | pd.DataFrame | Picture]
TITLES = {
    "inverse": "Inverse: trajectories → parameters",
    "classical": "Classical: parameters → trajectories",
}


def page(sweep: Sweep) -> Page:
    if not (metamodels := sweep.metamodels):
        sections = [Section("The sweep", list(_sweep(sweep, with_curves=True)))]
        return Page(f"Sweep of {sweep.name}", sweep.answer(), sections, sweep.warnings)
    latest = list(metamodels.values())[-1]
    parts = {
        "Which parameters are recovered": _recovery(latest),
        "Predicted against true": _predictions(latest),
        "R² against the number of clusters": _survey(latest),
        "The clusters": _clusters(latest, sweep),
        "Loadings": _loadings(latest),
        "Sensitivities": _sensitivities(latest),
        "The metamodels of this run": _comparison(metamodels),
        "The sweep": _sweep(sweep, with_curves="cluster" not in latest.data),
    }
    sections = [Section(title, content) for title, part in parts.items() if (content := list(part))]
    warnings = sweep.warnings + latest.warnings
    return Page(f"Metamodel of {sweep.name}", latest.answer(), sections, warnings)


def _names(metamodel: Metamodel, dimension: str) -> list[str]:
    return metamodel.data[dimension].values.tolist()


def _first(count: int, most: int = figures.MOST_PANELS) -> str:
    return f" The first {most} of {count} are shown." if count > most else ""


def _sweep(sweep: Sweep, with_curves: bool) -> Content:
    curves = sweep.training.curves
    answer = "" if with_curves else sweep.answer()
    yield f"The design is {sweep.settings['design']['use']}. {answer} {sweep.simulation()}"
    ranges = [(name, *each.range, each.scale) for name, each in sweep.box.parameters.items()]
    yield pd.DataFrame(ranges, columns=["parameter", "from", "to", "scale"])
    if with_curves and len(curves):
        yield Picture(
            "trajectories",
            sweep.figure(),
            f"Some of the runs.{_first(len(curves.names))}",
        )


def _recovery(metamodel: Metamodel) -> Content:
    yield f"The inverse direction is given {metamodel.conditions()}. {metamodel.recovery()}"
    yield metamodel.scores("inverse").set_axis(["parameter", "held-out R²", "standard error"], axis=1)


def _predictions(metamodel: Metamodel) -> Content:
    for direction in DIRECTIONS:
        what = "on the parameters' scales" if direction == "inverse" else "at random times"
        yield Picture(
            f"{direction}-predictions",
            metamodel.figure(direction=direction),
            f"{TITLES[direction]}. Held-out runs, {what}.{_first(len(metamodel.r2(direction)))}",
        )
    yield metamodel.scores("classical").set_axis(["variable", "held-out R²", "standard error"], axis=1)


def _survey(metamodel: Metamodel) -> Content:
    data, unit = metamodel.data, "clusters"
    curves: dict[str, tuple[np.ndarray, np.ndarray, list[str]]] = {}
    for direction in DIRECTIONS:
        if f"{direction}_survey" in data:
            r2 = data[f"{direction}_survey"]
            names = _names(metamodel, SIDES[direction]) if r2.ndim == 2 else []
            unit = unit if names else "local models"
            curves[direction] = data[f"{direction}_count"].values, r2.values.reshape(len(r2), -1), names
    if curves:
        yield Picture("survey", figures.survey(curves, unit), "Validated within the training runs.")


def _clusters(metamodel: Metamodel, sweep: Sweep) -> Content:
    if "cluster" not in metamodel.data:
        return
    labels, curves = metamodel.data["cluster"].values, sweep.training.curves
    if labels.max() < 1:
        yield "All runs form one cluster."
        return
    unmodelled = (
        f" {(labels < 0).sum()} runs lie in clusters too small to model." if (labels < 0).any() else ""
    )
    yield f"Fuzzy c-means on the global inverse PLS scores groups the runs by behaviour.{unmodelled}"
    yield Picture(
        "clusters",
        figures.trajectories(curves, labels),
        f"Some runs of each cluster.{_first(len(curves.names))}",
    )
    values = sweep.box.values_of(sweep.training.points)
    columns = {"": ["runs", *sweep.box.names]}
    for label in range(labels.max() + 1):
        own = values[labels == label].T
        columns[f"cluster {label + 1}"] = [
            f"{own.shape[1]:,}",
            *(f"{x.min():.3g} to {x.max():.3g} ({x.mean():.3g})" for x in own),
        ]
    yield "Each parameter's range in each cluster, with its mean:"
    yield pd.DataFrame(columns)
    for direction in DIRECTIONS:
        if f"{direction}_cluster_r2" in metamodel.data:
            within = metamodel.data[f"{direction}_cluster_r2"].values
            rows = [f"cluster {label + 1}" for label in range(len(within))]
            figure = figures.maps(
                within[None], [TITLES[direction]], rows, _names(metamodel, SIDES[direction]), signed=False
            )
            yield Picture(f"{direction}-within-clusters", figure, "Held-out R² within each cluster.")


def _loadings(metamodel: Metamodel) -> Content:
    data = metamodel.data
    for direction, side in zip(DIRECTIONS, ("input", "output"), strict=True):
        if f"{direction}_time_loadings" in data:
            points = {
                "parameters": (data[f"{direction}_parameter_loadings"].values, metamodel.box.names),
                "variables": (data[f"{direction}_variable_loadings"].values, _names(metamodel, side)),
            }
            figure = figures.loadings(
                points, data[f"{side}_time"].values, data[f"{direction}_time_loadings"].values
            )
            caption = f"The global {direction} N-PLS model. What lies close together varies together."
            yield Picture(f"{direction}-loadings", figure, caption)


def _sensitivities(metamodel: Metamodel) -> Content:
    data, parameters, outputs = metamodel.data, metamodel.box.names, _names(metamodel, "output")
    captions = {
        "effect": "From the classical PLS models, each variable's change with each parameter, in "
        "standard deviations: the root mean square over time of the coefficient, with the sign of its mean.",
        "loading_product": "The parameters' loadings times the variables', as Tøndel et al. (2012) plot "
        "them. Weak factors count as much as strong ones here, so read signs from the map above.",
        "interaction": "The same for the products of two parameters, and on the diagonal their squares.",
    }
    cut = _first(max(len(parameters), len(outputs)), figures.MOST_NAMES)
    for name, caption in captions.items():
        if name in data:
            columns = parameters if name == "interaction" else outputs
            figure = figures.maps(data[name].values, _names(metamodel, "region"), parameters, columns)
            yield Picture(name.replace("_", "-"), figure, caption + cut)
    if "sobol_total" in data:
        indices = np.array([data["sobol_first_order"].values, data["sobol_total"].values])
        figure = figures.maps(indices, ["first order", "total"], parameters, outputs, signed=False)
        yield Picture(
            "sobol", figure, f"Sobol indices of the metamodel, which are only as good as its R².{cut}"
        )


def _comparison(metamodels: Mapping[str, Metamodel]) -> Content:
    rows = [
        (name, each.conditions(), each.mean_r2("inverse"), each.mean_r2("classical"))
        for name, each in metamodels.items()
    ]
    yield pd.DataFrame(rows, columns=["name", "measured", "inverse R²", "classical R²"])
    name, latest = list(metamodels.items())[-1]
    for direction, choices in latest.facts["choices"].items():
        if choices:
            listed = "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in choices.items())
            yield f"For the {direction} direction {name} uses {listed}."
