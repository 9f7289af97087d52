"""The label of interest, the cheaper decision, and the table of thresholds."""

import numpy as np
import onnxruntime
import pytest

from lowfold.errors import InvalidInput
from lowfold.graph.builder import Graph
from lowfold.preprocessing.targets import ClassTarget
from lowfold.supervised.decisions import (
    Decision,
    ErrorCosts,
    check_threshold,
    decide,
    threshold_table,
)

MOSTLY_SECOND = np.array([0, 1, 1, 1])


def target(*labels):
    return ClassTarget(("left",), labels)


def rare_events(n_rows=2000):
    rng = np.random.default_rng(0)
    probabilities = 1 / (1 + np.exp(4 - 1.5 * rng.normal(size=n_rows)))
    return rng.random(n_rows) < probabilities, np.column_stack([1 - probabilities, probabilities])


def test_the_rarer_label_is_positive_and_the_second_of_equals():
    assert decide(target("a", "b"), MOSTLY_SECOND, None, None).positive == 0
    assert decide(target("a", "b"), 1 - MOSTLY_SECOND, None, None).positive == 1
    assert decide(target("no", "yes"), np.array([0, 1]), None, None).positive == 1
    assert decide(target("a", "b", "c"), MOSTLY_SECOND, None, None) is None


@pytest.mark.parametrize("labels", [(0, 1), (0.0, 1.0), (False, True)])
@pytest.mark.parametrize("positive", [1, "1", 1.0, True, "true"])
def test_a_label_is_found_however_it_was_typed(labels, positive):
    assert decide(target(*labels), MOSTLY_SECOND, positive, None).positive == 1


@pytest.mark.parametrize(
    ("labels", "positive", "costs", "said"),
    [
        (("no", "yes"), "maybe", None, 'column "left" has. Its labels are "no" and "yes"'),
        ((0, 1), "yes", None, '`positive` is "yes"'),
        (("a", "b", "c"), "a", None, '`positive` needs two classes, and column "left" has 3'),
        (("a", "b", "c"), None, ErrorCosts(1, 2), "`error_costs` needs two classes"),
    ],
)
def test_a_choice_that_cannot_hold_names_the_column(labels, positive, costs, said):
    with pytest.raises(InvalidInput, match=said):
        decide(target(*labels), MOSTLY_SECOND, positive, costs)


@pytest.mark.parametrize("bad", [-1, float("nan"), float("inf"), "0.5", True])
def test_costs_and_thresholds_must_be_numbers_in_range(bad):
    with pytest.raises(InvalidInput, match="false_negative"):
        ErrorCosts(1, bad)
    with pytest.raises(InvalidInput, match="from 0 to 1"):
        check_threshold(bad, Decision(1, None))


def test_with_costs_each_label_is_the_one_expected_to_cost_less():
    truth, probabilities = rare_events()
    decision = decide(target("no", "yes"), truth.astype(int), None, ErrorCosts(2, 30))
    expected_costs = probabilities[:, ::-1] * [30, 2]
    assert (decision.chosen(probabilities) == expected_costs.argmin(1)).all()


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("threshold", [None, 0.1])
def test_the_graph_chooses_the_same_labels(positive, threshold):
    probabilities = np.array([[0.5, 0.5], [0.9, 0.1], [0.1, 0.9], [0.95, 0.05], [0.05, 0.95]])
    graph, decision = Graph(), Decision(positive, threshold)
    graph.output("chosen", decision.onnx(graph.input("p", np.float64, 2, "")), np.int64, None, "")
    session = onnxruntime.InferenceSession(graph.serialised(""))
    assert (session.run(None, {"p": probabilities})[0] == decision.chosen(probabilities)).all()


@pytest.mark.parametrize("digits", [2, 16])
def test_each_threshold_gives_its_row_back_with_weights_and_ties(digits):
    truth, probabilities = rare_events()
    probabilities = probabilities.round(digits)
    weights = np.random.default_rng(1).integers(0, 4, len(truth)).astype(float)
    table = threshold_table(truth, probabilities[:, 1], weights, decided=0.0625)
    assert {0.5, 0.0625} < {row.threshold for row in table}
    assert 7 <= len(table) <= 12
    for row in table:
        flagged = Decision(1, None).chosen(probabilities, row.threshold) == 1
        assert row.share == pytest.approx(np.average(flagged, weights=weights))
        assert row.recall == pytest.approx(np.average(flagged, weights=weights * truth))
        assert row.precision == pytest.approx(np.average(truth, weights=weights * flagged))
        assert row.lift == pytest.approx(row.recall / row.share)
        assert len(repr(row.threshold)) <= 8


def test_a_model_that_tells_no_rows_apart_has_one_row_and_no_lift():
    truth, same = np.arange(100) < 5, np.full(100, 0.05)
    (row,) = threshold_table(truth, same, np.ones(100))
    assert (row.share, row.recall, row.lift) == (1, 1, pytest.approx(1))
    assert threshold_table(np.zeros(100, dtype=bool), same, np.ones(100)) == []
