"""A race from beginning to end: whether there is one, its folder, and going on with it."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.analyses import Family
from viaspace.analyses.parts import CompareSettings
from viaspace.analyses.structures import file_stems, model_enumerator, pinned_cost
from viaspace.driver import OutOfTime, shared_workers
from viaspace.errors import UserError, command
from viaspace.exploration import ExploreSettings, run
from viaspace.exploration.agreement import more_careful
from viaspace.exploration.pipeline import execution_for
from viaspace.exploration.study_runs import (
    FUNCTION,
    checksums,
    function_in,
    require_same_function,
    stored_study,
)
from viaspace.runs import RunFolder, resume, store
from viaspace.settings import overridden
from viaspace.studies import Study, load_study
from viaspace.workflows import common_fit
from viaspace.workflows.comparison import facts_of
from viaspace.workflows.racing.costs import block_task, family_costs
from viaspace.workflows.racing.drawing import Tally
from viaspace.workflows.racing.entries import compare_settings, family_of, own_study
from viaspace.workflows.racing.finals import finals
from viaspace.workflows.racing.heats import Disagreement, Heats, run_heats
from viaspace.workflows.racing.result import Race
from viaspace.workflows.racing.stages import STAGES, Stages, kept

if TYPE_CHECKING:
    from viaspace.driver import Cluster

log = logging.getLogger("viaspace")

MOST_IN_TURN = 32  # structures that are explored one by one unless a race is asked for
HEATS = "heats"
CHEAPER_BY_DRAWS = 0.001  # the fraction from which uniform draws beat the default estimator
BY_DRAWS = {"sampler": {"use": "uniform", "points": 1000}, "estimator": "uniform"}


def raced(
    study: Study,
    settings: CompareSettings,
    seed: int | None,
    workers: int | None,
    executor: Cluster | None,
    out: str | os.PathLike[str] | None,
) -> Race | Study:
    """The finished race, or else the study, whose structures are then to be explored in turn.

    Those that fit data always are, as each needs a search for its own best fit.
    """
    if settings.structures is None or settings.race is False:
        return study
    family = family_of(study, settings)
    if len(family.names) < 2 or not (settings.race or family.nodes or len(family.names) > MOST_IN_TURN):
        return study
    if common_fit.best_fits(study := study.calibrated(common_fit.calibration_for(study, workers, executor))):
        return study
    explore = {key: each for key, each in study.table.get("explore", {}).items() if key != "start"}
    compare = settings.model_dump(exclude={"structures"}, exclude_none=True)
    compare["structures"] = model_enumerator(settings.structures).table()
    table = {
        "cost": pinned_cost(study),
        "explore": explore if seed is None else explore | {"seed": seed},
        "analyses": {**study.table.get("analyses", {}), "compare": compare},
    }
    study = replace(study, table={**study.table, **table}, final_cost=study.calibrated_cost.pinned())
    if out is None:
        return _finished(study, family, settings, workers, executor, None, {})
    files = study.files()
    folder = RunFolder.create(
        out, "compare", files, race=study.name, inputs=checksums(files), calibrated=True
    )
    with folder.writing():
        return store(_finished(study, family, settings, workers, executor, folder, {}), folder)


def resumed(
    folder: RunFolder, workers: int | None, executor: Cluster | None, limits: Mapping[str, Any]
) -> Race:
    """New `limits` apply to the runs of the best."""
    study, settings, family = stored(folder, limits)
    if FUNCTION in limits:
        seed = study.section("explore", ExploreSettings).seed
        task = block_task(family_costs(study, family), study.box.under_priors(), seed)
        for journal in filter(Path.exists, (folder.journal(), folder.journal(f"{STAGES}/survey"))):
            require_same_function(task, folder, journal)
    return store(_finished(study, family, settings, workers, executor, folder, limits), folder)


def stored(folder: RunFolder, given: Mapping[str, Any]) -> tuple[Study, CompareSettings, Family]:
    """With the notebook's function, if that is among the `given` settings."""
    changed = folder.manifest.get("solver", {}) | function_in(given)
    study = replace(stored_study(folder, changed), name=folder.manifest["race"])
    return study, (settings := compare_settings(study, {})), family_of(study, settings)


def entrant(
    study: Study, family: Family, settings: CompareSettings, index: int, heats: Heats | None
) -> Study:
    """A structure's own study, with what the race knows of it."""
    if heats is None:
        return own_study(study, family, index, np.empty((0, study.box.dimension)))
    starts = np.unique(heats.starts[heats.starts[:, 0] == index, 1:], axis=0)
    rng = np.random.default_rng(index)
    own = own_study(study, family, index, starts[rng.permutation(len(starts))[: settings.reuse]])
    explore = own.table["explore"] | {"seed": own.table["explore"].get("seed", 0) + index}
    is_large = Tally(*heats.fresh).fractions[index] >= CHEAPER_BY_DRAWS and not own.box.has_priors
    if is_large and explore.keys().isdisjoint(BY_DRAWS):
        explore |= BY_DRAWS
    return replace(own, table={**own.table, "explore": explore})


@shared_workers()
def _finished(
    study: Study,
    family: Family,
    settings: CompareSettings,
    workers: int | None,
    executor: Cluster | None,
    folder: RunFolder | None,
    limits: Mapping[str, Any],
) -> Race:
    explore = study.section("explore", ExploreSettings)
    explore.table()  # checks the methods that the best will need
    changed = overridden({"explore": explore.model_dump()}, limits)["explore"]
    execution = execution_for(ExploreSettings.parse(changed, "explore"), workers, executor)
    solver = dict(folder.manifest.get("solver", {})) if folder else {}
    log.info("Racing %s structures.", f"{len(family.names):,}")

    def staged() -> dict[str, Any]:
        return run_heats(Stages(study, family, settings, explore, execution, folder))._asdict()

    while True:
        try:
            heats = Heats(**kept(folder, HEATS, staged))
            break
        except OutOfTime:
            remedy = (
                f"{command('resume', folder.path)} goes on from here."
                if folder
                else "Raise explore.wall_time."
            )
            raise UserError(f"The wall time ended before the race did. {remedy}") from None
        except Disagreement:
            solver |= more_careful(study, has_tightened=bool(solver))
            log.warning("libRoadRunner judges too many points otherwise. Starting again with %s.", solver)
            study = replace(load_study(study, solver), final_cost=study.calibrated_cost)
            if folder is not None:
                shutil.rmtree(folder.path / STAGES, ignore_errors=True)
                folder.update_manifest(solver=solver)
    if folder is not None:
        shutil.rmtree(folder.path / STAGES, ignore_errors=True)
        folder.update_manifest(simulators=[study.simulator_name])
    stems = file_stems(family.names)

    def explored(index: int) -> dict[str, Any]:
        log.info("Exploring one of the best: %s", family.names[index])
        out = None if folder is None else folder.path / "runs" / stems[index]
        if out is not None and out.exists():
            result = resume(out, workers=workers, executor=executor, settings=limits)
        else:
            own = entrant(study, family, settings, index, heats)
            result = run(own, workers=workers, executor=executor, out=out, settings=limits)
        return facts_of(result) | {"name": family.names[index], "run": out and f"runs/{stems[index]}"}

    standings, runs = finals(heats, family, settings, explored)
    return Race.of(study, family, settings, heats, standings, runs, folder)
