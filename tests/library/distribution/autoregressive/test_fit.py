import numpy as np
import pandas as pd
import pytest

from lowfold.control import Control
from lowfold.distribution.autoregressive import fit
from lowfold.distribution.fit import train_generator
from lowfold.distribution.table import Form, read_table
from lowfold.learners.options import Options
from tests.library.distribution.orders import orders


def trained(frame):
    control = Control(effort="fast")
    table = read_table(frame, list(frame), Form(), Options(), control)
    return train_generator(table, Form(), control)


@pytest.fixture(scope="module")
def both():
    real = orders(2500)
    generator = trained(real)
    assert generator.is_autoregressive
    return real, generator.model.frame(10_000, 0)


@pytest.mark.parametrize(
    ("measure", "tolerance"),
    [
        pytest.param(lambda t: (t.tip[t.channel == "web"] == 0).mean(), 0.02, id="spike by level"),
        pytest.param(
            lambda t: t.weight[t.item == "ebook"].isna().mean(), 0.06, id="empty by level"
        ),
        pytest.param(lambda t: (t.paid == t.billed).mean(), 0.03, id="tie with another column"),
        pytest.param(lambda t: (t.budget % 100 == 0).mean(), 0.03, id="round numbers"),
        pytest.param(lambda t: (t.billed * 20 % 1).between(1e-6, 0.999).mean(), 0, id="twentieths"),
        pytest.param(lambda t: t.score.between(-998, 0).mean(), 0, id="gap after a code"),
        pytest.param(lambda t: (t.placed.dt.day_of_week > 4).mean(), 0, id="weekdays"),
        pytest.param(lambda t: (t.placed.dt.minute % 15 > 0).mean(), 0, id="quarter hours"),
        pytest.param(lambda t: t.placed.isna().mean(), 0.01, id="empty dates"),
        pytest.param(lambda t: t.heat[t.placed.dt.quarter == 3].mean(), 1, id="seasons"),
        pytest.param(lambda t: np.log(t.area / t.side**2).abs().median(), 0.004, id="near product"),
    ],
)
def test_what_trees_would_tell_rows_by_is_kept(both, measure, tolerance):
    real, generated = both
    assert measure(generated) == pytest.approx(measure(real), abs=tolerance)


def test_no_cell_leaves_its_columns_range(both):
    real, generated = (frame.select_dtypes(["number", "datetime"]) for frame in both)
    assert (generated.min() >= real.min()).all() and (generated.max() <= real.max()).all()


def test_a_few_cells_beside_a_spike_are_not_given_back():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=200), "payout": 0.0})
    frame.loc[:2, "payout"] = 81_234.5, 4_321.0, 977.25
    assert set(trained(frame).model.frame(3000, 0).payout) == {0.0}


def test_a_long_table_says_how_many_rows_were_learnt(monkeypatch):
    monkeypatch.setattr(fit, "MOST_CELLS", 100 * 2 * fit.NARROW.n_inputs)
    assert len(trained(orders(400)[["billed", "item"]]).learnt) == 100
