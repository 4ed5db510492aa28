import numpy as np
import pytest

import viaspace
from viaspace.dynamics.converged import CycleSampler
from viaspace.model import Simulator, SolverOptions
from viaspace.simulation import SingleRun

TIGHT = SolverOptions(relative_tolerance=1e-10, absolute_tolerance=1e-12)


@pytest.fixture(scope="module")
def study():
    return viaspace.load_study("circadian-clock")


def test_the_period_is_that_of_the_biomodels_entry(study):
    sampler = CycleSampler(study.model, study.model.variables, "MB", 200, 5000, 1e-8)
    period = Simulator(study.model, solver=TIGHT).evaluate((), lambda run: sampler(SingleRun(run))[0, 0])
    assert period == pytest.approx(24.16858, abs=2e-5)


def test_the_equations_are_those_of_the_biomodels_entry(study, shared):
    entry = viaspace.load_model(shared / "data/biomodels/MODEL0478895291.xml")
    states, times = study.model.variables, np.linspace(0, 100, 11)
    ours = Simulator(study.model, study.box.names, solver=TIGHT)
    theirs = Simulator(entry, study.box.names, dict.fromkeys(states, 0.1), TIGHT)
    for point in study.box.from_cube(np.random.default_rng(0).random((3, 9))):
        courses = [each.evaluate(point, lambda run: run.sample(times, states)) for each in (ours, theirs)]
        np.testing.assert_allclose(*courses, rtol=1e-6, atol=1e-9)
