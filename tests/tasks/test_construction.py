import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from safetensors.numpy import load

from lowfold.errors import InvalidInput
from lowfold.synthetic.generator import Generator
from tests.tasks.jobs import check, records, run, served

ROLL = Generator("swiss_roll", 8, noise=0.0)
SPEC = {"task": "construction", "target": "target", "epsilon": 2.0, "effort": "fast"}
MANUAL = Path(__file__).parents[2] / "docs/construction.md"


def table(frame):
    """Give the columns and the target units of their own, and add columns of other kinds."""
    scaled = frame * [*np.logspace(-2, 3, 8), 100] + 50
    return scaled.assign(kind=["p", "q"] * (len(frame) // 2), same=1, id=range(len(frame)))


FRAME, FRESH = table(ROLL.draw(2500).frame), table(ROLL.fresh(200).frame)


@pytest.fixture(scope="module")
def outcome():
    return run(FRAME, **SPEC)


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"target": "Target"}, "unknown_column", 'Did you mean "target"'),
        ({"target": "kind"}, "wrong_column_type", "`target`"),
        ({"target": "same"}, "constant_target", "same"),
        ({"features": ["x0", "kind"]}, "wrong_column_type", '"kind"'),
        ({"categorical": ["id"]}, "wrong_column_type", '"id"'),
        ({"exclude": [*ROLL.features, "id"]}, "no_features", "regression"),
        ({"features": ["x0"], "intrinsic_dim": 2}, "intrinsic_dim_too_high", "only 1"),
        ({"group": "kind"}, "too_few_groups", "at least 4"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_with_its_cause(fields, code, words):
    with pytest.raises(InvalidInput, match=words) as raised:
        check(FRAME[:100], **SPEC | fields)
    assert raised.value.code == code


def test_too_few_rows_and_an_epsilon_of_zero_are_refused():
    with pytest.raises(InvalidInput, match="at least 10"):
        check(FRAME[:8], **SPEC)
    with pytest.raises(ValidationError, match="epsilon"):
        check(FRAME, **SPEC | {"epsilon": 0})


def test_the_manuals_scipy_loop_gives_the_predictions_from_the_weights_file(outcome):
    script = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], script)
    frame = FRESH.assign(x1=FRESH.x1.mask(FRESH.index < 5, 1e9))
    cells = frame[[column.name for column in outcome.model.card.columns]].to_numpy()
    values = script["multiply_out"](load(outcome.model.weights), cells)
    answers = records(served(outcome), frame)
    assert values == pytest.approx([answer["value"] for answer in answers], abs=1e-7)
    assert abs(values - frame.target)[5:].max() <= 2
    assert outcome.result.n_charts > 1 and outcome.result.degree > 1


def test_the_architecture_is_that_of_the_weights_file(outcome):
    tensors, architecture = load(outcome.model.weights), outcome.result.architecture
    weights, biases = (
        [tensors[name] for name in tensors if re.fullmatch(rf"model\.network\..*\.{kind}", name)]
        for kind in ("weights", "biases")
    )
    every = np.concatenate(weights + biases)
    assert (architecture.depth, architecture.width) == (len(biases), max(map(len, biases)))
    assert (architecture.n_nonzero, architecture.max_weight) == (
        np.count_nonzero(every),
        abs(every).max(),
    )
    assert (
        sum(part.n_nonzero for part in vars(architecture.sub_networks).values())
        == architecture.n_nonzero
    )
    assert 1 <= architecture.output_bound / FRAME.target.abs().max() < 1.5


def test_the_largest_error_can_be_recomputed(outcome):
    audit, result = outcome.held_out, outcome.result
    assert audit.actual.tolist() == FRAME.target[audit.row - 1].tolist()
    assert result.epsilon_met and abs(audit.value - audit.actual).max() == result.max_error
    again = served(outcome).evaluate(FRAME)
    assert (again.n_rows, again.n_seen_in_training) == (result.n_test, result.n_rows)
    assert again.max_error == pytest.approx(result.max_error)
    with pytest.raises(InvalidInput, match="has not seen"):
        served(outcome).evaluate(FRAME.drop(audit.row - 1))


def test_columns_that_are_not_used_are_named(outcome):
    messages = {warning.code: warning.message for warning in outcome.warnings}
    assert '"kind"' in messages["not_numbers"] and '"id"' in messages["id_columns"]
    with pytest.raises(InvalidInput, match='needs "x3"'):
        served(outcome).predict(FRESH.drop(columns="x3"))


def test_a_row_is_predicted_alike_alone_reordered_and_with_an_empty_cell(outcome):
    model, frame = served(outcome), FRESH.assign(x2=FRESH.x2.mask(FRESH.index == 1))
    together = model.predict(frame).frame()
    alone = [model.predict(frame.iloc[[i], ::-1]).frame() for i in range(3)]
    pd.testing.assert_frame_equal(pd.concat(alone, ignore_index=True), together[:3], rtol=1e-10)
    assert together.value.notna().all() and not records(model, frame[:0])


def test_rows_off_the_manifold_are_marked(outcome):
    random = np.random.default_rng(0)
    shuffled = FRESH.apply(lambda cells: random.permutation(cells.to_numpy()))
    fresh, strange = (
        served(outcome).predict(rows).frame().off_manifold for rows in (FRESH, shuffled)
    )
    assert fresh.mean() < 0.05 and strange.mean() > 0.8


def test_gradients_are_the_slopes_in_the_columns_own_units(outcome):
    model, frame = served(outcome), FRESH[:20]
    answers = records(model, frame, gradients=True)
    nudged = model.predict(frame.assign(x4=frame.x4 + 1e-8), gradients=True).frame()
    gradients = (nudged.value - [answer["value"] for answer in answers]) / 1e-8
    assert [answer["gradients"]["x4"] for answer in answers] == pytest.approx(gradients, abs=0.01)
    assert nudged["gradient.x4"].abs().max() > 1
