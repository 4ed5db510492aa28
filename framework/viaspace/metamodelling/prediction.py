"""Using a metamodel on a table, in whichever direction the table asks for."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from viaspace.metamodelling.accuracy import bounded
from viaspace.metamodelling.contracts import Direction
from viaspace.metamodelling.curves import own_name
from viaspace.metamodelling.domain import doubts_about_points
from viaspace.metamodelling.inverting import inverted
from viaspace.metamodelling.queries import Table, read_query
from viaspace.metamodelling.trained import Trained

log = logging.getLogger("viaspace")


def predicted_table(metamodel: Trained, table: Table, sheet: str | None) -> pd.DataFrame:
    labels, query = read_query(table, metamodel, sheet)
    direction: Direction = "classical" if isinstance(query, np.ndarray) else "inverse"
    box = metamodel.box
    own: Mapping[str, Any] = {}
    if isinstance(query, np.ndarray):
        doubts, repeats = doubts_about_points(metamodel.data, box, query), metamodel.data.sizes["output_time"]
        own, predicted = _trajectories(metamodel, query)
    else:
        (points, doubts), repeats = inverted(metamodel, query), 1
        predicted = _columns(box.names, list(box.values_of(points.clip(box.low, box.high))))
    for doubt, count in Counter(filter(None, doubts)).most_common(3):
        log.warning(
            "Do not trust the prediction or interval for %d of %d inputs: %s.", count, len(doubts), doubt
        )
    rows = np.repeat(np.arange(len(labels)), repeats)
    before = {"run": np.asarray(labels)[rows], **own}
    after = {
        "outside": np.array([bool(doubt) for doubt in doubts])[rows],
        "note": pd.Categorical(doubts)[rows],
    }
    first, last = ({own_name(key, predicted): each for key, each in part.items()} for part in (before, after))
    frame = pd.DataFrame(first | predicted | last, copy=False)
    frame.attrs |= {
        "direction": direction,
        "metamodel": metamodel.name,
        "coverage": metamodel.settings["coverage"],
    }
    frame.attrs["outside"] = sum(map(bool, doubts))
    return frame


def _trajectories(metamodel: Trained, points: np.ndarray) -> tuple[Mapping[str, Any], dict[str, np.ndarray]]:
    names, times = metamodel.data["output"].values.tolist(), metamodel.data["output_time"].values
    arrays = bounded(metamodel.predictor("classical"), metamodel.data, "classical", points)
    for array in arrays:
        np.maximum(array, metamodel.data["output_floor"].values[:, None], out=array)
    own = {}
    if np.array_equal(times, metamodel.data["sweep_time"].values):
        own = {"phase" if metamodel.facts["align"] else "time": np.tile(times, len(points))}
        if metamodel.facts["align"] and names[-1] == metamodel.period_name:
            for array in arrays:
                array[:, -1] = array[:, -1].mean(axis=1, keepdims=True)
            own["time"] = (arrays[0][:, -1] * times).ravel()
    return own, _columns(names, arrays)


def _columns(names: list[str], arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The predictions first, so that they stand together, and then the ends of the intervals."""
    predicted, *ends = arrays
    columns = {name: predicted[:, index].ravel() for index, name in enumerate(names)}
    for index, name in enumerate(names):
        for end, array in zip(("low", "high"), ends, strict=True):
            columns[own_name(f"{name}_{end}", names)] = array[:, index].ravel()
    return columns
