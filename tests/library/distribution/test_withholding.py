from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.distribution.columns import NumberColumn
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.distribution.model import CellCondition
from lowfold.distribution.rules.ruleset import Rules
from lowfold.distribution.withholding import assemble, guard
from lowfold.errors import InvalidInput

NAMES = ("a", "b", "c")
KNOTS = torch.tensor([[0.0, 1e6], [0.0, 1e6]], dtype=torch.float64)
COLUMNS = tuple(
    NumberColumn(name, "integer", i, KNOTS, False, 1.0, (), None, 1.0)
    for i, name in enumerate(NAMES)
)


class Dice:
    """Draws each column evenly, or takes the first two from `persons`."""

    n_outputs = 3

    def __init__(self, sides, persons=None):
        self.sides, self.persons = sides, persons

    def __call__(self, n_draws, random):
        cells = random.integers(self.sides, size=(n_draws, 3))
        if self.persons is not None:
            cells[:, :2] = random.choice(self.persons, n_draws)
        return torch.from_numpy(cells)


def guarded(generator, cells, persons=None, by_chance=False):
    frame = pd.DataFrame(np.asarray(cells), columns=NAMES).astype("Int64")
    table = SimpleNamespace(
        cells=frame,
        data=SimpleNamespace(frame=frame),
        validation=np.arange(30),
        persons=np.arange(len(frame)) if persons is None else persons,
        fixed=() if persons is None else NAMES[:2],
        repeats_by_chance=by_chance,
        rules=Rules(),
        identifiers=Identifiers(),
        names=NAMES,
    )
    return guard(table, assemble(table, generator, COLUMNS))


@pytest.mark.parametrize(
    ("sides", "has_filter"), [(4, False), (20, True), (900, True), (10**6, False)]
)
def test_a_filter_is_for_a_generator_that_can_land_however_rarely_but_not_by_chance(
    sides, has_filter
):
    dice = Dice(sides)
    model = guarded(dice, dice(300, np.random.default_rng(9)), by_chance=sides <= 20).model
    assert bool(model.filter) == has_filter and bool(len(model.withheld)) == (sides == 10**6)


def test_a_filter_does_not_make_a_condition_too_rare_unless_it_blocks_all_that_meet_it():
    cells = Dice((50, 40, 500))(300, np.random.default_rng(9))
    model = guarded(Dice((50, 40, 500)), cells).model
    where = {
        n: CellCondition(pd.Series([c])) for n, c in zip("ab", cells[0].tolist(), strict=False)
    }
    assert sum(map(len, model.sample(30, 0, where))) == 30

    cells = Dice(15)(200, np.random.default_rng(9))
    where = {
        n: CellCondition(pd.Series([c])) for n, c in zip(NAMES, cells[0].tolist(), strict=True)
    }
    with pytest.raises(InvalidInput, match="no real row"):
        guarded(Dice(15), cells).model.sample(1, 0, where)


def test_a_generator_that_makes_only_real_persons_is_warned_of_and_still_withholds_rows():
    random = np.random.default_rng(9)
    attributes, persons = random.integers(1000, size=(60, 2)), np.arange(300) % 60
    cells = np.c_[attributes[persons], random.integers(200, size=300)]
    outcome = guarded(Dice(200, attributes), cells, persons)
    assert [notice.code for notice in outcome.warnings] == ["real_attributes"]
    assert outcome.model.frame(500, 0).merge(pd.DataFrame(cells, columns=NAMES)).empty
