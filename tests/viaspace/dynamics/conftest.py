import numpy as np
import pytest

from viaspace.model import Simulator
from viaspace.simulation import SingleRun, Steps


class Batch:
    """Several runs of libRoadRunner, with the verbs of `Runs` that cycles and features need."""

    def __init__(self, runs):
        self.runs, self.model = runs, runs[0].model
        self.rows = np.concatenate([run.rows for run in runs])

    def __len__(self):
        return len(self.runs)

    time = property(lambda self: np.concatenate([run.time for run in self.runs]))
    failed = property(lambda self: np.concatenate([run.failed for run in self.runs]))

    def has_reached(self, time):
        return np.concatenate([run.has_reached(own) for run, own in self._with(time)])

    def keep(self, which):
        return Batch([self.runs[index] for index in np.arange(len(self))[which]])

    def fail(self, which, reason):
        for run, own in self._with(which):
            run.fail(own, reason)

    def restart(self):
        for run in self.runs:
            run.restart()

    def advance(self, until):
        for run, own in self._with(until):
            run.advance(own)

    def steps(self, until, variables, most):
        times, values, _ = zip(
            *(run.steps(own, variables, most) for run, own in self._with(until)), strict=True
        )
        return Steps(np.concatenate(times), np.concatenate(values), np.cumsum([0, *map(len, times)]))

    def sample(self, times, variables):
        return np.concatenate([run.sample(own, variables) for run, own in zip(self.runs, times, strict=True)])

    def set(self, names, values):
        for run, own in zip(self.runs, values, strict=True):
            run.set(names, own[None])

    def _with(self, values):
        return zip(self.runs, np.broadcast_to(values, len(self))[:, None], strict=True)


@pytest.fixture(scope="session")
def batch_of():
    def start(model, varied, rows):
        simulations = [Simulator(model, varied).evaluate(row, lambda simulation: simulation) for row in rows]
        return Batch([SingleRun(simulation, row) for row, simulation in enumerate(simulations)])

    return start
