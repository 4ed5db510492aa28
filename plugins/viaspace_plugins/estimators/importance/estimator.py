"""The estimator for costs that take long."""

from pydantic import Field, NonNegativeInt, PositiveInt

from viaspace import Estimates, Search, VolumeEstimator


class Importance(VolumeEstimator):
    """Adaptive importance sampling, thinned by a classifier of the viable points and checked by walks."""

    name = "importance"
    candidates: PositiveInt = Field(
        25, le=1000, description="The fewest that the classifier screens for each point that is evaluated."
    )
    walks: float = Field(1.0, ge=0, le=100, description="Walks that start for each draw; most end at once.")
    steps: PositiveInt = Field(10, le=1000, description="The most steps of a walk.")
    proposals: PositiveInt = Field(64, description="The most proposals, one for each separate part.")
    searches: NonNegativeInt = Field(4, description="How often the sampler may run again for further parts.")

    def estimate(self, search: Search) -> Estimates:
        from viaspace_plugins.estimators.importance.rounds import estimates

        return estimates(search, **dict(self))
