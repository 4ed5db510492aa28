"""Second-order polynomial HC-PLSR (Tøndel et al. 2012), which reports interactions."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.validation import check_is_fitted

from viaspace_plugins.metamodels.arrays import Moments, flat, reciprocal, second_order
from viaspace_plugins.metamodels.factors import Factors, Scaling
from viaspace_plugins.metamodels.hcplsr import NWayHCPLSR


@dataclass(frozen=True)
class Terms:
    """Standardised inputs, then their squares and products less what the inputs explain linearly."""

    mean: np.ndarray
    unit: np.ndarray
    deflation: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, spread: np.ndarray) -> "Terms":
        mean, unit = Moments.of(X).mean, reciprocal(spread)
        linear = (flat(X) - mean) * unit
        return cls(mean, unit, np.linalg.lstsq(linear, second_order(linear), rcond=1e-10)[0])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        linear = (flat(X) - self.mean) * self.unit
        return np.hstack([linear, second_order(linear) - linear @ self.deflation])


@dataclass(frozen=True)
class PolynomialFactors:
    """A PLS model on second-order terms."""

    terms: Terms
    factors: Factors

    def __len__(self) -> int:
        return len(self.factors)

    def x_scores(self, X: np.ndarray) -> np.ndarray:
        return self.factors.x_scores(self.terms(X))

    def y_scores(self, X: np.ndarray) -> np.ndarray:
        return self.factors.y_scores(self.terms(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.factors.predict(self.terms(X))


class PolynomialHCPLSR(NWayHCPLSR):
    """Two-way HC-PLSR on the inputs, their squares and their products. It takes `NWayHCPLSR`'s parameters.

    In each model the second-order terms are deflated against the first-order ones, so that a main
    effect is never counted as an interaction.
    """

    def effects(self, cluster: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the global model or a cluster's, in Y's units per standardised input.

        The main effects are cells of Y × inputs. The second-order ones are cells of Y × inputs × inputs,
        with the squares on the diagonal and each product's coefficient on both sides of it.
        """
        check_is_fitted(self)
        model = self.global_ if cluster is None else self.regional_[cluster]
        inputs = len(model.terms.mean)
        main, products = np.split(model.factors.coefficients(), [inputs], axis=1)
        first, second = np.triu_indices(inputs)
        interactions = np.zeros((len(main), inputs, inputs))
        interactions[:, first, second] = interactions[:, second, first] = products
        return main, interactions

    def _regress(
        self, X: np.ndarray, Y: np.ndarray, scaling: Scaling, count: int | None, rng: np.random.Generator
    ) -> PolynomialFactors:
        terms = Terms.fit(X, scaling.x)
        expanded = terms(X)
        plain = Scaling(np.ones(expanded.shape[1]), scaling.y)
        return PolynomialFactors(terms, super()._regress(expanded, flat(Y), plain, count, rng))
