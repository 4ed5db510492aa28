"""A metamodeller builds a scikit-learn regressor. viaspace fits and scores it, and calibrates intervals."""

from typing import Any

from pydantic import Field, PositiveInt

import viaspace
from viaspace.metamodelling import Direction


class Example(viaspace.Metamodeller):
    """Extremely randomised trees."""

    name = "example"
    trees: PositiveInt = Field(30, description="How many trees to grow.")

    def estimator(self, direction: Direction, seed: int) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor  # here, as every command loads this module

        return ExtraTreesRegressor(self.trees, max_features=0.5, random_state=seed)
