import numpy as np

from viaspace.workflows.racing.finals import Standings, _measured_first


def test_a_rough_figure_leads_the_measured_ones_only_by_more_than_its_error():
    fractions, errors = (
        np.array([9.0, 2.2, 2.1, 2.0, 1.5, 1.0, 0.0]),
        [0.4, 0.4, 0.05, 0.05, 0.4, 0.05, np.nan],
    )
    found = _measured_first(Standings(fractions, np.array(errors), np.array(errors) < 0.1, np.arange(7)), 2)
    assert found.order.tolist() == [0, 2, 3, 1, 4, 5, 6]
    assert found.fractions[found.order].tolist() == [9.0, 2.1, 2.0, 2.0, 1.5, 1.0, 0.0]
