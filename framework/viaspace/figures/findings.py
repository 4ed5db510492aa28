"""The figures of the analyses. Each finding draws its own."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def time_courses(found: Any, variables: Sequence[str] | None = None, *, ax: Axes | None = None) -> Figure:
    """The result of `bands`, or some of its variables."""
    return found.figure(ax, variables)


def finding(found: Any, *, ax: Axes | None = None) -> Figure:
    """The main figure of the result of `classify`, `robustness`, `connectivity` or `compare`."""
    return found.figure(ax)


class_distributions = exit_times = line_graph = ranking = finding
