import pytest

from viaspace.model import Simulator, load_model

DECAY = "A -> ; 2 * A; A = 0; "


@pytest.mark.parametrize(
    "drive",
    [
        "-> A; 1 + time",
        "-> A; u; u := 1 + w; w := sin(time)",
        "-> A; 1 + on; on = 0; at time > 3: on = 1",
        "-> A; 1 + clock; clock' = 1; clock = 0",
        "-> A; 1 + T; -> T; speed; T = 0; speed = 2",
        "-> n A; 1; n := 1 + time",
    ],
)
def test_a_forced_model_rests_once_its_clock_is_stopped(drive):
    forced = load_model(DECAY + drive)
    stopped = forced.unforced()
    assert forced.is_forced
    assert not stopped.is_forced
    assert stopped.states == forced.states
    assert Simulator(stopped).evaluate([], lambda run: run.sample([50], ["A"])) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "rest",
    [
        "-> A; 1; shown := A * time",
        "-> A; 1; -> waste; 3; waste = 0",
        "-> A; E; species E = 1",
        "-> A; u; u' = 0; u = 1",
        "-> A; 1; at A > 0.3: A = 0",
    ],
)
def test_a_model_is_not_forced_by_what_drives_nothing(rest):
    assert not load_model(DECAY + rest).is_forced
