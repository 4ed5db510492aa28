"""The Python call that identifies equations."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from viaspace.errors import UserError
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.result import Identification
from viaspace.identification.rhythms import read
from viaspace.identification.run import Job
from viaspace.plugins import Component
from viaspace.settings import overridden


def identify(
    table: Any,
    *,
    primary: str | Sequence[str] = (),
    driver: str | Sequence[str] = (),
    pairs: str | Sequence[str | tuple[str, ...]] = (),
    max_order: int | None = None,
    max_drivers: int | None = None,
    max_signals: int = 36,
    min_harmonics: int = 0,
    enumerator: Any = "two-term",
    identifier: Any = "ranking",
    signs: Mapping[int, Literal["+", "-"]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    surrogates: int = 99,
    candidates: int = 20,
    period: float | None = None,
    unlog: int | str | None = None,
    detrend: bool = False,
    rhythm_level: float = 0.01,
    signals_in: Literal["rows", "columns"] | None = None,
    time_column: str | None = None,
    time_step: float | None = None,
    dot: Literal["replicate", "decimal"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | None = None,
    pool_repeats: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Identification:
    """Rank the equations dx/dt = f(x, y) for ordered pairs of oscillating signals.

    Parameters
    ----------
    table : str, path or DataFrame
        Time series, with the signals in rows or in columns.
    primary, driver : str or list of str
        The signals x to explain, and the signals y to try; by default all.
    pairs : list of str or of tuples
        Only these pairs, each as "PRIMARY:DRIVER" or "PRIMARY:DRIVER&DRIVER".
    max_order : int, optional
        The highest power of a signal; by default 2.
    max_drivers : int, optional
        The most drivers in one equation: 1, the default, or 2.
    max_signals, min_harmonics : int
        Pair at most so many signals, those with most harmonics above the noise, and none with fewer.
    enumerator, identifier : str, dict or component
        The class of equations, and the procedure that ranks them.
    signs : dict, optional
        The sign that k is held to, by type of term, such as ``{2: "-"}``.
    ranges : dict, optional
        Where k or K is fitted, in all terms or in one type, such as ``{"K11": (1, 50)}``.
    surrogates : int
        Surrogate drivers for a pair's false-discovery estimate; 0 skips it.
    candidates : int
        How many equations to keep for each pair, besides all accepted ones.
    period : float, optional
        One period for all signals, in the table's unit of time; by default periods are fitted.
    unlog : {2, 10, "e"}, optional
        Undo a logarithm to this base.
    detrend : bool
        Remove drift and damping.
    rhythm_level : float
        Leave out a signal whose rhythm has a larger p-value; 1 keeps all.
    signals_in, time_column, time_step, dot, decimal, sheet, pool_repeats : optional
        Answers for a table that can be read in more than one way; see `viaspace.tables.read_signals`.
    seed : int, optional
        The same seed gives the same result.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to fit on, or its scheduler's address.
    out : str or path, optional
        A new run folder. Without it nothing is written.
    settings : dict, optional
        Options by dotted keys, as for `--set`, such as ``{"identifier.background": False}``.

    Returns
    -------
    Identification
        The `pairs`, and the `candidates` of each, best first.

    Examples
    --------
    >>> import viaspace
    >>> from viaspace_models.eight_signals import eight_signals
    >>> table = eight_signals(noise=0.01)[["time", "x2", "x3"]]
    >>> found = viaspace.identify(table, pairs="x3:x2", max_order=1)
    >>> [term.formula for term in found.best("x3").structure.terms]
    ['x', 'y']
    """
    fields = IdentifyOptions.model_fields
    given = {key: each for key, each in locals().items() if key in fields and each is not None}
    of_class = {"enumerator.max_order": max_order, "enumerator.max_drivers": max_drivers}
    settings = {**(settings or {}), **{key: each for key, each in of_class.items() if each is not None}}
    for key in ("enumerator", "identifier"):
        if isinstance(given.get(key), Component) and any(name.startswith(f"{key}.") for name in settings):
            raise UserError(f"The {key} is given as an object, so set its options on that object.")
    options = IdentifyOptions.parse(overridden(given, settings))
    source = Path(table).name if isinstance(table, str | os.PathLike) else "a table"
    job = Job(source, read(table, options), options, seed or 0)
    if out is None:
        return job.run(workers, executor, None)
    folder = job.new_folder(out)
    with folder.writing():
        return job.run(workers, executor, folder)
