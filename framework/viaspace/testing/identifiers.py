"""The contract of an identifier."""

from dataclasses import fields
from functools import cache

import numpy as np

from viaspace.driver import Task
from viaspace.identification import Fits, Structure, Term, Verdict, Waveform, fit_waveform
from viaspace.tables import Signals
from viaspace.testing.trial import Trial, require, require_repeatable, require_same_in_worker

PERIOD, GAIN, DECAY = 24.0, 2.0, 0.3
X, Y = Term("x", type=2, r=1), Term("y", type=3, s=1)
STRUCTURES = (
    Structure((X, Term("y^2", type=3, s=2))),
    Structure((X, Y)),  # the true one
    Structure((Term("1", type=1), Term("x*y", type=4, r=1, s=1))),
    Structure((X, Term("1/(K + y)", "y", type=9, s=1))),
)


def driven_pair() -> Signals:
    """Two cycles of a spiky y, and of the x with dx/dt = 2 y - 0.3 x, with 0.2% noise."""
    times = np.arange(96) * PERIOD / 48
    y = np.exp(1.5 * np.cos(2 * np.pi * times / PERIOD))
    x = np.fft.irfft(GAIN * np.fft.rfft(y) / (DECAY + 2j * np.pi * np.fft.rfftfreq(96, PERIOD / 48)))
    return Signals(["x", "y"], times, np.array([x, y]) * np.random.default_rng(0).normal(1, 0.002, (2, 96)))


def fills_table(trial: Trial) -> None:
    """It gives each structure a row with a score and a verdict."""
    fits, blank = _fits(trial), Fits.blank(STRUCTURES)
    for name in (field.name for field in fields(Fits)):
        require(np.shape(getattr(fits, name)) == getattr(blank, name).shape, f"`{name}` has a wrong shape.")
    require(not np.isnan(fits.score).any(), "A score is NaN; leave it infinite where nothing fits.")
    require(np.isin(fits.verdict, list(Verdict)).all(), "A verdict is not a `Verdict`.")


def repeats(trial: Trial) -> None:
    """The same seed gives the same fits."""
    require_repeatable(lambda: _fits(trial).flat(), "the rng that is given")


def recovers_equation(trial: Trial) -> None:
    """Of four equations it accepts the true one and ranks it first, with its constants within 10%."""
    fits = _fits(trial)
    require(fits.score.argmin() == 1, f"It prefers {STRUCTURES[fits.score.argmin()]} to {STRUCTURES[1]}.")
    require(fits.verdict[1] == Verdict.ACCEPTED, f"It judges the true one: {Verdict(int(fits.verdict[1]))}.")
    require(np.allclose(fits.k[1], [-DECAY, GAIN], rtol=0.1), f"It finds k = {fits.k[1]}, not -0.3 and 2.")


def prefers_driver(trial: Trial) -> None:
    """It scores the true driver better than surrogates of it."""
    (primary, driver), rng = _waveforms(), np.random.default_rng(0)
    drivers = [driver, *(driver.surrogate(rng) for _ in range(3))]
    scores = np.asarray(trial.component.best_scores(primary, drivers, STRUCTURES, rng))
    require(
        scores.shape == (4,) and scores.argmin() == 0, f"The scores are {scores}; the first should be lowest."
    )


def works_in_worker(trial: Trial) -> None:
    """It gives the same scores in a worker process."""
    component, pair = trial.component, _waveforms()
    task = Task(lambda _: component.fit(*pair, STRUCTURES, np.random.default_rng(0)).score, len(STRUCTURES))
    require_same_in_worker(task, np.zeros((1, 1)))


@cache
def _waveforms() -> tuple[Waveform, ...]:
    signals = driven_pair()
    return tuple(fit_waveform(signals.times, values, PERIOD) for values in signals.values)


def _fits(trial: Trial) -> Fits:
    return trial.component.fit(*_waveforms(), STRUCTURES, np.random.default_rng(0))


CHECKS = (fills_table, repeats, recovers_equation, prefers_driver, works_in_worker)
