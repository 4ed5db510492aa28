"""What a sample with unequal weights is worth."""

import numpy as np

HEAVIEST = 10  # weights, which show the tail


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0.0


def unseen_weight(weights: np.ndarray) -> float:
    """What the hits that are too rare to have been met may weigh, as no sample variance shows them.

    On average, one lies beyond the heaviest. In the heaviest tail that still has a variance it weighs twice
    as much, and the weights fall with the root of their rank, which tells a stray heaviest from a usual one.
    """
    heaviest = np.sort(weights)[-HEAVIEST:]
    return 2 * float(min(heaviest[-1], heaviest[0] * len(heaviest) ** 0.5)) if len(weights) else 0.0
