"""What the analyses do around every exploration of a study: check their tables before, and follow it up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from viaspace.analyses.analysis import Analysis, installed_analyses
from viaspace.analyses.parts import CompareSettings, parts_of
from viaspace.analyses.region import Region
from viaspace.errors import UserError, suggestion
from viaspace.plugins import Options
from viaspace.studies.loading import written_by_enumerator

if TYPE_CHECKING:
    from viaspace.driver import Execution
    from viaspace.exploration import Exploration
    from viaspace.studies import Study


def check_tables(study: Study, is_compared: bool = False) -> None:
    """Refuse a faulty [parts] or [analyses] table before a run, as its study cannot be edited afterwards."""
    parts_of(study.table.get("parts", {}))
    check_analyses(study.table.get("analyses", {}))
    if not is_compared and _is_a_family(study):
        raise UserError(
            f"{study.name} is a family of structures, and no single model. `viaspace compare` ranks them, "
            "and `viaspace structure` gives the study of one."
        )


def _is_a_family(study: Study) -> bool:
    try:
        return bool(written_by_enumerator(study.table))
    except UserError:  # only a comparison needs the enumerator
        return False


def check_analyses(table: Mapping[str, Any]) -> None:
    declared = _declared()
    for key, entry in table.items():
        if key not in declared:
            raise UserError(f"Unknown key 'analyses.{key}'. {suggestion(key, declared)}")
        declared[key].parse(entry, f"analyses.{key}")


def analyses_settings() -> type[Options]:
    """The [analyses] table as options: one table for each installed analysis."""
    fields: dict[str, Any] = {
        key: (each, Field(default_factory=each.model_construct)) for key, each in _declared().items()
    }
    return create_model("AnalysesSettings", __base__=Options, __doc__="The [analyses] table.", **fields)


def _declared() -> dict[str, type[Options]]:
    return {each.key(): each for each in installed_analyses()} | {"compare": CompareSettings}


def completed(result: Exploration, execution: Execution) -> Exploration:
    """A study's fresh result after the steps that analyses take unasked, such as the rule check."""
    for each in installed_analyses():
        applies = each.predicts or not Region(result).is_posterior
        if applies and each.after_run is not Analysis.after_run and len(result.weights):
            with Region(result, execution) as region:
                result = region.configured(each).after_run(region)
    return result


def pressing(result: Exploration) -> list[str]:
    """The warning that a region reaches a bound of its box, if it does."""
    return result.shape.warnings
