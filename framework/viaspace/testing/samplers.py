"""The contract of a sampler."""

from viaspace.exploration.search import Search
from viaspace.testing.regions import HalfEllipsoid
from viaspace.testing.trial import Trial, require, require_repeatable


def keeps_bounds(trial: Trial) -> None:
    """It stays in the unit cube and ends, in 1, 3 and 6 dimensions, on a region that touches a face."""
    for dimension in (1, 3, 6):
        _sampled(trial, HalfEllipsoid(dimension))


def repeats(trial: Trial) -> None:
    """The same seed gives the same points."""
    require_repeatable(lambda: _sampled(trial, HalfEllipsoid()).points, "search.rng")


def finds_region(trial: Trial) -> None:
    """Without a start, it finds a region that fills 5% of the cube."""
    search = _sampled(trial, HalfEllipsoid(), started=False)
    require(len(search.viable_points), f"None of its {search.evaluations:,} points is viable.")


def survives_infinity(trial: Trial) -> None:
    """It survives infinite costs: all around the region, and everywhere."""
    search = _sampled(trial, HalfEllipsoid(finite_below=1))
    require(len(search.viable_points) > 1, "It finds no viable point beside the start.")
    _sampled(trial, HalfEllipsoid(finite_below=0), started=False)


def _sampled(trial: Trial, region: HalfEllipsoid, started: bool = True) -> Search:
    with region.session() as session:
        if started:
            session.answer([region.centre + 0.01], "The start")
        session.complete(trial.component.sample(session.search), "A sampler")
    return session.search


CHECKS = (keeps_bounds, repeats, finds_region, survives_infinity)
