"""The kind of plugin that yields candidate structures."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, TypeVar

from viaspace.plugins import Component

Subject = TypeVar("Subject")
Enumerated = TypeVar("Enumerated")


class StructureEnumerator(Component, Generic[Subject, Enumerated]):
    """Yield the candidate structures of a subject, such as equations for signals or variants of a model."""

    kind = "enumerator"
    subject: ClassVar[str] = "signals"
    """What `structures` is given: "signals" for `identify`, or "model" for `compare`."""

    @abstractmethod
    def structures(self, subject: Subject) -> Iterable[Enumerated]:
        """Yield each candidate once, in a fixed order."""

    def family(self, study: Any) -> Any:
        """The variants of a study's model as one `viaspace.analyses.Family`, which is quicker to race."""
        return None

    def supplies(self) -> dict[str, Any]:
        """The `model` and `parameters` for a study that has none, if the enumerator writes its own model."""
        return {}
