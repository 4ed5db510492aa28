"""An identifier fits, scores and judges each candidate equation of a primary signal x, given a driver y."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from pydantic import Field, PositiveFloat

import viaspace
from viaspace.identification import Fits, Structure, Term, Verdict, Waveform


class Example(viaspace.Identifier):
    """Match the slope of the primary's cycle by least squares, with each K from a coarse grid."""

    name = "example"
    tolerance: PositiveFloat = Field(
        0.05, description="The largest accepted misfit, as a share of the slope."
    )

    def fit(
        self, primary: Waveform, driver: Waveform, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Fits:
        times, instant = np.linspace(0, primary.period, 64, endpoint=False), 1e-5 * primary.period
        x, y = primary(times), driver(times)
        slope = (primary(times + instant) - primary(times - instant)) / (2 * instant)
        columns = {term: _columns(term, x, y) for term in {t for each in structures for t in each.terms}}
        fits = Fits.blank(structures)
        for row, structure in enumerate(structures):
            for choice in product(*(columns[term] for term in structure.terms)):
                constants, values = zip(*choice, strict=True)
                k = np.linalg.lstsq(np.transpose(values), slope)[0]
                misfit = np.linalg.norm(k @ values - slope) / np.linalg.norm(slope)
                if misfit < fits.score[row]:
                    fits.score[row], fits.k[row, : len(k)], fits.K[row, : len(k)] = misfit, k, constants
                    fits.verdict[row] = Verdict.ACCEPTED if misfit < self.tolerance else Verdict.MISFIT
        fits.start[:] = x[0]
        return fits


def _columns(term: Term, x: np.ndarray, y: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Each K that is tried, with the term's values along the cycle where those are finite."""
    constants = np.abs(term.scale_of(x, y)).mean() * np.array([0.2, 1, 5]) if term.has_constant else [np.nan]
    tried = [(K, np.broadcast_to(term(x, y, K), x.shape)) for K in constants]
    return [(K, values) for K, values in tried if np.isfinite(values).all()]
