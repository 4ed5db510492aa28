"""CPU seconds from a loaded model to its first time course on the vector simulator.

The models are random networks with two reactions for each species: bindings, and saturable conversions by
a third species. Partners lie within 20 places of each other, and a few hubs take part everywhere.
"""

import time

import numpy as np

import viaspace
from viaspace.model import SolverOptions
from viaspace.plugins import build


def network(size):
    rng, lines = np.random.default_rng(size), []
    for index in range(size):
        b, c, d = (index + rng.choice(np.arange(1, 21), 3, replace=False)) % size
        enzyme = rng.integers(5) if index % 4 == 0 else b
        lines.append(
            f"S{index} + S{b} -> S{c}; a{index}*S{index}*S{b} - S{c}; a{index} = {rng.uniform(1, 99)}"
        )
        lines.append(f"S{index} -> S{d}; v{index}*S{enzyme}*S{index}/(0.3 + S{index}); v{index} = 1")
        lines.append(f"S{index} = {rng.random()}")
    return viaspace.load_model("\n".join(lines))


def seconds(model):
    began = time.process_time()
    compiled = build("simulator", "vector").compile(model, model.constants[:30], {}, SolverOptions())
    shape = (2, len(model.variables))
    compiled.evaluate(np.ones((1, 30)), lambda runs: runs.sample([0, 1e-6], model.variables), shape)
    return time.process_time() - began


if __name__ == "__main__":
    seconds(network(21))  # loads the libraries
    for size in (50, 200, 500):
        print(f"{size} states: {seconds(network(size)):.2f} s", flush=True)
