"""A sweep's runs as they would be measured, and as a metamodeller sees them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from viaspace.metamodelling.contracts import TrainingData
from viaspace.metamodelling.curves import Curves, RunSet
from viaspace.metamodelling.folding import Folding
from viaspace.metamodelling.measuring import Noise, Schedule, measured
from viaspace.metamodelling.settings import MetamodelSettings


def training_data(
    sets: Sequence[RunSet], settings: MetamodelSettings
) -> tuple[list[TrainingData], Folding | None]:
    """Of the runs to train on, those to test on, and the calibration runs if there are enough."""
    curves = sets[0].curves
    names = settings.variables or curves.names
    curves.rows(slice(1)).of(names)  # a wrong name is refused here
    schedule = Schedule.stated(names, settings.times, curves.periods is not None) if settings.times else None
    return measured_data(sets, settings, schedule, Noise.stated(settings, names, names))


def measured_data(
    sets: Sequence[RunSet], settings: MetamodelSettings, schedule: Schedule | None, noise: Noise
) -> tuple[list[TrainingData], Folding | None]:
    """The same for any experiment. Without a schedule, it measures all that the sweep recorded."""
    metamodeller, rng, first = settings.metamodeller(), np.random.default_rng(settings.seed), sets[0].curves
    folding = Folding.of(first, schedule, noise) if schedule and first.periods is not None else None

    def seen(runs: RunSet) -> TrainingData:
        if schedule is None:
            inputs = noise.added_to(runs.curves.of(settings.variables or first.names), rng)
        else:
            inputs = prepared(measured(runs.curves, schedule, noise, rng), folding)
        views = metamodeller.view(inputs, "inverse"), metamodeller.view(runs.curves, "classical")
        return TrainingData(runs.points, *views)

    return [seen(runs) for runs in sets if len(runs.points) > 1], folding


def prepared(seen: Curves, folding: Folding | None) -> Curves:
    """Measurements without gaps: a cycle folded, and a time course with a neighbour in each gap."""
    if folding is not None:
        return folding(seen)
    present = ~np.isnan(seen.values[0])
    earlier = np.maximum.accumulate(present * np.arange(present.shape[1]), axis=1)
    sources = np.maximum(earlier, present.argmax(axis=1)[:, None])
    return replace(seen, values=np.take_along_axis(seen.values, sources[None], axis=2))
