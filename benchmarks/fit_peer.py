"""pyPESTO (Schälte et al. 2023) with AMICI and fides on a PEtab problem, beside viaspace.

    python benchmarks/fit_peer.py {profiles,posterior} MODELS PROBLEM.yaml [--iterations N] [--limit SECONDS]

MODELS keeps AMICI's compiled models. Both tools start from viaspace's best fit, and times are CPU seconds of
one process. Effective samples are ArviZ's, for the median parameter; for viaspace, whose samples are
shuffled, they come from how the means of several runs scatter. `fit_search.py` uses this module's search.
"""

import argparse
import logging
import os
import signal
import time
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import amici.sim.sundials  # noqa: F401 (it sets the level of its logger)
import fides.minimize
import numpy as np
import pandas as pd
import petab.v1
import pypesto.optimize
import pypesto.petab
import pypesto.profile
import pypesto.sample
import yaml
from scipy import stats

import viaspace
from viaspace.driver import Execution
from viaspace.studies import Calibration

RUNS, HEIGHT = 4, stats.chi2.ppf(0.95, 1)
fides.minimize.time = SimpleNamespace(time=time.process_time)  # its limit is in CPU seconds, as ours


def timed(function, *arguments, **options):
    began = sum(os.times()[:4])  # with the compiler's processes
    return function(*arguments, **options), sum(os.times()[:4]) - began


def problem_of(path, models):
    """With the seconds that compiling took."""
    warnings.simplefilter("ignore")
    for name in ("pypesto", "amici.sim.sundials", "amici.sim.sundials._swig_wrappers", "fides", "petab"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    index = yaml.safe_load(path.read_text("utf-8"))
    index["problems"][0].pop("visualization_files", None)  # a copy of a problem may lack them
    stated = petab.v1.Problem.from_yaml(index, base_path=str(path.parent))
    if petab.v1.lint.measurement_table_has_timepoint_specific_mappings(
        stated.measurement_df, allow_scalar_numeric_noise_parameters=True
    ):
        petab.v1.flatten_timepoint_specific_output_overrides(stated)  # as AMICI asks
    importer = pypesto.petab.PetabImporter(stated, output_folder=str(Path(models, path.stem)))
    return timed(importer.create_problem, verbose=False)


def optimiser(seconds=np.inf):
    return pypesto.optimize.FidesOptimizer(verbose=logging.CRITICAL, options={"maxtime": seconds})


def search(problem, seed, see, limit):
    """One start after another, until `see` raises at the value of one."""
    np.random.seed(seed)  # noqa: NPY002 (pyPESTO draws from it)
    while True:
        found = pypesto.optimize.minimize(problem, optimiser(limit), n_starts=1, progress_bar=False)
        see(found.optimize_result.fval[0])


def prepared(path, models):
    """viaspace's fit, and pyPESTO's problem with its result from there."""
    problem, _ = problem_of(path, models)
    fitted = viaspace.fit(viaspace.load_study(path), profiles=False)
    problem.set_x_guesses([problem.get_full_vector(fitted.ends[0])])
    return fitted, problem, pypesto.optimize.minimize(problem, optimiser(), n_starts=1, progress_bar=False)


def our_profiles(study):
    """With the seconds that they add to the search, both on a compiled model."""
    search = partial(timed, study.uncalibrated_cost.fitted, study.setup)
    searching, (found, both) = search(Calibration())[1], search(Calibration(), HEIGHT)
    return found.profiles, both - searching


def rise_at(problem, start, index, position):
    """Of twice the negative log-likelihood above that at `start`, by pyPESTO with one parameter held."""
    best = problem.objective(problem.get_reduced_vector(start))
    problem.set_x_guesses([start])
    problem.fix_parameters(index, position)
    found = pypesto.optimize.minimize(problem, optimiser(), n_starts=1, progress_bar=False)
    problem.unfix_parameters(index)
    return 2 * (found.optimize_result.fval[0] - best)


def peer_ends(problem, result, index, limit):
    """Of pyPESTO's interval for one parameter; NaN if that takes over `limit` CPU seconds."""
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        pypesto.profile.parameter_profile(
            problem, result, optimiser(), profile_index=[index], progress_bar=False
        )
    except KeyboardInterrupt:
        problem.unfix_parameters(index)
        return np.nan, np.nan
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    own = result.profile_result.list[-1][index]
    return pypesto.profile.calculate_approximate_ci(own.x_path[index], own.ratio_path, np.exp(-HEIGHT / 2))


def profiles(path, options):
    fitted, problem, result = prepared(path, options.models)
    box, (ours, seconds) = fitted.box, our_profiles(fitted.study)
    ends, rows, theirs = ours.ends.clip(box.low[:, None], box.high[:, None]), [], 0
    for column, index in enumerate(list(problem.x_free_indices)):
        limits, spent = timed(peer_ends, problem, result, index, options.limit)
        theirs += spent
        for pair in zip(ends[column], limits, strict=True):
            values = 10 ** np.array(pair) if box.is_log[column] else np.array(pair)
            rows.append([box.names[column], *values, gap := values[0] / values[1] - 1])
            if not abs(gap) <= 0.02:  # the right end is where the rise is HEIGHT
                best = result.optimize_result.x[0]
                rows[-1] += [rise_at(problem, best, index, each) for each in pair if np.isfinite(each)]
    columns = ["parameter", "end", "pypesto_end", "gap", "rise", "pypesto_rise"]
    print(pd.DataFrame(rows, columns=columns[: max(map(len, rows))]).to_string(float_format="{:.4g}".format))
    print(f"Profiles: {seconds:.2f} s, against {theirs:.1f} s.")


def plain_chain(problem, samples, steps):
    """Metropolis on AMICI's likelihood with fixed steps, shaped like the samples. Nothing adapts in it."""
    rng, point = np.random.default_rng(0), samples[-1]
    moves = rng.multivariate_normal(0 * point, np.cov(samples.T) * 2.38**2 / len(point), steps)
    chain, value = [], problem.objective(point)
    for move, allowed in zip(moves, rng.exponential(size=steps), strict=True):
        is_inside = ((point + move > problem.lb) & (point + move < problem.ub)).all()
        if is_inside and (tried := problem.objective(point + move)) < value + allowed:
            point, value = point + move, tried
        chain.append(point)
    return np.array(chain)


def posterior(path, options):
    import arviz

    fitted, problem, result = prepared(path, options.models)
    runs, seconds = timed(
        lambda: [viaspace.posterior(fitted, seed=n).draws.points.to_numpy() for n in range(RUNS)]
    )
    ours = np.vstack(runs)
    each_run = np.median(ours.var(axis=0) / np.var([each.mean(axis=0) for each in runs], axis=0, ddof=1))
    effective = min(RUNS * each_run, len(ours))
    sampler = pypesto.sample.AdaptiveParallelTemperingSampler(
        pypesto.sample.AdaptiveMetropolisSampler(), n_chains=4, options={"show_progress": False}
    )
    _, spent = timed(pypesto.sample.sample, problem, options.iterations, sampler, result=result)
    theirs = result.sample_result.trace_x[0, options.iterations // 5 :]
    peer = np.median([float(arviz.ess(column[None])) for column in theirs.T])
    print(f"Effective samples/s: {effective / seconds:.3g}, against {peer / spent:.3g} ({peer:.0f} in all).")
    plain = plain_chain(problem, theirs, 4 * options.iterations)
    for name, samples in (("viaspace", ours), ("pyPESTO", theirs)):
        gaps, widths = stats.ks_2samp(samples, plain).statistic, samples.std(axis=0) / plain.std(axis=0)
        print(f"{name} against a plain chain: distribution functions differ by up to {gaps.max():.3f},")
        print(f"  and standard deviations are {widths.min():.2f} to {widths.max():.2f} of its own.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("answer", choices=["profiles", "posterior"])
    parser.add_argument("models", type=Path)
    parser.add_argument("problem", type=Path)
    parser.add_argument("--limit", type=float, default=60, help="CPU seconds for each of pyPESTO's profiles")
    parser.add_argument("--iterations", type=int, default=50_000)
    given = parser.parse_args()
    logging.disable(logging.ERROR)
    Execution.__post_init__ = lambda self: vars(self).update(inline=True, workers=1)
    {"profiles": profiles, "posterior": posterior}[given.answer](given.problem, given)
