"""Which signals are tested as the drivers of which. A primary and its drivers make a pair."""

import math
from collections.abc import Collection
from itertools import combinations

from viaspace.errors import UserError
from viaspace.identification.grouping import RHYTHMIC
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.rhythms import Rhythms, by_harmonics

Pair = tuple[int, ...]
"""The rows of the table that hold a primary and then each of its drivers."""
MOST_SETS = 100_000  # pairs with several drivers


def choose_pairs(
    rhythms: Rhythms, options: IdentifyOptions, counts: Collection[int]
) -> tuple[list[Pair], list[str]]:
    """The pairs with each of these `counts` of drivers, and what the user should know about the choice."""
    table, find = rhythms.table, rhythms.signals.index
    if options.pairs and (options.primary or options.driver):
        raise UserError("Give either --pair, or --primary and --driver.")
    ranked = by_harmonics(table)
    ranked = ranked[ranked["harmonics"] >= options.min_harmonics]
    pool, notes = sorted(ranked.index[: options.max_signals]), []
    if options.pairs:
        wanted = [_split(pair, rhythms) for pair in options.pairs]
        if unfit := {len(pair) - 1 for pair in wanted}.difference(counts):
            raise UserError(
                f"A pair has {min(unfit)} drivers, but no equation of this class has. "
                "--max-drivers 2 adds equations with two."
            )
    else:
        primaries, drivers = (
            [find(name) for name in names] or pool for names in (options.primary, options.driver)
        )
        drivers = list(dict.fromkeys(drivers))
        if (size := len(primaries) * sum(math.comb(len(drivers), n) for n in counts if n > 1)) > MOST_SETS:
            raise UserError(
                f"That is about {size:,} sets of drivers, and the limit is {MOST_SETS:,}. "
                "Name some with --primary or --driver, or lower --max-signals."
            )
        wanted = [(i, *each) for i in primaries for n in sorted(counts) for each in combinations(drivers, n)]
        rhythmic = int((table["status"] == RHYTHMIC).sum())
        if len(pool) < rhythmic and not (options.primary and options.driver):
            notes.append(
                f"Of {rhythmic} rhythmic signals, the {len(pool)} with most harmonics are used. "
                "--max-signals changes that."
            )
    period = table["shared_period"].to_numpy()
    pairs = [
        pair
        for pair in dict.fromkeys(wanted)
        if len(set(pair)) == len(pair) and all(period[row] == period[pair[0]] for row in pair)
    ]
    if not pairs:
        if len(table) < 2:
            raise UserError(f"The table holds one signal, '{table['signal'][0]}'. Add a second to drive it.")
        reasons = " ".join(rhythms.warnings + notes)
        if min(counts) > 1:
            reasons += f" The equations need {min(counts)} drivers."
        raise UserError(
            f"No two different signals of one period are left to pair. {reasons} "
            "--period sets one period for all, and --set rhythm_level=1 keeps arrhythmic signals."
        )
    return pairs, notes


def _split(pair: str | tuple[str, ...], rhythms: Rhythms) -> Pair:
    """A name may itself hold a colon or an ampersand."""
    names = set(rhythms.signals.names)
    if isinstance(pair, str):
        halves = [(pair[:i].strip(), pair[i + 1 :].strip()) for i, mark in enumerate(pair) if mark == ":"]
        cuts = [(x, y) if y in names else (x, *map(str.strip, y.split("&"))) for x, y in halves]
        pair = next((cut for cut in cuts if set(cut) <= names), cuts[0] if cuts else (pair,))
    if len(pair) < 2:
        raise UserError(f"'{''.join(pair)}' is not a pair. Write it as PRIMARY:DRIVER.")
    return tuple(map(rhythms.signals.index, pair))
