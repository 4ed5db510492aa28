"""PySINDy as an identifier: sparse regression on a polynomial library of any number of drivers.

    viaspace identify TABLE --plugin sindy_identifier.py --identifier sindy --enumerator polynomials \\
        --set enumerator.drivers=3
"""

from itertools import combinations_with_replacement

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from viaspace.identification import DRIVERS, Fits, Identifier, Structure, StructureEnumerator, Term, Verdict


class Polynomials(StructureEnumerator):
    """One structure: every product of the primary and its drivers, up to a degree."""

    name = "polynomials"
    drivers: PositiveInt = 1
    degree: PositiveInt = 2

    def structures(self, signals):
        symbols = ["x", *DRIVERS[: self.drivers]]
        products = (
            each for n in range(self.degree + 1) for each in combinations_with_replacement(symbols, n)
        )
        yield Structure(tuple(Term("*".join(each) or "1") for each in products))


class Sindy(Identifier):
    """Choose a few of each structure's terms with PySINDy's thresholded least squares."""

    name = "sindy"
    tolerance: PositiveFloat = 0.05
    """The least size of a term and the largest accepted misfit, as a share of the slope."""

    def fit_jointly(self, primary, drivers, structures, rng):
        from pysindy import STLSQ

        times, instant = np.linspace(0, primary.period, 128, endpoint=False), 1e-5 * primary.period
        x, ys = primary(times), tuple(driver(times) for driver in drivers)
        slope = (primary(times + instant) - primary(times - instant)) / (2 * instant)
        fits = Fits.blank(structures)
        for row, structure in enumerate(structures):
            if any(term.has_constant for term in structure.terms):
                continue  # a linear regression cannot fit those
            library = np.column_stack([term(x, ys) + 0 * x for term in structure.terms])
            optimiser = STLSQ(self.tolerance * np.linalg.norm(slope), alpha=0, normalize_columns=True)
            k = optimiser.fit(library, slope[:, None]).coef_[0]
            misfit = np.linalg.norm(library @ k - slope) / np.linalg.norm(slope)
            fits.put(row, structure, dict(zip(structure.coefficients, k, strict=True)))
            fits.score[row] = np.count_nonzero(k) + misfit if misfit < self.tolerance else 1000 + misfit
            fits.verdict[row] = Verdict.ACCEPTED if misfit < self.tolerance else Verdict.MISFIT
        fits.start[:] = x[0]
        return fits
