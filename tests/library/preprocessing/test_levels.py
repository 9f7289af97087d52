import pandas as pd
import pytest

from lowfold.preprocessing.categories import UNSEEN, Levels


@pytest.mark.parametrize(
    ("levels", "cells", "positions"),
    [
        (["1", "2.5", "true"], ["1.0", "2.50", "2,5", "TRUE", "1,000"], [0, 1, 1, 2, UNSEEN]),
        (["007", "7"], ["007", "7", "7.0"], [0, 1, 1]),
        (["2.50", "038.9"], ["2.5", "38.9"], [0, 1]),
        (["250.1", "250.10", "401.9"], ["250.10", "250.1", "401.90"], [1, 0, UNSEEN]),
    ],
)
def test_a_cell_matches_by_value_unless_the_levels_differ_by_spelling(levels, cells, positions):
    assert Levels(levels).find(pd.Series(cells)).tolist() == positions
