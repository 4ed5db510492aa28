import numpy as np
import pytest

# Between them, the points differ in their conservation laws, sinks, ringing, events and failures.
MODELS = {
    "ringing": "-> A; a\nA -> Y; 2*b*A\n2 A + Y -> 3 A; A^2*Y\nA -> ; A\nA = 1; Y = 1",
    "knock-out": "A -> B; (0.02 + 4*B^2)*A\nB -> A; a*B\nB -> W; floor(b/2)*B\nA = 1; B = 0; W = 0",
    "rate rules": "A' = a*B - (0.02 + 4*B^2)*A\nB' = (0.02 + 4*B^2)*A - a*B - floor(b/2)*B\nA = 1; B = 0",
    "growth": "A' = (a - 1.5)*A + floor(b/2)*A^2 + 0.1\nA = 1",
    "firing": "A' = a - A\nA = 0\nat (A > b): A = 0",
    "pole": "-> A; a*(1 - A)/(0.05 + 1 - A)\nA -> ; b*A/(0.05 + A)\nA = 0",
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "cost", [{"use": "steady-state", "ranges": {"2*A": [0.1, 3]}}, {"use": "bistability"}]
)
def test_a_run_costs_the_same_alone_among_others_and_on_the_reference(study_of, model, cost):
    vector, reference = (
        study_of(f"{MODELS[model]}\na = 1; b = 1", cost, {"simulation.use": use}, a=(0.2, 3), b=(0.2, 3))
        for use in ("vector", "roadrunner")
    )
    points = np.random.default_rng(0).uniform(0.2, 3, (12, 2))
    together = vector.costs(points)
    assert together.tolist() == [vector.cost(point) for point in points]
    assert (together < 1).tolist() == (reference.costs(points) < 1).tolist()
    assert len(set(together.tolist())) > 1
