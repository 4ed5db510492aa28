"""The built-in components keep their contracts, and each kind of breach is caught by its own check."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import pytest
from pydantic import Field

import viaspace
from viaspace.identification import Structure, Term
from viaspace.plugins import KINDS, installed, registry
from viaspace.scaffolds.kinds import (
    analysis,
    cost,
    design,
    enumerator,
    estimator,
    identifier,
    metamodeller,
    sampler,
)
from viaspace.simulation import SerialModel, SingleRun
from viaspace.testing import check

NEED_FILES = {"data", "petab", "python", "viable"}
BUILT_IN = [
    offer.component
    for kind in KINDS
    for offer in installed().offers(kind)
    if offer.plugin.startswith("viaspace:") and offer.component.name not in NEED_FILES
]


@pytest.fixture(autouse=True)
def own_registry():
    yield
    registry.installed.cache_clear()


def failed(component):
    return {each["check"]: each["problem"] for each in check(component).checks if not each["passed"]}


@pytest.mark.parametrize("component", BUILT_IN, ids=lambda each: f"{each.kind}-{each.name}")
def test_built_in_components_keep_their_contracts(component):
    assert failed(component) == {}


class Unseeded(sampler.Example):
    """Ignores the seed."""

    def sample(self, search):
        yield np.random.default_rng().random((4000, search.dimension))


class Straying(sampler.Example):
    """Leaves the cube."""

    def sample(self, search):
        yield search.rng.normal(0.5, 0.3, (1000, search.dimension))


class Endless(sampler.Example):
    """Waits for a viable point."""

    def sample(self, search):
        while len(search.viable_points) < 5:
            yield search.rng.random((50_000, search.dimension))


class Undescribed(design.Example):
    """Has a bare option."""

    spread: float = 1.0


class Forgetful(design.Example):
    """Cannot store the None that it is given."""

    cap: Literal[1] | None = Field(1, description="A cap.")


class Diagonal(design.Example):
    """Moves all parameters together."""

    def draw(self, runs, setup, rng):
        return np.repeat(rng.random((runs, 1)), setup.box.dimension, axis=1)


def altered(change):
    class Altered(estimator.Example):
        """Spoils each estimate."""

        def estimate(self, search):
            for step in super().estimate(search):
                yield change(step) if isinstance(step, viaspace.Estimate) else step

    return Altered()


class Noisy(cost.Example):
    """Draws random numbers."""

    def evaluate(self, simulation):
        return np.random.default_rng().random()


class Twice(enumerator.Example):
    """Yields one equation in both orders."""

    def structures(self, subject):
        return [Structure((Term("x"), Term("y"))), Structure((Term("y"), Term("x")))]


class Contrary(identifier.Example):
    """Prefers the worst fit."""

    def fit(self, *arguments):
        fits = super().fit(*arguments)
        return replace(fits, score=-fits.score)


class Average(metamodeller.Example):
    """Learns nothing."""

    def estimator(self, direction, seed):
        from sklearn.dummy import DummyRegressor

        return DummyRegressor()


class Restless(analysis.Example):
    """Ignores the seed."""

    def analyse(self, region):
        return replace(super().analyse(region), lost=np.random.default_rng().random(3))


class Misdeclared(analysis.Example):
    """Names another finding than it gives."""

    finding = viaspace.analyses.Bands


class Neighbourly(SerialModel):
    def evaluate(self, values, *rest, **how):
        return super().evaluate(values * (1 + 1e-9 * len(values)), *rest, **how)


class Forgiving(SerialModel):
    def evaluate(self, *given, **how):
        return np.nan_to_num(super().evaluate(*given, **how))


def broken(compiled=SerialModel, **verbs):
    """libRoadRunner, with another compiled model or with some verbs of its runs replaced."""
    run = type("Run", (SingleRun,), verbs)

    class Compiled(compiled):
        def evaluate(self, values, observe, *rest, **how):
            return super().evaluate(
                values, lambda one: [run(one.simulation, one.rows[0]).observed(observe)], *rest, **how
            )

    class Broken(viaspace.BatchSimulator):
        """Breaks one promise."""

        name = "broken"

        def compile(self, *given):
            return Compiled(viaspace.model.Simulator(*given))

    return Broken()


BREACHES = [
    (Restless(), "repeats", "region.rng"),
    (Misdeclared(), "reports", "finding = ExampleFinding"),
    (broken(Neighbourly), "repeats", "other rows"),
    (broken(Forgiving), "fails_alone", "blow-up"),
    (broken(set=lambda run, names, values: None), "reads_and_sets", "should be"),
    (broken(amounts=lambda run: run.get(run.states)), "gives_rates", "amounts"),
    (
        broken(steps=lambda run, until, names, most: SingleRun.steps(run, until, names, 10**5)),
        "follows_steps",
        "most",
    ),
    (Unseeded(), "repeats", "search.rng"),
    (Straying(), "keeps_bounds", "between 0 and 1"),
    (Endless(), "survives_infinity", "not finished"),
    (Undescribed(), "documented", "spread"),
    (Forgetful(cap=None), "storable", "read back"),
    (Diagonal(), "varies_all", "correlate by 1.00"),
    (altered(lambda e: replace(e, log_fraction=e.log_fraction + math.log(1.07))), "unbiased", "true volume"),
    (altered(lambda e: replace(e, rel_error=e.rel_error / 4)), "unbiased", "scatters"),
    (altered(lambda e: replace(e, weights=np.exp(-15 * e.points[:, 0]))), "uniform_points", "centre"),
    (Noisy(), "repeats", "two costs"),
    (Twice(), "repeats", "twice"),
    (Contrary(), "recovers_equation", "prefers"),
    (Average(), "learns", "R²"),
]


@pytest.mark.parametrize(("component", "name", "words"), BREACHES, ids=[words for *_, words in BREACHES])
def test_a_breach_is_named(component, name, words):
    assert words in failed(component)[name]


def test_the_command_exits_with_1_and_points_to_the_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import viaspace\nclass Mine(viaspace.Design):\n    name = 'mine'\n"
        "    def draw(self, runs, setup, rng):\n        return 1 / 0\n"
    )
    printed = cli("plugins", "check", "mine", "--plugin", "mine.py", status=1).stdout
    assert "ZeroDivisionError" in printed and "mine.py, line 5" in printed


def test_a_cost_that_reads_files_takes_its_options_from_a_study(tmp_path):
    with pytest.raises(viaspace.UserError, match="--study"):
        check("petab")
    (tmp_path / "mine.py").write_text("def cost(simulation): return simulation.sample([1], ['Rp']).item()")
    (tmp_path / "study.toml").write_text(
        'model = "two-loop-oscillator"\nparameters.k1 = [1, 9]\ncost = {use = "python", file = "mine.py"}'
    )
    assert check("python", study=tmp_path / "study.toml").passed
