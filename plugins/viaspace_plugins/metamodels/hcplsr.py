"""N-way hierarchical cluster-based partial least squares regression (Tøndel et al. 2012)."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from viaspace.metamodelling import r_squared
from viaspace_plugins.metamodels.arrays import Moments, flat, reciprocal, second_order
from viaspace_plugins.metamodels.clusters import CLASSIFIERS, Discriminant, cluster, smallest_cluster
from viaspace_plugins.metamodels.estimator import MultiwayRegressor
from viaspace_plugins.metamodels.factors import Scaling, cross_validate, fit_factors, worthwhile_count

SURVEYED_COUNTS = (1, 2, 3, 4, 6, 8, 11, 15, 20)


@dataclass(frozen=True)
class Bridge:
    """Second-order least squares from this direction's Y-scores to the other's X-scores; the paper's F."""

    unit: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, targets: np.ndarray) -> "Bridge":
        unit = reciprocal(Moments.of(scores).spread)
        return cls(unit, np.linalg.lstsq(cls._terms(scores * unit), targets, rcond=1e-10)[0])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self._terms(scores * self.unit) @ self.coefficients

    @staticmethod
    def _terms(scores: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(scores)), scores, second_order(scores)])


class NWayHCPLSR(MultiwayRegressor):
    """A global N-PLS model, fuzzy clusters of its scores, and a regional N-PLS model in each.

    Fit the inverse direction first, and hand it to the classical one so that both share its clusters::

        inverse = NWayHCPLSR().fit(trajectories, parameters)
        classical = NWayHCPLSR().fit(parameters, trajectories, clusters_of=inverse)

    Parameters
    ----------
    n_clusters
        By default the number up to 20 with the best validated R², each cluster costing `min_gain`.
    n_components
        The factors of every model. By default each model's own number up to `max_components`, by
        `cv`-fold cross-validation, the last factor gaining `min_gain` of the explained variance.
    classifier
        "qda", "lda" or "naive-bayes".
    prediction
        "most-probable" uses one regional model; "weighted" sums them by the classifier's probabilities.
    cluster_on
        The X-scores ("x") or the predicted Y-scores ("y").
    fuzzifier
        The exponent of fuzzy c-means, above 1.
    scale
        Whether to standardise each variable (the second mode) over all training runs.
    unfold
        Whether to lay the modes side by side, which makes it two-way HC-PLSR.
    survey
        Whether to validate the numbers of clusters even though `n_clusters` is given.

    Attributes
    ----------
    global_, regional_
        The global model, and one for each cluster.
    n_clusters_, labels_, scores_
        The clusters kept, each training run's (-1 in one too small to model), and the scores clustered.
    survey_counts_, survey_r2_
        Numbers of clusters, and for each the R² of every variable of Y on a fifth of the runs.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        n_components: int | None = None,
        *,
        classifier: str = "qda",
        prediction: str = "most-probable",
        cluster_on: str = "x",
        fuzzifier: float = 2.0,
        max_components: int = 25,
        cv: int = 10,
        min_gain: float = 0.01,
        scale: bool = True,
        unfold: bool = False,
        survey: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.classifier = classifier
        self.prediction = prediction
        self.cluster_on = cluster_on
        self.fuzzifier = fuzzifier
        self.max_components = max_components
        self.cv = cv
        self.min_gain = min_gain
        self.scale = scale
        self.unfold = unfold
        self.survey = survey
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, clusters_of: "NWayHCPLSR | None" = None) -> Self:
        """Fit; `clusters_of` is a model fitted on the same runs, whose clusters are then used."""
        inputs, outputs = self._training_data(X, y)
        self._check_options()
        rng = self._generator()
        scaling = Scaling.of(inputs, outputs, self.scale)
        inputs, outputs = self._folded(inputs), self._folded(outputs)
        self.global_ = self._regress(inputs, outputs, scaling, self.n_components, rng)
        self.n_components_ = len(self.global_)
        self.bridge_: Bridge | None = None
        if clusters_of is None:
            self.scores_ = scores = self._scores(inputs)
            surveyed = self._surveyed_clusterings(scores)
        else:
            check_is_fitted(clusters_of)
            if len(clusters_of.labels_) != len(inputs):
                raise ValueError(
                    "clusters_of was fitted on other runs. Fit both directions on the same ones."
                )
            self.scores_, surveyed = clusters_of.scores_, clusters_of.survey_labels_
            self.bridge_ = Bridge.fit(self.global_.y_scores(inputs), self.scores_)
            scores = self._scores(inputs)  # the classifier must learn the kind of scores it will be given
        self.survey_labels_: dict[str, np.ndarray] = surveyed
        self.survey_counts_ = np.array([int(count) for count in surveyed], int)
        self.survey_r2_ = self._validate(inputs, outputs, scaling, scores, rng)
        self.labels_: np.ndarray = self._choose(scores) if clusters_of is None else clusters_of.labels_
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.classifier_ = Discriminant.fit(scores, self.labels_, self.classifier)
        self.regional_ = [self.global_]
        if self.n_clusters_ > 1:
            members = (self.labels_ == label for label in range(self.n_clusters_))
            self.regional_ = [
                self._regress(inputs[rows], outputs[rows], scaling, self.n_components, rng)
                for rows in members
            ]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        inputs = self._folded(self._new_inputs(X))
        probabilities = self.classifier_.probabilities(self._scores(inputs))
        return self._shaped(self._combine(self.regional_, probabilities, inputs))

    def memberships(self, X: ArrayLike) -> np.ndarray:
        """The classifier's probabilities, runs × clusters."""
        inputs = self._folded(self._new_inputs(X))
        return self.classifier_.probabilities(self._scores(inputs))

    def _check_options(self) -> None:
        self._require_counts("n_clusters", "n_components", optional=True)
        self._require_counts("max_components", "cv")
        self._require_choice("classifier", *CLASSIFIERS)
        self._require_choice("prediction", "most-probable", "weighted")
        self._require_choice("cluster_on", "x", "y")
        if self.cv < 2 or not self.fuzzifier > 1:
            raise ValueError(f"cv and fuzzifier must be above 1, not {self.cv} and {self.fuzzifier}.")

    def _folded(self, array: np.ndarray) -> np.ndarray:
        return flat(array) if self.unfold else array

    def _regress(
        self, X: np.ndarray, Y: np.ndarray, scaling: Scaling, count: int | None, rng: np.random.Generator
    ) -> Any:
        if count is None:
            most = min(self.max_components, len(X) - 1)
            count = worthwhile_count(cross_validate(X, Y, scaling, most, self.cv, rng), self.min_gain)
        return fit_factors(X, Y, scaling, min(count, len(X) - 1), tol=1e-6)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        if self.bridge_ is not None:
            return self.bridge_(self.global_.y_scores(X))
        return self.global_.x_scores(X) if self.cluster_on == "x" else self.global_.y_scores(X)

    def _combine(self, models: list[Any], probabilities: np.ndarray, X: np.ndarray) -> np.ndarray:
        if self.prediction == "most-probable":
            probabilities = np.eye(len(models))[probabilities.argmax(axis=1)]
        predicted = np.zeros((len(X), int(np.prod(self.y_shape_))))
        for model, weights in zip(models, probabilities.T, strict=True):
            if len(rows := np.flatnonzero(weights > 1e-16)):
                predicted[rows] += weights[rows, None] * model.predict(X[rows])
        return predicted

    def _surveyed_clusterings(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        if self.n_clusters is not None and not self.survey:
            return {}
        most = max(1, len(scores) // (2 * smallest_cluster(scores.shape[1])))
        counts = {count for count in SURVEYED_COUNTS if count <= most} | {self.n_clusters or 1}
        return {str(count): self._cluster(scores, count) for count in sorted(counts)}

    def _cluster(self, scores: np.ndarray, count: int) -> np.ndarray:
        return cluster(scores, count, self.fuzzifier, self._generator())

    def _validate(
        self, X: np.ndarray, Y: np.ndarray, scaling: Scaling, scores: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """R² on a fifth of the runs for each surveyed clustering, with the global number of factors."""
        r2 = np.full((len(self.survey_labels_), (*self.y_shape_, 1)[0]), np.nan)
        if not len(r2):
            return r2
        held_out = rng.permutation(len(X)) % 5 == 0
        test, true = X[held_out], self._shaped(Y[held_out])
        for row, labels in enumerate(self.survey_labels_.values()):
            members = [np.flatnonzero((labels == label) & ~held_out) for label in range(labels.max() + 1)]
            if min(map(len, members)) >= 2:
                models = [
                    self._regress(X[rows], Y[rows], scaling, self.n_components_, rng) for rows in members
                ]
                classifier = Discriminant.fit(scores[~held_out], labels[~held_out], self.classifier)
                predicted = self._combine(models, classifier.probabilities(scores[held_out]), test)
                r2[row] = r_squared(true, self._shaped(predicted))
        return r2

    def _choose(self, scores: np.ndarray) -> np.ndarray:
        if self.n_clusters is None:
            mean = np.ma.masked_invalid(self.survey_r2_).mean(axis=1).filled(-np.inf)
            count = self.survey_counts_[np.argmax(mean - self.min_gain * self.survey_counts_)]
            return self.survey_labels_[str(count)]
        labels = (
            self.survey_labels_[str(self.n_clusters)]
            if self.survey
            else self._cluster(scores, self.n_clusters)
        )
        if labels.max() + 1 < self.n_clusters:
            warnings.warn(
                f"Only {labels.max() + 1} of the {self.n_clusters} clusters are modelled, as one needs "
                f"{smallest_cluster(scores.shape[1])} runs. Ask for fewer clusters, or give more runs.",
                stacklevel=3,
            )
        return labels
