import numpy as np
import pandas as pd
import pytest

from lowfold.control import Control
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from tests.library.tables import SQUARED, wavy


def sides(frame, **roles):
    data = prepare(frame, Roles(tuple("abcd"), ("y",), **roles), SQUARED)
    split = data.hold_out(Control())[0]
    folds = data.sample(split.learn, Control()).folds.numpy()
    return frame.iloc[split.learn].assign(fold=folds), frame.iloc[split.test]


def test_copies_stay_together_and_keep_their_weight():
    learn, test = sides(pd.concat([wavy(200), wavy(200), wavy(50)]))
    assert not set(learn.a) & set(test.a)
    assert learn.groupby("a").fold.nunique().max() == 1
    assert len(learn) + len(test) == 450


def test_groups_stay_together_even_when_joined_by_a_copied_row():
    frame = wavy(600).assign(site=np.arange(600) % 40)
    frame = pd.concat([frame, frame[:20].assign(site=frame.site[:20] + 20)])
    learn, test = sides(frame, group="site")
    assert not set(learn.site) & set(test.site)
    assert not set(learn.a) & set(test.a)
    assert learn.groupby("site").fold.nunique().max() == 1


@pytest.mark.parametrize("group", [None, "site"])
def test_only_later_rows_are_tested(group):
    frame = wavy(600).assign(day=np.random.default_rng(0).integers(50, size=600))
    learn, test = sides(frame.assign(site=np.arange(600) % 12), time="day", group=group)
    assert learn.day.max() < test.day.min()
    assert bool(set(learn.site) & set(test.site)) == (group is None)


def test_rows_that_repeat_by_chance_are_not_taken_for_copies():
    cells = np.random.default_rng(0).integers(2, size=(1000, 5)).astype(float)
    learn, test = sides(pd.DataFrame(cells, columns=list("abcdy")))
    assert len(test) == 200
    assert len(learn.drop(columns="fold").drop_duplicates()) == 32


def test_a_small_table_has_every_row_tested_once():
    data = prepare(wavy(40), Roles(tuple("abcd"), ("y",)), SQUARED)
    tested = np.concatenate([split.test for split in data.hold_out(Control())])
    assert sorted(tested) == list(range(40))
