"""A small neural network that learns, from every evaluation, where a point is likely to be viable.

It is written out because scikit-learn's lacks what made it accurate: a smooth activation, squared units
that learn an ellipsoid from few points, and outputs that only some of the points train.
"""

import itertools

import numpy as np

WIDTH, BATCH, LEARNING_RATE = 48, 128, 0.02
FINITE, VIABLE, RANK = 0, 1, 5  # of the outputs; those between are looser levels of the cost


class Classifier:
    """Three hidden layers. The chance of being viable is that of a finite cost, times that of a low one."""

    def __init__(self, features: int, dimension: int, rng: np.random.Generator) -> None:
        self._squared = dimension
        sizes = [features, self._squared + WIDTH, WIDTH, WIDTH, RANK + 1]
        self._shapes = [(after, before + 1) for before, after in itertools.pairwise(sizes)]
        self._flat = np.zeros(sum(rows * columns for rows, columns in self._shapes), np.float32)
        self._layers = self._views(self._flat)
        for layer in self._layers:
            layer[:, :-1] = rng.normal(size=(len(layer), layer.shape[1] - 1)) / np.sqrt(layer.shape[1])
        self._layers[0][: self._squared, :-1] = 0.3 * np.eye(dimension, features)

    def log_chances(self, features: np.ndarray) -> np.ndarray:
        logits = (
            self._layers[-1][: VIABLE + 1] @ self._forward(_with_ones(features).T, learning=False)[0][-1]
        ).astype(float)
        return (np.minimum(logits, 0) - np.log1p(np.exp(-np.minimum(np.abs(logits), 50)))).sum(axis=0)

    def train(
        self,
        features: np.ndarray,
        costs: np.ndarray,
        threshold: float,
        steps: int,
        rng: np.random.Generator,
        pace: float = 1.0,
    ) -> None:
        """Adam with weight decay, from where the last call ended."""
        features = _with_ones(features)
        targets, finite = _targets(costs, threshold), costs < np.inf
        # Infinite costs teach less, so they are shown less often, and count for more when they are.
        shown = np.where(finite, 1.0, min(1.0, max(0.6 * finite.sum() / max((~finite).sum(), 1), 0.1)))
        weights = np.where(
            finite[:, None] | (np.arange(RANK + 1) == FINITE), shown.mean() / shown[:, None], 0
        )
        weights = (weights / BATCH).astype(np.float32)
        gradient, momentum, variance = np.zeros((3, len(self._flat)), np.float32)
        parts, decay = self._views(gradient), 4 / len(costs) + 3.5e-4
        for step, rows in enumerate(rng.choice(len(costs), (steps, BATCH), p=shown / shown.sum()), 1):
            inputs, slopes = self._forward(features[rows].T, learning=True)
            error = self._layers[-1] @ inputs[-1]
            error[:RANK] = 0.5 + 0.5 * np.tanh(0.5 * error[:RANK])
            error = (error - targets[rows].T).clip(-1, 1) * weights[rows].T
            for index in reversed(range(len(parts))):
                np.matmul(error, inputs[index].T, out=parts[index])
                if index:
                    error = (self._layers[index].T @ error)[:-1] * slopes[index - 1]
            gradient += decay * self._flat
            momentum += 0.1 * (gradient - momentum)
            variance += 0.01 * (gradient * gradient + 1e-16 - variance)
            rate = pace * LEARNING_RATE * min(step / 20, 1) * (1.02 - step / steps) * (1 - 0.99**step) ** 0.5
            self._flat -= rate * momentum / (np.sqrt(variance) + 1e-7)
            if step % 50 == 0:  # subnormal numbers are a hundred times slower
                self._flat[np.abs(self._flat) < 1e-6] = 0
                momentum[np.abs(momentum) < 1e-14] = 0

    def _forward(self, columns: np.ndarray, learning: bool) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each layer's input, with a last row of ones for its bias, and the slopes of the activations."""
        inputs, slopes = [columns], []
        for layer in self._layers[:-1]:
            sums = layer @ inputs[-1]
            gate = np.tanh(0.5 * sums)  # the sigmoid, by the fastest route in numpy
            gate += 1
            gate *= 0.5
            squared = self._squared if len(inputs) == 1 else 0
            gate[:squared] = sums[:squared]
            inputs.append(np.empty((len(sums) + 1, sums.shape[1]), np.float32))
            inputs[-1][-1] = 1
            output = np.multiply(sums, gate, out=inputs[-1][:-1])
            if learning:
                slopes.append(gate + output * (1 - gate))
                slopes[-1][:squared] = 2 * sums[:squared]
        return inputs, slopes

    def _views(self, flat: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        return [
            part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), self._shapes, strict=True)
        ]


def _with_ones(features: np.ndarray) -> np.ndarray:
    return np.column_stack([features, np.ones(len(features), np.float32)])


def _targets(costs: np.ndarray, threshold: float) -> np.ndarray:
    """Only the order of the costs matters, so any cost does, whatever its units."""
    finite = np.sort(costs[costs < np.inf])
    misses = finite[finite >= threshold]
    looser = np.quantile(misses, [0.1, 0.3, 0.6]) if len(misses) else [threshold] * 3
    rank = (np.searchsorted(finite, costs) + np.searchsorted(finite, costs, "right")) / (2 * len(finite))
    return np.column_stack([costs[:, None] < [np.inf, threshold, *looser], 4 * rank - 2]).astype(np.float32)
