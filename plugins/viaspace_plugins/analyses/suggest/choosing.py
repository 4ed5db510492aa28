"""From a run to its candidates, their simulations, and the best of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from viaspace import Region, UserError
from viaspace.analyses import ensemble
from viaspace.driver import Task
from viaspace.errors import listing, suggestion
from viaspace.studies import Condition, Courses, Experiment, FitCost, Noise
from viaspace_plugins.analyses.bands.simulating import MOST_EXPERIMENTS, labelled, span_of
from viaspace_plugins.analyses.suggest.finding import Suggestions
from viaspace_plugins.analyses.suggest.information import chosen

SHARES_OF_SPAN = np.array([0, 0.01, 0.02, 0.05, *np.arange(1, 11) / 10])
USUAL_NOISE, DETECTION_LIMIT = 0.1, 0.01
GROUPS = 10  # of a prediction's values
MOST_RIVALS, LEAST_CHANCE = 8, 1e-3
MOST_VALUES = 50_000_000
MOST_FAILED = 0.5


def suggested(region: Region, options: Any) -> Suggestions:
    regions, chances = _models(region, options.rivals or region.result.settings.get("rivals", []))
    if options.prediction and len(regions) > 1:
        raise UserError("Learn about a prediction or about the choice of model, not both. Give one run.")
    offers = [_experiments(each, options.experiments, options.conditions) for each in regions]
    labels = [label for label in offers[0] if all(label in each for each in offers)]
    variables = options.variables or _common_variables(offers)
    if not labels or not variables:
        raise UserError("The models share no condition, or nothing to measure. Name it with --variable.")
    samples = [each.sample(options.points) for each in regions]
    until = options.until or max(offers[0][label].until or 0 for label in labels)
    until = until or span_of(offers[0][labels[0]].setup, region.box.values_of(samples[0][0]))
    times = np.unique(options.times or [float(f"{each:.3g}") for each in until * SHARES_OF_SPAN])
    if sum(map(len, samples)) * len(labels) * len(times) * len(variables) > MOST_VALUES:
        raise UserError("There are too many candidates. Name fewer with --variable, --experiment or --time.")

    courses = [
        _simulated(region, own, sample, {label: offer[label] for label in labels}, times, variables)
        for own, sample, offer in zip(regions, samples, offers, strict=True)
    ]
    values, model = np.vstack(courses), np.repeat(np.arange(len(courses)), list(map(len, courses)))
    is_sound = ~np.isnan(values).all(axis=(1, 3)).any(axis=1)
    groups, about = (model, "which model is right") if len(regions) > 1 else (None, "the parameters")
    if options.prediction:
        about, predicted = _predicted(region, samples[0], offers[0], options, float(times[-1]))
        is_sound &= np.isfinite(predicted)
        groups = _quantile_groups(predicted, is_sound, about)
    counts = np.bincount(model[is_sound], minlength=len(regions))
    if (counts < MOST_FAILED * np.bincount(model)).any():
        raise UserError("Most of the simulations failed. Check the conditions and the times.")
    means, sigmas, noises = _as_measured(values[is_sound], variables, _noises(region), options)
    usable = np.flatnonzero(np.isfinite(means + sigmas).all(axis=0))
    if not len(usable):
        raise UserError(f"{listing(variables)} cannot be worked out at every point. Measure something else.")
    groups, weights = None if groups is None else groups[is_sound], (chances / counts)[model[is_sound]]
    choice = chosen(
        means[:, usable], sigmas[:, usable], options.count, region.rng("suggest"), groups, weights
    )

    when, where, what = np.unravel_index(usable, values.shape[1:])
    flat = values[is_sound].reshape(len(means), -1)[:, usable]
    low, high = np.quantile(flat, [0.05, 0.95], axis=0, weights=weights, method="inverted_cdf")
    keys = {
        "observable": np.array(variables)[what],
        "condition": np.array(labels)[where],
        "time": times[when],
    }
    table = pd.DataFrame(keys | {"information": choice.alone, "low": low, "high": high})
    return Suggestions(
        about=about,
        experiments=table.iloc[choice.candidates].assign(information=choice.gains).reset_index(drop=True),
        candidates=table,
        noises=noises,
        models=dict(zip(_names(regions), chances.tolist(), strict=True)),
        points=int(is_sound.sum()),
        left_out=int((~is_sound).sum()),
    )


def _names(regions: list[Region]) -> list[str]:
    names = [each.result.name for each in regions]
    return [name + f" ({n})" * (names.count(name) > 1) for n, name in enumerate(names, 1)]


def _models(region: Region, rivals: list[str]) -> tuple[list[Region], np.ndarray]:
    """The models that still have a chance, and their probabilities by their evidence or viable fractions."""
    execution = region.execution
    results = [ensemble(each, True, execution.workers, execution.executor) for each in rivals]
    others = [Region(each, execution, region.seed) for each in results if len(each.points)]
    if any(each.is_posterior != region.is_posterior for each in others):
        raise UserError("A fit and a plain viable region cannot be weighed against each other.")
    if rivals and not others:
        raise UserError("No rival has a viable point, so there is no choice between models left to make.")
    logs = np.array([(each.result.prior or vars(each.result))["log_fraction"] for each in (region, *others)])
    order = np.argsort(-logs[1:], kind="stable")[:MOST_RIVALS]
    kept = [0, *(n + 1 for n in order if n == order[0] or logs[n + 1] > logs.max() + np.log(LEAST_CHANCE))]
    odds = np.exp(logs[kept] - logs.max()).clip(1e-12)
    return [[region, *others][n] for n in kept], odds / odds.sum()


def _experiments(
    region: Region, labels: list[str] | None, new: Mapping[str, Condition]
) -> dict[str, Experiment]:
    """Whatever was observed in one experiment can be observed in all."""
    study = region.require_study()
    offered = labelled(own := study.calibrated_cost.experiments(study.setup))
    if len(own) == 1 and not own[0].label:
        offered = {"unchanged": own[0]}
    for label in set(labels or ()) - set(offered):
        raise UserError(f"The study has no condition '{label}'. {suggestion(label, offered)}")
    if not offered:
        raise UserError("The study's cost runs no experiment that could be repeated.")
    observables = {name: one for each in [*offered.values()][::-1] for name, one in each.observables.items()}
    kept = {label: offered[label] for label in labels or [*offered][:MOST_EXPERIMENTS]}
    first = next(iter(kept.values()))
    kept |= {label: _under(first, condition) for label, condition in new.items()}
    return {
        label: replace(each, observables={**observables, **each.observables}) for label, each in kept.items()
    }


def _under(experiment: Experiment, condition: Condition) -> Experiment:
    """The model comes to rest under the changes, as a mutant would, unless they are to its stimulus."""
    before, model = experiment.before, experiment.setup.require_model()
    lasting = {
        name: value
        for name, value in condition.items()
        if before and before.link(name) == experiment.setup.link(name) and not model.settable(name).changes
    }
    anew = experiment.anew.union(model.settable(name).name for name in condition)
    return replace(
        experiment,
        setup=experiment.setup.under(condition),
        before=before and before.under(lasting),
        anew=anew,
    )


def _common_variables(offers: list[dict[str, Experiment]]) -> list[str]:
    def own(offer: dict[str, Experiment]) -> list[str]:
        first = next(iter(offer.values()))
        model = first.setup.require_model()
        return [*first.observables, *(model.states or model.variables)]

    return [name for name in dict.fromkeys(own(offers[0])) if all(name in own(each) for each in offers)]


def _simulated(
    region: Region,
    model: Region,
    points: np.ndarray,
    experiments: Mapping[str, Experiment],
    times: np.ndarray,
    variables: list[str],
) -> np.ndarray:
    """Points × times × experiments × variables of a `model`. The `region` counts and journals them."""
    count = len(experiments)
    courses = Courses([*experiments.values()], np.tile(times, (count, 1)), [variables] * count)
    task = Task(partial(_flat, courses), len(times) * count * len(variables), vectorized=True)
    key = (
        model.result.name,
        [(name, each.setup.links, each.setup.require_model().sbml) for name, each in experiments.items()],
        times.tolist(),
        variables,
    )
    found = region.driver("trying", task, key).map(model.box.values_of(points)).values
    return found.reshape(len(points), len(times), count, len(variables))


def _flat(courses: Courses, values: np.ndarray) -> np.ndarray:
    return courses(values).reshape(len(values), -1)


def _predicted(
    region: Region, points: np.ndarray, offered: Mapping[str, Experiment], options: Any, last: float
) -> tuple[str, np.ndarray]:
    """What the prediction is in words, and its value at each point."""
    name, label = options.prediction, options.prediction_condition or next(iter(offered))
    if label not in offered:
        raise UserError(f"There is no condition '{label}' for the prediction. {suggestion(label, offered)}")
    if name in region.box.names and options.prediction_time is None:
        return name, points[:, region.box.names.index(name)]
    time = last if options.prediction_time is None else options.prediction_time
    values = _simulated(region, region, points, {label: offered[label]}, np.array([time]), [name]).ravel()
    return f"{name} at time {time:g}" + f" in {label}" * (len(offered) > 1), values


def _quantile_groups(values: np.ndarray, is_sound: np.ndarray, about: str) -> np.ndarray:
    if is_sound.any() and np.ptp(values[is_sound]) <= 1e-7 * np.abs(values[is_sound]).max():
        raise UserError(f"{about} is the same at every point, so there is nothing to learn about it.")
    edges = np.quantile(values[is_sound], np.arange(1, GROUPS) / GROUPS) if is_sound.any() else []
    return np.searchsorted(edges, values)


def _noises(region: Region) -> Mapping[str, Noise]:
    study = region.require_study()
    return cost.noises(study.setup) if isinstance(cost := study.calibrated_cost, FitCost) else {}


def _as_measured(
    values: np.ndarray, variables: list[str], known: Mapping[str, Noise], options: Any
) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """The means and σ as points × candidates, on the scale of the noise; and each noise in words."""
    means, sigmas, words = values.copy(), np.empty_like(values), {}
    for column, name in enumerate(variables):
        own = values[..., column]
        peak = (
            np.median(np.nan_to_num(np.abs(own)).max(axis=(1, 2))) or np.nan_to_num(np.abs(own)).max() or 1.0
        )
        if name in known and options.noise is None and options.absolute_noise is None:
            noise = known[name]
        else:
            relative = (
                options.noise if options.noise is not None else 0 if options.absolute_noise else USUAL_NOISE
            )
            noise = Noise(options.absolute_noise or DETECTION_LIMIT * float(peak), relative)
        if noise.is_log:  # which would make traces far below any measured level look informative
            means[..., column] = np.log(np.maximum(own, DETECTION_LIMIT**2 * peak))
        sigmas[..., column] = np.hypot(
            max(noise.absolute, 1e-9 * peak * (not noise.is_log)), noise.relative * own
        )
        words[name] = str(noise)
    return means.reshape(len(values), -1), sigmas.reshape(len(values), -1), words
