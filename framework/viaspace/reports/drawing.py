"""Where a figure is drawn: on a new figure, or in the place of a user's axes."""

import io
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from viaspace.reports.page import cell_text, plain

Place = tuple[float, float, float, float]
"""Left, bottom, width and height, as shares of the figure."""
MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 25, 8, 60


class Drawing(Figure):
    """A figure that shows itself in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def canvas(
    size: tuple[float, float], places: Sequence[Place], ax: Axes | None = None
) -> tuple[Figure, list[Axes]]:
    """Axes at `places` on a new figure of `size` inches, or within `ax`.

    A single panel is `ax` itself. Several share its area, and its own frame is hidden.
    """
    if ax is None:
        new = Drawing(figsize=size)
        return new, [new.add_axes(place) for place in places]
    figure = ax.figure.figure
    if len(places) == 1:
        return figure, [ax]
    ax.set_axis_off()
    return figure, [ax.inset_axes(place) for place in places]


def table_figure(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The first rows and columns of a table, as a picture."""
    if len(table) == 1:
        table = pd.DataFrame({"name": table.columns, "value": table.astype(object).iloc[0].to_numpy()})
    shown = table.iloc[:MOST_ROWS, :MOST_COLUMNS]
    rows: list[Any] = [list(shown.columns), *shown.itertuples(index=False)]
    cells = [[plain(cell_text(each)[:LONGEST_CELL]) for each in row] or [""] for row in rows]
    widths = [0.3 + 0.09 * max(map(len, column)) for column in zip(*cells, strict=True)]
    figure, (axes,) = canvas((sum(widths), 0.25 * len(cells)), [(0, 0, 1, 1)], ax)
    axes.set_axis_off()
    shares = [width / sum(widths) for width in widths]
    axes.table(cells, colWidths=shares, cellLoc="left", edges="horizontal", bbox=Bbox.unit())
    return figure
