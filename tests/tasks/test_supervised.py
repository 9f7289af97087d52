import numpy as np
import pytest

from lowfold.errors import InvalidInput
from tests.library.tables import wavy
from tests.tasks.jobs import check, records, run, served

FRAME = wavy(400).assign(kind=["p", "q"] * 200, same=1, code=[1, 2, 3, 4] * 100)


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"target": "Y"}, "unknown_column", 'Did you mean "y"'),
        ({"target": "kind"}, "target_not_numeric", "classification"),
        ({"target": "same"}, "constant_target", "same"),
        ({"task": "classification"}, "continuous_target", "regression"),
        ({"features": ["a", "y"]}, "column_role_conflict", "`features`"),
        ({"features": ["same"]}, "no_features", "never varies"),
        ({"exclude": ["nothing"]}, "unknown_column", "`exclude`"),
        ({"weight": "kind"}, "wrong_column_type", "`weight`"),
        ({"weight": "y"}, "column_role_conflict", "one role"),
        ({"group": "kind"}, "too_few_groups", "at least 4"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_with_its_cause(fields, code, words):
    with pytest.raises(InvalidInput, match=words) as raised:
        check(FRAME, **{"task": "regression", "target": "y"} | fields)
    assert raised.value.code == code


def test_several_targets_are_keyed_by_name_in_their_own_units():
    frame = FRAME.assign(z=1000 * FRAME.c)
    outcome = run(frame, task="regression", target=["y", "z"], effort="fast")
    answer = records(served(outcome), frame[:1], gradients=True)[0]
    assert answer["value"]["z"] == pytest.approx(frame.z[0], abs=10)
    assert answer["lower"]["y"] < answer["value"]["y"] < answer["upper"]["y"]
    assert answer["gradients"]["z"]["c"] == pytest.approx(1000, rel=0.05)
    assert outcome.result.by_target["y"].rmse.estimate < 0.2


def test_the_metrics_can_be_recomputed_from_the_held_out_predictions():
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.index < 5))
    outcome = run(frame, task="regression", target="y", categorical=["code"], effort="fast")
    audit = outcome.held_out
    assert audit.actual.tolist() == frame.y[audit.row - 1].tolist()
    errors = (audit.value - audit.actual)[audit.split == "test"]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(outcome.result.metrics.rmse.estimate)
    assert {column.name: column.type for column in outcome.model.card.columns}["code"] == "category"


@pytest.mark.parametrize("labels", [(False, True), (0, 1000), ("NA", "none"), (0.5, 1.5)])
def test_labels_come_back_as_given(labels):
    frame = FRAME.assign(y=[labels[above] for above in FRAME.a > 0])
    outcome = run(frame, task="classification", target="y", features=["a"], effort="fast")
    answers = records(served(outcome), FRAME[:2].assign(a=[-0.8, 0.8]))
    assert [repr(answer["label"]) for answer in answers] == list(map(repr, labels))
    assert np.sum(outcome.result.confusion.counts) == outcome.result.n_test


def test_a_kept_column_does_not_hide_an_answer():
    model = served(run(FRAME, task="regression", target="y", effort="fast"))
    frame = FRAME.assign(value="mine")
    answers = run(frame, model, task="prediction", model_id="any", keep=["value", "code"]).dataset
    assert answers["keep.value"].tolist() == frame.value.tolist()
    assert answers.value.tolist() == [answer["value"] for answer in records(model, frame)]
    with pytest.raises(InvalidInput, match='needs "a"'):
        check(FRAME.drop(columns="a"), model, task="prediction", model_id="any")
