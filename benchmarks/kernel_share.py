"""The share of a whole run's CPU time that the compiled solver takes, with a journal and in one process.

python benchmarks/kernel_share.py STUDY [ESTIMATOR]...

`driver.py` has what worker processes add.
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
    study = viaspace.load_study(sys.argv[1], {"explore.estimator": estimator, "explore.budget": 400_000})
    study.costs([study.own_point()])
    seconds |= dict.fromkeys(seconds, 0.0)
    with tempfile.TemporaryDirectory() as folder:
        result = begin_run(study, explore_settings(study), Execution(1, inline=True), f"{folder}/run")
    each = 1e6 * seconds[Kernel] / result.evaluations
    print(f"{estimator}: {seconds[Kernel] / seconds[_Pipeline]:.0%} in the kernel, at {each:.0f} µs a point")
