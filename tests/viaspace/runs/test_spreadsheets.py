import io

import numpy as np
import pandas as pd
import pytest

from viaspace.runs import csv_text


@pytest.mark.parametrize("rows", [0, 1, 10_000, 20_001])
def test_numbers_read_back_exactly(rows):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=rows) * 10.0 ** rng.integers(-300, 300, rows)
    gaps = rng.choice([np.nan, -np.inf, 0.1], rows)
    table = pd.DataFrame({"a": numbers, "b": gaps, "c": "x, y"}, index=np.zeros(rows, int))
    again = pd.read_csv(io.StringIO(csv_text(table)), converters={"a": float})
    pd.testing.assert_frame_equal(again, table.reset_index(drop=True), check_exact=True, check_dtype=False)
