"""Sections of text, tables and figures, written as one HTML file."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from viaspace.runs import RunFolder


@dataclass(frozen=True)
class Picture:
    """A figure, also saved as `figures/<name>.svg`. Draw dense scatters with `rasterized=True`."""

    name: str
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and pictures, in the order given."""

    title: str
    content: Sequence[str | pd.DataFrame | Picture]


def plain(text: object) -> str:
    """A user's text as a matplotlib label, which would read dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def write_report(
    folder: RunFolder, title: str, answer: str, sections: Iterable[Section], warnings: Sequence[str] = ()
) -> Path:
    """Write `report.html`: the answer in a sentence, any warnings, then the sections."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("viaspace.reports", "."), autoescape=True)
    rendered = [(section.title, [_block(folder, item) for item in section.content]) for section in sections]
    page = environment.get_template("page.html")
    return folder.write(
        "report.html", page.render(title=title, answer=answer, warnings=warnings, sections=rendered)
    )


def _block(folder: RunFolder, item: str | pd.DataFrame | Picture) -> dict[str, object]:
    if isinstance(item, str):
        return {"text": item}
    if isinstance(item, pd.DataFrame):
        rows = [[_cell(value) for value in row] for row in item.itertuples(index=False)]
        return {"columns": list(item.columns), "rows": rows}
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "viaspace"}):
        item.figure.savefig(drawing, format="svg", dpi=130, metadata={"Date": None})
    folder.write(f"figures/{item.name}.svg", drawing.getvalue())
    return {"image": base64.b64encode(drawing.getvalue()).decode(), "caption": item.caption}


def _cell(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
