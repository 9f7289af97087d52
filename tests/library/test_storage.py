import json

import numpy as np
import pytest

from lowfold import NewerFile
from lowfold.storage import for_serving, pack, stored, unpack
from lowfold.supervised.model import SupervisedModel
from tests.library.tables import fit, predict, wavy


@pytest.fixture(scope="module")
def fitted():
    return fit(wavy(400).assign(kind=["p", "q"] * 200))


def test_a_saved_model_predicts_the_same(fitted):
    fresh = wavy(20, seed=1).assign(kind="q")
    loaded = for_serving(unpack(SupervisedModel, *pack(fitted.model))).predict(fresh)
    np.testing.assert_array_equal(loaded.values, predict(fitted, fresh).values)
    np.testing.assert_array_equal(loaded.upper, predict(fitted, fresh).upper)


def test_a_later_format_is_refused(fitted):
    description, weights = pack(fitted.model)
    later = json.dumps(json.loads(description) | {"format": 99})
    with pytest.raises(NewerFile, match="newer Lowfold"):
        unpack(SupervisedModel, later, weights)


def test_a_new_part_cannot_take_the_kind_that_saved_models_use_for_another():
    with pytest.raises(ValueError, match='Kernel is already stored as "kernel"'):
        stored("kernel")(type("Laplacian", (), {}))
