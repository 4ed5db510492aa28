"""The options of `inspect_data` and `identify`."""

from typing import Any, Literal

from pydantic import Field, FiniteFloat, NonNegativeInt, field_validator

from viaspace.tables import Layout


class DataOptions(Layout):
    """How a table becomes rhythmic signals."""

    period: FiniteFloat | None = Field(
        None, gt=0, description="The period, in the table's unit; by default fitted."
    )
    unlog: Literal["2", "10", "e"] | None = Field(None, description="Undo a logarithm to this base.")
    detrend: bool = Field(False, description="Remove drift and damping.")
    rhythm_level: float = Field(
        0.01, gt=0, le=1, description="Leave out a signal whose rhythm has a larger p-value; 1 keeps all."
    )

    @field_validator("unlog", "sheet", "time_column", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value


class IdentifyOptions(DataOptions):
    """Which pairs and equations are tested, and how."""

    primary: tuple[str, ...] = Field((), description="The signals to explain; by default all.")
    driver: tuple[str, ...] = Field((), description="The signals to try as drivers; by default all.")
    pairs: tuple[str | tuple[str, ...], ...] = Field(
        (), description="Only these pairs, each as PRIMARY:DRIVER or PRIMARY:DRIVER&DRIVER."
    )
    max_signals: int = Field(36, ge=2, description="Of more rhythmic signals, use those with most harmonics.")
    min_harmonics: NonNegativeInt = Field(
        0, description="Use only signals with this many harmonics above the noise."
    )
    enumerator: Any = Field(
        "two-term", description="The enumerator: a name, or a table of `use` and options."
    )
    identifier: Any = Field("ranking", description="The identifier: a name, or a table of `use` and options.")
    signs: dict[int, Literal["+", "-"]] = Field({}, description="The sign that k must have, by type of term.")
    ranges: dict[str, tuple[float, float]] = Field(
        {}, description="The range of k or K in all terms, or in one type: k, K, k3, K11."
    )
    surrogates: int = Field(
        99, ge=0, le=9999, description="Surrogate drivers for a pair's false-discovery estimate; 0 skips it."
    )
    candidates: int = Field(
        20, ge=10, description="How many equations to keep for each pair, besides all accepted ones."
    )

    @field_validator("primary", "driver", "pairs", mode="before")
    @classmethod
    def _as_several(cls, value: Any) -> Any:
        return (str(value),) if isinstance(value, str | int) else value

    @field_validator("ranges")
    @classmethod
    def _ascending(cls, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        for key, (low, high) in ranges.items():
            if not low < high:
                raise ValueError(f"the range of {key} is empty. Put the lower bound first.")
        return ranges
