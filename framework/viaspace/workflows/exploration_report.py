"""The report of an exploration, with whichever analyses its folder holds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

import viaspace.figures as figures
from viaspace.analyses import findings
from viaspace.analyses.finding import Finding
from viaspace.analyses.region import FOLDER
from viaspace.errors import UserError
from viaspace.exploration.result import Exploration
from viaspace.exploration.study_runs import stored_table
from viaspace.figures.parameters import FEWEST_RANKED
from viaspace.figures.planes import MOST_PARAMETERS
from viaspace.plugins import installed
from viaspace.reports import Page, Picture, Section, references, shortened_table, software
from viaspace.runs import RunFolder
from viaspace.runs.drawn import kept_sections
from viaspace.runs.folder import RESULT

MOST_PAIRS_SHOWN = 10


def page(result: Exploration, folder: RunFolder) -> Page:
    found = findings(result)
    rule = found.get("rule")
    sections = [*_drawn(result, folder, found), _evaluations(result), _methods(result, folder, found)]
    answer = " ".join([result.answer(), *([rule.answer()] if rule else [])])
    warnings = dict.fromkeys([*result.warnings, *(note for each in found.values() for note in each.warnings)])
    return Page(f"Viable space of {result.name}", answer, sections, list(warnings))


def _drawn(result: Exploration, folder: RunFolder, found: Mapping[str, Finding]) -> Iterator[Section]:
    """The sections with figures."""

    def kept(name: str, draw: Callable[[], Iterable[Section]], finding: str, *more: object) -> list[Section]:
        return kept_sections(folder, name, draw, [RESULT, f"{FOLDER}/{finding}.nc"], *more)

    yield from kept("matters", partial(_what_matters, result, found), "dispensable")
    yield from result.sections()
    if "geometry" in found:
        yield from kept("region", partial(_region, result, found), "classify", found["geometry"].settings)
    for name, each in found.items():
        if name not in ("geometry", "dispensable"):
            is_stored = folder.has(f"{FOLDER}/{name}.nc")
            yield from kept(f"of-{name}", partial(_own, each), name, type(each)) if is_stored else _own(each)


def _own(finding: Finding) -> list[Section]:
    return [finding.section()]


def _what_matters(result: Exploration, found: Mapping[str, Finding]) -> Iterator[Section]:
    """The three answers in words, and then the figures behind them."""
    if not len(result.weights):
        return
    constraints, reactions = result.constraints, found.get("dispensable")
    caption = (
        "The share of its range that a parameter can take while the others keep their values. The line goes "
        "on to the share that it can take if the others may make up for it."
    )
    if result.box.dimension > FEWEST_RANKED:
        caption += f" The file ranking.csv has all {result.box.dimension} parameters."
    content: list[str | pd.DataFrame | Picture] = [
        *constraints.sentences(),
        *([reactions.answer()] if reactions else []),
        Picture("constraints", figures.constraints(result), caption),
    ]
    if len(pairs := constraints.trade_offs):
        content += [
            "The closest trade-offs. The slope is the change in the second parameter that goes with a unit "
            "of the first. On log scales, 1 means that their ratio is kept, and −1 their product.",
            *shortened_table(pairs.round({"correlation": 2}), MOST_PAIRS_SHOWN, "trade_offs"),
        ]
    yield Section("What matters", [*content, *(reactions.content() if reactions else [])])


def _region(result: Exploration, found: Mapping[str, Finding]) -> Iterator[Section]:
    classes, dimension = found.get("classify"), result.box.dimension
    content = [found["geometry"].answer(), *found["geometry"].content()]
    if dimension > 1 and (len(result.points) or classes):
        which = "two parameters"
        if dimension > MOST_PARAMETERS:
            which += " that trade off most closely or are most constrained"
        caption = (
            f"Uniform viable points in every plane of {which}. An axis shows the whole range, unless the "
            "region fills less than half of it."
        )
        pairs = figures.pair_plot(result, classes=classes)
        content.insert(1, Picture("pairs", pairs, caption))
    yield Section(found["geometry"].title, content)
    caption = "The estimate with one standard error, and that error against the wanted one (dashed)."
    yield Section("Convergence", [Picture("convergence", figures.convergence(result), caption)])


def _evaluations(result: Exploration) -> Section:
    if not result.failures:
        return Section("Failures", [f"None of the {result.evaluations:,} evaluations failed."])
    outcomes = {
        "outcome": [way.replace("_", " ") for way in result.outcomes],
        "evaluations": result.outcomes.values(),
    }
    text = f"{result.failures:,} of {result.evaluations:,} evaluations failed, and count as not viable."
    if result.dispensable and result.dispensable["failures"]:
        text += f" {result.dispensable['failures']:,} of those had a reaction turned off."
    if len(result.weights):
        text += f" While measuring, there were {result.failed_share:.2g} failures for each viable point."
    return Section("Failures", [text, pd.DataFrame(outcomes)])


def _methods(result: Exploration, folder: RunFolder, found: Mapping[str, Finding]) -> Section:
    settings, box = result.settings, result.box
    logs = int(box.is_log.sum())
    scales = {0: "on a linear scale", box.dimension: "on a log₁₀ scale"}.get(
        logs, f"({logs} on a log₁₀ scale)"
    )
    samplers = " and then ".join(_method("sampler", table) for table in settings["sampler"])
    sentences = [
        f"The viable space (Zamora-Sillero et al. 2011) of {result.name} was explored over {box.dimension} "
        f"parameters {scales}, within the bounds tabulated above. A point was viable if {result.rule}. The "
        f"region was found by {samplers}, and measured by {_method('estimator', settings['estimator'])}, "
        f"aiming at a relative standard error of {settings['rel_error']:.3g} (seed {settings['seed']}, "
        f"{result.evaluations:,} evaluations).",
        *_solver(folder),
        *filter(None, dict.fromkeys(each.method() for each in found.values())),
        software(folder, folder.has("model.xml")),
    ]
    text = " ".join(sentences)
    return Section("Methods", [text, *references(text)])


def _method(kind: str, table: Mapping[str, Any]) -> str:
    """A component by its name, its own description if it is installed, and its options."""
    try:
        purpose = installed().find(kind, table["use"]).purpose().rstrip(".").removesuffix(" (the default)")
    except UserError:
        purpose = ""
    options = ", ".join(f"{key} = {value}" for key, value in table.items() if key != "use")
    details = "; ".join(filter(None, [purpose[:1].lower() + purpose[1:], options]))
    return f"the {kind} '{table['use']}'" + f" ({details})" * bool(details)


def _solver(folder: RunFolder) -> list[str]:
    if not (folder.has("model.xml") and (study := stored_table(folder))):
        return []
    from viaspace.model import SolverOptions

    chosen = SolverOptions.parse(study.get("simulation", {}), "simulation")
    return [
        f"The solver's relative tolerance was {chosen.relative_tolerance:g}, and its absolute tolerance "
        f"{chosen.absolute_tolerance:g} of each variable's size."
    ]
