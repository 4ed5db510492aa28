"""The software and the literature behind a methods paragraph."""

from collections.abc import Iterable

from viaspace.reports.page import Folder

_WORKS = {
    "Au and Beck 2001": (
        "Au SK, Beck JL (2001). Estimation of small failure probabilities in high dimensions by subset "
        "simulation. Probabilistic Engineering Mechanics 16:263."
    ),
    "Dayarian et al. 2009": (
        "Dayarian A, Chaves M, Sontag ED, Sengupta AM (2009). Shape, size, and robustness: feasible "
        "regions in the parameter space of biochemical networks. PLoS Computational Biology 5:e1000256."
    ),
    "Hafner et al. 2009": (
        "Hafner M, Koeppl H, Hasler M, Wagner A (2009). 'Glocal' robustness analysis and "
        "model discrimination for circadian oscillators. PLoS Computational Biology 5:e1000534."
    ),
    "Raue et al. 2009": (
        "Raue A, Kreutz C, Maiwald T, Bachmann J, Schilling M, Klingmüller U, Timmer J (2009). Structural "
        "and practical identifiability analysis of partially observed dynamical models by exploiting the "
        "profile likelihood. Bioinformatics 25:1923–1929."
    ),
    "Welsh et al. 2023": (
        "Welsh C, Xu J, Smith L, König M, Choi K, Sauro HM (2023). libRoadRunner 2.0: a high "
        "performance SBML simulation and analysis library. Bioinformatics 39:btac770."
    ),
    "Zamora-Sillero et al. 2011": (
        "Zamora-Sillero E, Hafner M, Ibig A, Stelling J, Wagner A (2011). Efficient characterization of "
        "high-dimensional parameter spaces for systems biology. BMC Systems Biology 5:142."
    ),
}


def references(text: str) -> list[str]:
    """The full reference of each known work that `text` cites by author and year."""
    return [reference for citation, reference in _WORKS.items() if citation in text]


def software(folder: Folder, simulated: bool = True, runs: Iterable[Folder] = ()) -> str:
    """A sentence with the versions that wrote a run, and the simulators of it or of its `runs`."""
    versions = folder.manifest["versions"]
    # A run that names no simulator is from when there was only one.
    names = [name for each in [*runs] or [folder] for name in each.manifest.get("simulators", ["roadrunner"])]
    reference = f"libRoadRunner {versions['libroadrunner']} (Welsh et al. 2023)"
    used = [reference if name == "roadrunner" else f"the simulator '{name}'" for name in dict.fromkeys(names)]
    simulators = f", which simulated with {' and '.join(used)}"
    return f"The software was viaspace {versions['viaspace']}{simulators * simulated}."
