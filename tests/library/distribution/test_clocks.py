import numpy as np
import pandas as pd
import pytest

from lowfold.distribution.clocks import find_clocks

TIMES = pd.Timestamp(0) + pd.to_timedelta(np.arange(0, 86_400, 420), unit="s")


@pytest.mark.parametrize(
    "spelling", ["%H:%M", "%-H:%M", "%H:%M:%S", "%-I:%M %p", "%I:%M%P", "%H%M", "%H.%M.%S"]
)
def test_a_time_is_given_back_as_it_was_spelt(spelling):
    cells = pd.Series([*TIMES.strftime(spelling), None], dtype="string")
    (clock,), warnings = find_clocks(cells.to_frame("at"), ["at"])
    assert clock.step == 60 and not warnings
    pd.testing.assert_series_equal(clock.texts(pd.Series(clock.steps(cells))), cells)


def test_words_among_times_are_kept_where_a_category_can_hold_them_and_else_warned_of():
    texts = pd.Series([*TIMES.strftime("%H:%M"), "closed"], dtype="string")
    assert find_clocks(pd.concat([texts[-12:]] * 10).to_frame("at"), ["at"]) == ((), [])
    clocks, warnings = find_clocks(texts.to_frame("at"), ["at"])
    assert len(clocks) == 1 and [notice.code for notice in warnings] == ["unread_times"]
