"""What every command's result can do."""

import html
from abc import ABC, abstractmethod
from typing import Any


class Result(ABC):
    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def describe(self) -> str:
        """What the command prints for a person, the answer first."""

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.describe())}</pre>"
