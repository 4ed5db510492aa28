"""The share of a whole run's CPU time that the compiled solver takes, with a journal and in one process.

python benchmarks/kernel_share.py STUDY [ESTIMATOR]...

It then times the same run on one worker and on two, which needs an idle machine.
"""

import sys
import tempfile
import time

import viaspace
from viaspace.driver import Execution
from viaspace.exploration.pipeline import _Pipeline
from viaspace.exploration.study_runs import begin_run, explore_settings
from viaspace_plugins.simulators.vector.kernel import Kernel

seconds = dict.fromkeys((Kernel, _Pipeline), 0.0)


def time_calls(owner, name):
    untimed = getattr(owner, name)

    def timed(*arguments):
        began = time.process_time()
        try:
            return untimed(*arguments)
        finally:
            seconds[owner] += time.process_time() - began

    setattr(owner, name, timed)


time_calls(Kernel, "_call")
time_calls(_Pipeline, "result")
for estimator in sys.argv[2:] or ["auto"]:
    study = viaspace.load_study(sys.argv[1], {"explore.estimator": estimator, "explore.budget": 2_000_000})
    study.costs([study.own_point()])
    seconds |= dict.fromkeys(seconds, 0.0)
    with tempfile.TemporaryDirectory() as folder:
        result = begin_run(study, explore_settings(study), Execution(1, inline=True), f"{folder}/run")
    each = 1e6 * seconds[Kernel] / result.evaluations
    print(f"{estimator}: {seconds[Kernel] / seconds[_Pipeline]:.0%} in the kernel, at {each:.0f} µs a point")
    walls = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            begin_run(study, explore_settings(study), Execution(workers), f"{folder}/run")
            walls.append(time.perf_counter() - began)
    print(f"  {walls[0]:.1f} s on one worker and {walls[1]:.1f} s on two: {walls[0] / walls[1]:.2f} times")
