"""A small neural network that learns, from every evaluation, where a point is likely to be viable.

It is written out because scikit-learn's lacks what made it accurate: a smooth activation, squared units
that learn an ellipsoid from few points, and outputs that only some of the points train.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

WIDTH, LEARNING_RATE = 24, 0.03
BATCHES = (128, 512)  # with many evaluations, the noise of small batches is what limits the accuracy
FINITE, VIABLE, RANK = 0, 1, 5  # of the outputs; those between are looser levels of the cost


@dataclass(frozen=True)
class Classifier:
    """Three hidden layers. The chance of being viable is that of a finite cost, times that of a low one."""

    layers: list[np.ndarray]
    """The last column of each is its bias."""
    squared: int
    """How many units of the first layer give their square."""

    @classmethod
    def untrained(cls, features: int, dimension: int, rng: np.random.Generator) -> "Classifier":
        layers = []
        for before, after in itertools.pairwise([features, dimension + WIDTH, WIDTH, WIDTH, RANK + 1]):
            weights = 0.6 * rng.normal(size=(after, before)) / np.sqrt(before + 1)
            layers.append(np.pad(weights, ((0, 0), (0, 1))).astype(np.float32))
        layers[0][:dimension, :-1] = 0.3 * np.eye(dimension, features)
        return cls(layers, dimension)

    def log_chances(self, features: np.ndarray) -> np.ndarray:
        inputs = self._blank_inputs(len(features))
        self._forward(features.T, inputs, learning=False)
        logits = self.layers[-1][: VIABLE + 1] @ inputs[-1]
        logs = np.minimum(logits, 0) - np.log(1 + np.exp(-np.minimum(np.abs(logits), 50)))
        return logs.sum(axis=0, dtype=float)

    def trained(
        self,
        features: np.ndarray,
        costs: np.ndarray,
        threshold: float,
        steps: int,
        rng: np.random.Generator,
        pace: float = 1.0,
    ) -> "Classifier":
        """After further steps of Adam with weight decay."""
        finite = costs < np.inf
        batch = int(np.clip(finite.sum() // 24, *BATCHES))
        # Infinite costs teach less, so they are shown less often, and count for more when they are.
        shown = np.where(finite, 1.0, min(1.0, max(0.6 * finite.sum() / max((~finite).sum(), 1), 0.1)))
        weights = (finite[:, None] | (np.arange(RANK + 1) == FINITE)) * shown.mean() / shown[:, None] / batch
        table = np.column_stack([_targets(costs, threshold), weights, features]).astype(np.float32)
        marks = (rng.random() + np.arange(steps * batch)) * (shown.sum() / (steps * batch))
        order = rng.permutation(np.searchsorted(np.cumsum(shown), marks).clip(max=len(costs) - 1))

        flat = np.concatenate(self.layers, axis=None)
        gradient, momentum, variance = np.zeros((3, len(flat)), np.float32)
        network, parts = replace(self, layers=self._views(flat)), self._views(gradient)
        inputs, decay = self._blank_inputs(batch), 4 / len(costs) + 3.5e-4
        for step, rows in enumerate(order.reshape(steps, batch), 1):
            network._differentiate(table.take(rows, axis=0).T.copy(), inputs, parts)
            gradient += decay * flat
            momentum *= 0.9
            momentum += gradient
            variance *= 0.99
            variance += np.square(gradient, out=gradient)
            rate = pace * LEARNING_RATE * min(step / 20, 1) * (1.02 - step / steps) * (1 - 0.99**step) ** 0.5
            flat -= rate * momentum / np.sqrt(variance + 1e-12)
            if step % 50 == 0:  # subnormal numbers are a hundred times slower
                flat[np.abs(flat) < 1e-6] = 0
                momentum[np.abs(momentum) < 1e-14] = 0
                np.maximum(variance, 1e-20, out=variance)
        return network

    def _differentiate(
        self, batch: np.ndarray, inputs: list[np.ndarray], gradients: list[np.ndarray]
    ) -> None:
        """Fill in the gradients. The rows of `batch` are the targets, their weights and the features."""
        slopes = self._forward(batch[2 * (RANK + 1) :], inputs, learning=True)
        error = self.layers[-1] @ inputs[-1]
        error[:RANK] = 0.5 + 0.5 * np.tanh(0.5 * error[:RANK])  # the sigmoid, by the fastest route in numpy
        error -= batch[: RANK + 1]
        error[RANK] = np.minimum(np.maximum(error[RANK], -1), 1)
        error *= batch[RANK + 1 : 2 * (RANK + 1)]
        for index in reversed(range(len(gradients))):
            np.dot(error, inputs[index].T, out=gradients[index])
            if index:
                error = np.dot(self.layers[index].T, error)[:-1]
                error *= slopes[index - 1]

    def _forward(self, columns: np.ndarray, inputs: list[np.ndarray], learning: bool) -> list[np.ndarray]:
        """Fill in each layer's input, and give the slopes of the activations.

        The activation x + sqrt(x² + 1) − 1 is as smooth as those built on exp, in a third of the time.
        """
        inputs[0][:-1], slopes = columns, []
        for index, layer in enumerate(self.layers[:-1]):
            sums, output = np.dot(layer, inputs[index]), inputs[index + 1][:-1]
            root, squared = np.square(sums), 0 if index else self.squared
            root += 1
            output[:squared] = root[:squared]
            np.sqrt(root, out=root)
            np.add(sums[squared:], root[squared:], out=output[squared:])
            if learning:
                slopes.append(np.divide(output, root, out=root))
                slopes[-1][:squared] = 2 * sums[:squared]
            output -= 1
        return slopes

    def _blank_inputs(self, count: int) -> list[np.ndarray]:
        """With a last row of ones, for the bias."""
        return [np.ones((layer.shape[1], count), np.float32) for layer in self.layers]

    def _views(self, flat: np.ndarray) -> list[np.ndarray]:
        parts = np.split(flat, np.cumsum([layer.size for layer in self.layers])[:-1])
        return [part.reshape(layer.shape) for part, layer in zip(parts, self.layers, strict=True)]


def _targets(costs: np.ndarray, threshold: float) -> np.ndarray:
    """Only the order of the costs matters, so any cost does, whatever its units."""
    finite = np.sort(costs[costs < np.inf])
    misses = finite[finite >= threshold]
    looser = np.quantile(misses, [0.1, 0.3, 0.6]) if len(misses) else [threshold] * 3
    rank = (np.searchsorted(finite, costs) + np.searchsorted(finite, costs, "right")) / (2 * len(finite))
    return np.column_stack([costs[:, None] < [np.inf, threshold, *looser], 4 * rank - 2]).astype(np.float32)
