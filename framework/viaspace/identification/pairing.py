"""Which ordered pairs of signals are tested."""

from itertools import product

from viaspace.errors import UserError
from viaspace.identification.grouping import RHYTHMIC
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.rhythms import Rhythms, by_harmonics


def choose_pairs(rhythms: Rhythms, options: IdentifyOptions) -> tuple[list[tuple[int, int]], list[str]]:
    """The (primary, driver) rows of the table, and what the user should know about the choice."""
    table, find = rhythms.table, rhythms.signals.index
    if options.pairs and (options.primary or options.driver):
        raise UserError("Give either --pair, or --primary and --driver.")
    ranked = by_harmonics(table)
    ranked = ranked[ranked["harmonics"] >= options.min_harmonics]
    pool, notes = sorted(ranked.index[: options.max_signals]), []
    if options.pairs:
        wanted = [_split(pair, rhythms) for pair in options.pairs]
    else:
        primaries, drivers = (
            [find(name) for name in names] or pool for names in (options.primary, options.driver)
        )
        wanted = list(product(primaries, drivers))
        rhythmic = int((table["status"] == RHYTHMIC).sum())
        if len(pool) < rhythmic and not (options.primary and options.driver):
            notes.append(
                f"Of {rhythmic} rhythmic signals, the {len(pool)} with most harmonics are used. "
                "--max-signals changes that."
            )
    period = table["period"].to_numpy()
    pairs = [(i, j) for i, j in dict.fromkeys(wanted) if i != j and period[i] == period[j]]
    if not pairs:
        if len(table) < 2:
            raise UserError(f"The table holds one signal, '{table['signal'][0]}'. Add a second to drive it.")
        reasons = " ".join(rhythms.warnings + notes)
        raise UserError(
            f"No two different signals of one period are left to pair. {reasons} "
            "--period sets one period for all, and --set rhythm_level=1 keeps arrhythmic signals."
        )
    return pairs, notes


def _split(pair: str | tuple[str, str], rhythms: Rhythms) -> tuple[int, int]:
    """A name may itself hold a colon."""
    if isinstance(pair, str):
        cuts = [(pair[:i].strip(), pair[i + 1 :].strip()) for i, mark in enumerate(pair) if mark == ":"]
        if not cuts:
            raise UserError(f"'{pair}' is not a pair. Write it as PRIMARY:DRIVER.")
        pair = next((cut for cut in cuts if set(cut) <= set(rhythms.signals.names)), cuts[0])
    return rhythms.signals.index(pair[0]), rhythms.signals.index(pair[1])
