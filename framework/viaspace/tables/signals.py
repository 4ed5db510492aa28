"""Named signals over shared times."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from viaspace.errors import UserError, meant, suggestion


@dataclass(frozen=True)
class Signals:
    """Every measurement of a table. A repeated time is a replicate, and NaN is a gap."""

    names: list[str]
    times: NDArray[np.float64]
    """One time for each sample, ascending."""
    values: NDArray[np.float64]
    """Shape (signals, samples)."""
    notes: list[str] = field(default_factory=list)
    """How the table was read."""

    def averaged(self) -> "Signals":
        """Return one sample for each distinct time: the mean of its replicates."""
        times, starts = np.unique(self.times, return_index=True)
        counts = np.add.reduceat(np.isfinite(self.values).astype(float), starts, axis=1)
        sums = np.add.reduceat(np.nan_to_num(self.values), starts, axis=1)
        return Signals(self.names, times, sums / np.where(counts > 0, counts, np.nan), self.notes)

    def index(self, name: str) -> int:
        """Find a signal by its name, in any letter case."""
        if (found := meant(name, self.names)) is not None:
            return self.names.index(found)
        close = [known for known in self.names if name.casefold() in known.casefold()]
        hint = f"Did you mean '{close[0]}'?" if close else suggestion(name, self.names)
        raise UserError(f"The table has no signal '{name}'. {hint}")
