"""The `explore` kind of run: an exploration, the analyses that follow it unasked, and the report of both."""

from __future__ import annotations

from typing import TYPE_CHECKING

import viaspace.analyses as analyses
from viaspace.driver import Execution
from viaspace.exploration.result import Exploration
from viaspace.exploration.study_runs import ExplorationKind
from viaspace.runs import RunFolder

if TYPE_CHECKING:
    from viaspace.reports import Page
    from viaspace.studies import Study


class ExploreKind(ExplorationKind):
    def check(self, study: Study) -> None:
        analyses.check_tables(study)

    def complete(self, result: Exploration, execution: Execution) -> Exploration:
        return analyses.completed(result, execution)

    def page(self, result: Exploration, folder: RunFolder) -> Page:
        from viaspace.workflows.exploration_report import page

        return page(result, folder)
