"""The options of the two identifiers. Their numerics load on first use."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from viaspace.identification import Drivers, Fits, Identifier, Structure, Waveform


class Ranking(Identifier):
    """Rank equations by their evidence, with noise in all signals, and accept them by χ²."""

    name = "ranking"
    level: float = Field(
        0.01, gt=0, lt=1, description="The share of true equations that the χ² test may reject."
    )
    background: bool = Field(True, description="Allow each signal a constant background, up to its minimum.")
    driver_odds: float = Field(
        100,
        gt=1,
        description="The odds at which a better driver outdoes this one; inf judges each pair alone.",
    )
    false_discovery: float = Field(
        0.1, gt=0, le=1, description="The largest false-discovery estimate of a pair that is accepted."
    )

    def driver_margin(self) -> float:
        return 2 * np.log(self.driver_odds)

    def false_discovery_limit(self) -> float:
        return self.false_discovery

    def fit_jointly(
        self, primary: Waveform, drivers: Drivers, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Fits:
        return self.fit_promising(primary, drivers, structures, rng, len(structures))

    def fit_promising(
        self,
        primary: Waveform,
        drivers: Drivers,
        structures: Sequence[Structure],
        rng: np.random.Generator,
        count: int,
    ) -> Fits:
        from viaspace_plugins.identifiers.ranking import rank

        return rank(primary, drivers, structures, self.level, self.background, count)

    def best_scores(
        self,
        primary: Waveform,
        drivers: Sequence[Waveform],
        structures: Sequence[Structure],
        rng: np.random.Generator,
    ) -> np.ndarray:
        return self.best_joint_scores(primary, [[driver] for driver in drivers], structures, rng)

    def best_joint_scores(
        self,
        primary: Waveform,
        sets: Sequence[Drivers],
        structures: Sequence[Structure],
        rng: np.random.Generator,
    ) -> np.ndarray:
        from viaspace_plugins.identifiers.ranking import best_scores

        return best_scores(primary, sets, structures, self.background)


class ModeDecomposition(Identifier):
    """Solve the relations of successive harmonics and select by tolerances, as in Konopka (2011)."""

    name = "mode-decomposition"
    modes: int = Field(8, ge=1, le=8, description="Where the Fourier series end, if the sampling allows.")
    depth: int = Field(2, ge=1, le=6, description="How many sets of relations to solve.")
    imaginary_tolerance: tuple[NonNegativeFloat, ...] = Field(
        (0.5, 1.0),
        min_length=1,
        description="The largest |Im p|/|Re p| at each depth; the last holds for the rest.",
    )
    depth_tolerance: PositiveFloat = Field(
        0.5, description="The largest relative change of a parameter from depth 1."
    )
    time_domain_error: PositiveFloat | None = Field(
        None,
        description="The largest mean error as a share of the range: by default 0.02, or 0.06 with noise.",
    )
    repeats: int = Field(
        0, ge=0, le=100, description="Further rounds with added noise. The best round counts."
    )
    added_noise: NonNegativeFloat = Field(0.02, description="The relative noise of those rounds.")

    def fit(
        self, primary: Waveform, driver: Waveform, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Fits:
        from viaspace_plugins.identifiers.selection import Selection

        return Selection(self, primary, driver, structures).fits(rng)

    def best_scores(
        self,
        primary: Waveform,
        drivers: Sequence[Waveform],
        structures: Sequence[Structure],
        rng: np.random.Generator,
    ) -> np.ndarray:
        from viaspace_plugins.identifiers.selection import Selection

        return np.array([Selection(self, primary, driver, structures).best_score() for driver in drivers])
