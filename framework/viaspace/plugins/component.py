"""Options declared once: study keys, `--set`, validation and the reference all read these classes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from viaspace.errors import UserError, suggestion


class Options(BaseModel):
    """A frozen table of options. Each field is one study key."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    @classmethod
    def parse(cls, table: Any, where: str = "") -> Self:
        """Validate a user's table; `where` is its dotted key, for the message."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            problems = dict.fromkeys(cls._explain(problem, where) for problem in error.errors())
            raise UserError(" ".join(problems)) from None

    @classmethod
    def _explain(cls, problem: Mapping[str, Any], where: str) -> str:
        key = ".".join(str(part) for part in (where, *problem["loc"]) if part != "")
        if problem["type"] == "extra_forbidden":
            hint = suggestion(str(problem["loc"][0]), cls.model_fields) if len(problem["loc"]) == 1 else ""
            return f"Unknown key '{key}'. {hint}".strip()
        if problem["type"] == "missing":
            return f"The key '{key}' is missing; add it."
        if problem["type"] == "value_error":
            return f"In '{key}': {problem['ctx']['error']}" if key else str(problem["ctx"]["error"])
        return f"'{key}' cannot be {problem['input']!r}. {problem['msg']}."


class Component(Options):
    """A named method of one of the kinds in `KINDS`. Its fields are its options."""

    kind: ClassVar[str]
    name: ClassVar[str]

    @classmethod
    def purpose(cls) -> str:
        """The first line of the docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    def table(self) -> dict[str, Any]:
        """The study table that builds this component again."""
        return {"use": self.name, **self.model_dump(mode="json", exclude_none=True)}


@dataclass(frozen=True)
class Flag:
    """How an analysis's option is written in its command: `Annotated[list[str], Flag("--variable")]`."""

    name: str
    metavar: str | None = None
    read: Callable[[list[str]], Any] | None = None
    """From the texts of an option that is repeated to its value."""


def listed(value: Any) -> Any:
    """On the command line, a list may be written without brackets."""
    if isinstance(value, str):
        return [part.strip() for part in value.strip("[]").split(",")]
    return [value] if isinstance(value, int | float) else value


Choice = str | dict[str, Any] | Component
"""A component by its name, by a table with `use`, or itself."""
Names = Annotated[
    list[str], Field(min_length=1), BeforeValidator(listed), AfterValidator(lambda x: list(dict.fromkeys(x)))
]
