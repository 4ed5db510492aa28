"""Sections of text, tables and figures, written as one HTML file or shown in a notebook."""

import base64
import io
import json
import math
import re
import warnings as python_warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure


class Folder(Protocol):
    """What a report needs of a run folder."""

    @property
    def manifest(self) -> dict[str, Any]: ...

    def write(self, name: str, data: str | bytes) -> Path: ...


@dataclass(frozen=True)
class Picture:
    """A figure, also saved as `figures/<name>.svg`. Draw dense scatters with `rasterized=True`."""

    name: str
    figure: Figure
    caption: str

    @cached_property
    def svg(self) -> str:
        drawing = io.StringIO()
        with (
            matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "viaspace"}),
            python_warnings.catch_warnings(),
        ):
            # The browser draws the text, in its own fonts.
            python_warnings.filterwarnings("ignore", "Glyph .* missing")
            self.figure.savefig(drawing, format="svg", dpi=130, metadata={"Date": None})
        return drawing.getvalue()


class StoredPicture(NamedTuple):
    """A picture as it was drawn."""

    name: str
    svg: str
    caption: str


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and pictures, in the order given."""

    title: str
    content: Sequence[str | pd.DataFrame | Picture | StoredPicture]


def sections_to_json(sections: Iterable[Section]) -> str:
    """Sections as they are drawn, so that they can be shown without the plugin that made them."""

    def encoded(item: Any) -> Any:
        if isinstance(item, Picture | StoredPicture):
            return [item.name, item.svg, item.caption]
        return item.to_dict("tight", index=False) if isinstance(item, pd.DataFrame) else item

    return json.dumps([[each.title, list(map(encoded, each.content))] for each in sections], default=str)


def sections_from_json(text: str) -> list[Section]:
    def decoded(item: Any) -> Any:
        if isinstance(item, list):
            return StoredPicture(*item)
        return pd.DataFrame(item["data"], columns=item["columns"]) if isinstance(item, dict) else item

    return [Section(title, list(map(decoded, content))) for title, content in json.loads(text)]


class Page(NamedTuple):
    """A report: the answer in a sentence, any warnings, then the sections."""

    title: str
    answer: str
    sections: Sequence[Section]
    warnings: Sequence[str] = ()


def plain(text: object) -> str:
    """A user's text as a matplotlib label, which would read dollar signs as mathematics."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in str(text)).replace(
        "$", r"\$"
    )


def shortened_table(table: pd.DataFrame, most: int, name: str) -> list[str | pd.DataFrame]:
    """The top of the table `name` as a section's content, with a sentence on any rows that are left out."""
    if len(table) <= most:
        return [table]
    note = f"These are the first {most} of {len(table):,} rows. The table '{name}' has all, also as CSV."
    return [table.head(most), note]


def write_report(
    folder: Folder, title: str, answer: str, sections: Iterable[Section], warnings: Sequence[str] = ()
) -> Path:
    """Write `report.html`: the answer in a sentence, any warnings, then the sections."""
    return folder.write("report.html", _rendered("page.html", folder, title, answer, sections, warnings))


def fragment(answer: str, sections: Iterable[Section], warnings: Sequence[str] = ()) -> str:
    """The same as a piece of HTML for a notebook. It writes nothing."""
    return _rendered("body.html", None, "", answer, sections, warnings)


def _rendered(
    template: str,
    folder: Folder | None,
    title: str,
    answer: str,
    sections: Iterable[Section],
    warnings: Sequence[str],
) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("viaspace.reports", "."), autoescape=True)
    blocks = [(section.title, [_block(folder, item) for item in section.content]) for section in sections]
    return environment.get_template(template).render(
        title=title, answer=answer, warnings=warnings, sections=blocks
    )


def _block(folder: Folder | None, item: str | pd.DataFrame | Picture | StoredPicture) -> dict[str, object]:
    if isinstance(item, str):
        return {"text": item}
    if isinstance(item, pd.DataFrame):
        rows = [[cell_text(value) for value in row] for row in item.itertuples(index=False)]
        numeric = [dtype.kind in "iuf" for dtype in item.dtypes]
        return {"columns": list(item.columns), "rows": rows, "numeric": numeric}
    if folder is not None:
        stem = re.sub(r"[^\w-]+", "-", item.name)
        folder.write(f"figures/{stem}.svg", item.svg)
    return {"image": base64.b64encode(item.svg.encode()).decode(), "caption": item.caption}


def cell_text(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "∞" if value == math.inf else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) and abs(value) > 9999 else str(value)
