"""Searching BioModels by text."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from viaspace.biomodels.service import Service
from viaspace.errors import UserError
from viaspace.runs import Result

SMALLEST_PAGE, LARGEST_PAGE = 10, 100


class _Match(BaseModel):
    id: str
    name: str | None = None
    format: str | None = None


class _Page(BaseModel):
    matches: int
    models: list[_Match] | None = None


@dataclass(frozen=True, repr=False)
class Matches(Result):
    total: int
    models: list[dict[str, str]]
    """The id, name and format of the first ones."""

    def summary(self) -> dict[str, Any]:
        return {"matches": self.total, "models": self.models}

    def describe(self) -> str:
        lines = [f"{each['id']:17}{each['format'] or '':8} {each['name'] or ''}" for each in self.models]
        shown = f"; these are the first {len(lines)} (see --limit)" if len(lines) < self.total else ""
        return "\n".join(
            [*("".join(filter(str.isprintable, line)) for line in lines), f"{self.total} found{shown}."]
        )


def search(text: str, limit: int = 100) -> Matches:
    """The models of BioModels that match `text`, at most `limit` of them."""
    if not text.strip() or limit < 1:
        raise UserError("A search needs some text, and a limit of at least 1.")
    found: dict[str, dict[str, str]] = {}
    offset, size = 0, min(max(limit, SMALLEST_PAGE), LARGEST_PAGE)
    with Service() as service:
        while True:
            page, before = (
                service.answer(_Page, "/search", query=text, offset=offset, numResults=size),
                len(found),
            )
            found |= {each.id: each.model_dump() for each in page.models or ()}
            offset += len(page.models or ())
            if len(found) == before or len(found) >= min(limit, page.matches):
                return Matches(page.matches, list(found.values())[:limit])
