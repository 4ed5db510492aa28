"""The polynomial relations of Konopka (2011), section 2.2, and all their complex solutions.

With each term written N/(K + M), clearing the denominators gives

    x' (K1 + M1)(K2 + M2) = k1 N1 (K2 + M2) + k2 N2 (K1 + M1),

and each Fourier coefficient of that is one relation between the parameters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from viaspace.identification import Structure, Term

POINTS = 64
MOST_ROOTS = 5


@dataclass(frozen=True)
class Relations:
    """Two-term structures, ready to be solved for any pair of cycles."""

    structures: Sequence[Structure]

    def harmonics_needed(self, depth: int) -> np.ndarray:
        return np.array([(_rows(structure, depth)[-1] + 1) // 2 for structure in self.structures])

    @np.errstate(all="ignore")
    def solve(self, x: np.ndarray, slope: np.ndarray, y: np.ndarray, depths: Sequence[int]) -> np.ndarray:
        """Axes: depth, structure, root, and (k1, k2, K1, K2). What does not exist is NaN."""
        terms = list(dict.fromkeys(term for structure in self.structures for term in structure.terms))
        place = {term: i for i, term in enumerate(terms)}
        members = np.array([[place[term] for term in structure.terms] for structure in self.structures])
        parts = np.array([_parts(term, x, y) for term in terms])
        units = np.abs(parts).mean(axis=2)
        has_constant = np.array([term.has_constant for term in terms])[members]
        # The term with a constant comes first; K and k are in units of their term's parts.
        swapped = has_constant[:, 1] & ~has_constant[:, 0]
        members[swapped] = members[swapped, ::-1]
        (n1, m1), (n2, m2) = (parts / units[:, :, None])[members].transpose(1, 2, 0, 3)
        products = [slope * m1 * m2, slope * m2, slope * m1, slope + 0 * m1, n1 * m2, n1, n2 * m1, n2]
        modes = np.fft.rfft(products)[..., : max(depths) + 2] / POINTS
        real = np.delete(np.ascontiguousarray(modes).view(float), 1, axis=2)

        roots = np.full((len(depths), len(members), MOST_ROOTS, 4), np.nan, complex)
        for count, solver in enumerate((_without_constant, _one_constant, _two_constants)):
            chosen = np.flatnonzero(has_constant.sum(axis=1) == count)
            for level, depth in enumerate(depths if len(chosen) else ()):
                rows = np.array([_rows(self.structures[i], depth) for i in chosen.tolist()])
                found = solver(*np.nan_to_num(real[:, chosen[:, None], rows], posinf=0, neginf=0))
                roots[level, chosen, : found.shape[1], : found.shape[2]] = found
        numerator, denominator = units[members].transpose(2, 0, 1)
        roots *= np.hstack([denominator / numerator, denominator])[:, None]
        roots[:, swapped] = roots[:, swapped][..., [1, 0, 3, 2]]
        return roots


@cache
def is_solvable(structure: Structure) -> bool:
    """Whether there are two terms, each free of K or of the form N/(K + M)."""

    def is_fraction(term: Term) -> bool:
        x, y, K = np.array([0.7, 1.9]), np.array([1.3, 0.4]), np.array([[1.0], [2.0]])
        return bool(np.allclose(*term(x, y, K) * (K + term.scale_of(x, y))))

    return len(structure.terms) == 2 and all(
        len(t.scales) == 1 and is_fraction(t) for t in structure.terms if t.has_constant
    )


def _parts(term: Term, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """N and M. A term without K has M = 1."""
    scale = term.scale_of(x, y) + np.zeros_like(x)
    K = 2 * np.abs(scale).max()
    return term(x, y, K) * (scale + K * term.has_constant), scale


@cache
def _rows(structure: Structure, depth: int) -> list[int]:
    """As many relations as parameters, from harmonic `depth` up: 0 is z⁰, 2n - 1 and 2n are Re and Im zⁿ.

    Only z⁰ holds the k of a constant numerator, and it is the most precise; two parameters can do without.
    """
    count = structure.parameter_count
    mean = count > 2 or any(term.formula == "1" for term in structure.terms)
    return ([0] * mean + list(range(2 * depth - 1, 2 * depth + 3)))[:count]


def _cofactors(*columns: np.ndarray) -> np.ndarray:
    """The null vector of n + 1 columns of length n, along the first axis."""
    matrix = np.stack(np.broadcast_arrays(*columns), axis=-1)
    return np.array([(-1) ** i * np.linalg.det(np.delete(matrix, i, axis=-1)) for i in range(len(columns))])


def _roots(polynomial: Callable[[np.ndarray, np.ndarray], np.ndarray], degree: int) -> np.ndarray:
    """The roots K = top/bottom of real polynomials that are homogeneous in top and bottom.

    Some structures lower the degree. In w, where K = 1.37 (1 + w)/(1 - w), the lost roots lie at 1.
    """
    w = np.exp(2j * np.pi * np.arange(degree + 1) / (degree + 1))[None, :, None]
    coefficients = np.fft.fft(polynomial(1.37 * (1 + w), 1 - w)).real
    companion = np.tile(np.eye(degree, k=-1), (len(coefficients), 1, 1))
    companion[:, :, -1] = np.nan_to_num(-coefficients[:, :-1] / coefficients[:, -1:], posinf=0, neginf=0)
    w = np.linalg.eigvals(companion).astype(complex)
    return np.where(np.abs(1 - w) > 1e-4, 1.37 * (1 + w) / (1 - w), np.nan)


def _without_constant(*products: np.ndarray) -> np.ndarray:
    a, _, _, _, b, _, c, _ = products
    one, k1, k2 = _cofactors(a, -b, -c)
    return np.stack([k1 / one, k2 / one], axis=-1)[:, None]


def _one_constant(*products: np.ndarray) -> np.ndarray:
    """(a + K1 a1) - k1 b - k2 (c + K1 c1) = 0 has a solution where a quadratic in K1 vanishes."""
    a, a1, _, _, b, _, c, c1 = (each[:, None] for each in products)

    def columns(top: np.ndarray, bottom: np.ndarray | float = 1) -> list[np.ndarray]:
        return list(np.broadcast_arrays(bottom * a + top * a1, -b, -(bottom * c + top * c1)))

    K1 = _roots(lambda top, bottom: np.linalg.det(np.stack(columns(top, bottom), axis=-1)), 2)
    # Any two of the three relations give the rest, but a pair may be degenerate.
    pairs = [_cofactors(*(np.delete(each, i, axis=-1) for each in columns(K1[..., None]))) for i in range(3)]
    one, k1, k2 = np.choose(np.linalg.norm(pairs, axis=1).argmax(axis=0), pairs)
    return np.stack([k1 / one, k2 / one, K1], axis=-1)


def _two_constants(*products: np.ndarray) -> np.ndarray:
    """For one K1 the relations are linear in 1, K2, k1, k1 K2 and k2. They agree where a quintic vanishes."""
    a, a1, a2, a12, b, b2, c, c1 = (each[:, None] for each in products)

    def monomials(top: np.ndarray, bottom: np.ndarray | float = 1) -> np.ndarray:
        return _cofactors(bottom * a + top * a1, bottom * a2 + top * a12, -b, -b2, -(bottom * c + top * c1))

    def disagreement(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        one, K2, k1, both, _ = monomials(top, bottom)
        return one * both - K2 * k1

    K1 = _roots(disagreement, 5)
    one, K2, k1, _, k2 = monomials(K1[..., None])
    return np.stack([k1 / one, k2 / one, K1, K2 / one], axis=-1)
