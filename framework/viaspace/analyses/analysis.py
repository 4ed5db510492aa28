"""The contract of an analysis plugin."""

from __future__ import annotations

import pkgutil
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from viaspace.plugins import Component, installed

if TYPE_CHECKING:
    from viaspace.analyses.finding import Finding
    from viaspace.analyses.region import Region
    from viaspace.exploration import Exploration


class Analysis(Component):
    """Answers a question about a measured viable region.

    It is the command `viaspace NAME RUN` and the call `viaspace.analyses.NAME(run)`. Its fields are their
    options, and the keys of its table under [analyses] in a study.
    """

    kind: ClassVar[str] = "analysis"
    finding: ClassVar[type[Finding] | str]
    """The class of its result; or "module:Class", if that module is slow to import."""
    in_every_report: ClassVar[bool] = False
    """For one that evaluates nothing: it is not stored, but worked out whenever a report is drawn."""
    predicts: ClassVar[bool] = False
    """For one that only simulates the points of `Region.sample`: of a fit, it is then given the posterior."""
    example: ClassVar[str] = ""
    """Lines for the docstring of its call, as in a Python session."""

    @abstractmethod
    def analyse(self, region: Region) -> Finding:
        """The finding. Its settings, evaluations and failures are filled in afterwards."""

    def after_run(self, region: Region) -> Exploration:
        """A step that follows every exploration of a study unasked. Gives the result, perhaps amended."""
        return region.result

    @classmethod
    def key(cls) -> str:
        """The name of its table under [analyses]."""
        return cls.name

    def stored_as(self) -> str:
        """The name of its files in a run folder. A finding replaces the last one of that name."""
        return self.key()

    @classmethod
    def finding_class(cls) -> type[Finding]:
        return pkgutil.resolve_name(cls.finding) if isinstance(cls.finding, str) else cls.finding


def installed_analyses() -> list[type[Analysis]]:
    return [each.component for each in installed().offers("analysis") if issubclass(each.component, Analysis)]
