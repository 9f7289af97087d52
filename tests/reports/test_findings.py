import pytest

from app.reports import contents
from app.reports.findings.policy import rules
from tests.reports.names import FORMULA, SCRIPT

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


def between(estimate, lower=None, upper=None):
    return {"estimate": estimate, "lower": lower, "upper": upper}


def warned(code):
    return {"warnings": [{"code": code, "message": ""}]}


def forecast(risk, upper):
    return {
        "result.metrics.r2": between(0.9, 0.8, 0.95),
        "result.risk_curve.points": [{"n": 100, "risk": 1, "lower": 0.9, "upper": 1.1}],
        "result.risk_curve.forecast": [{"n": 400, "risk": risk, "lower": 0.1, "upper": upper}] * 3,
    }


def errors(difference):
    """The two models' own intervals are the same, so only the paired one can tell them apart."""
    return {
        "result.by_target": None,
        "spec.target": "y",
        "result.metrics.r2": between(0.9, 0.8, 0.95),
        "result.metrics.mae": between(5, 4, 6),
        "result.baseline.metrics.mae": between(5, 4, 6),
        "result.baseline.difference.mae": between(difference, difference - 0.1, difference + 0.1),
    }


def accuracies(difference):
    paired = between(difference, difference - 0.01, difference + 0.01)
    return {"result.baseline.difference.accuracy": paired}


GUESSING = {
    "result.confusion.counts": [[90, 0, 0], [5, 0, 0], [5, 0, 0]],
    "result.metrics.accuracy": between(0.9, 0.82, 0.95),
}
BALANCED = "result.metrics.balanced_accuracy"
CASES = [
    ("regression", {}, f'"{FORMULA}" are off by'),
    ("regression", {"result.metrics.r2": between(0.1, -0.1, 0.3)}, "do not rely on it"),
    ("regression", {"result.metrics.r2": between(0.75, -0.1, 0.9)}, "leave that uncertain"),
    ("regression", {"result.metrics.deviance_explained": between(0.2, 0.1, 0.3)}, "the deviance"),
    ("regression", {"result.metrics.r2": between(0.9)}, "too few to say"),
    ("regression", {"result.metrics.r2": None}, "does not vary"),
    ("regression", errors(-0.11), "is clearly better than a linear model"),
    ("regression", errors(-0.09), "is not clearly better than a linear model"),
    ("regression", errors(0.11), "is clearly worse than a linear model"),
    ("regression", errors(0) | {"result.baseline.difference": None}, "against a linear model"),
    ("regression", forecast(0.5, 0.8), "with 400, the squared error is forecast to be roughly 50%"),
    ("regression", forecast(0.5, 1.2), "not clear that more rows"),
    ("classification", {}, "That beats always answering"),
    ("classification", accuracies(0.011), "is clearly better than a linear model ("),
    ("classification", accuracies(-0.011), "is clearly worse than a linear model ("),
    ("classification", accuracies(0.009), "but is not clearly"),
    ("classification", GUESSING | {BALANCED: between(0.33, 0.2, 0.5)}, "(90%), so do not rely"),
    ("classification", GUESSING | {BALANCED: between(0.6, 0.5, 0.7)}, "use its probabilities"),
    ("classification", {"result.metrics.accuracy": between(1)}, "100% (no interval)"),
    ("geometry", {}, "That is low"),
    ("geometry", {"result.low_dimensional": False}, "not low enough"),
    ("geometry", {"result.plateau": None}, "Treat it as rough"),
    ("geometry", {"result.intrinsic_dim": between(2)}, "a rough guess"),
    ("construction", {}, "The network met"),
    (
        "construction",
        {"result.epsilon_met": False, "result.max_error": 50.004, "result.limited_by": "noise"},
        "is 50.004.",
    ),
    ("construction", {"result.epsilon_met": False, "result.limited_by": "rows"}, "missed"),
    ("distribution", {"result.detection_auc": between(0.9, 0.85, 0.95)}, "easy to tell"),
    ("distribution", {"result.detection_auc": between(0.5, 0.45, 0.55)}, "hard to tell"),
    ("distribution", {"result.detection_auc": between(0.6, 0.4, 0.8)}, "too few rows to be sure"),
    ("distribution", warned("near_copies"), "not anonymous"),
    ("policy", {}, "lower, and so better"),
    ("policy", {"spec.direction": "maximize"}, "higher, and so better"),
    ("policy", {"result.gain": between(0.5, -0.1, 1.1)}, "not clearly better"),
    ("policy", {"result.overlap.effective_n": 500}, "figures assume that the features hold"),
    ("policy", {"result.overlap.effective_n": 500} | warned("weak_overlap"), "evidence is thin"),
    ("policy", {"result.overlap.effective_n": 4}, "only about 4"),
    ("policy", {"spec.costs": {SCRIPT: 1}}, '"cost" after costs'),
    ("policy_evaluation", {}, "higher, and so worse"),
    ("prediction", {"result.n_off_manifold": 12}, "12 of them"),
    ("prediction", {"result.n_off_manifold": None}, "not measured here"),
]


@pytest.mark.parametrize(("key", "changes", "words"), CASES, ids=[case[2] for case in CASES])
def test_the_summary_says_what_the_result_supports(edited, key, changes, words):
    summary = contents.findings(edited(key, changes)).summary
    assert len(summary) in (2, 3)
    assert words in " ".join(summary)


def test_a_rule_leaves_out_the_tests_that_later_ones_imply(edited):
    path = [("age", ">", 20), ("town", "!=", "a"), ("age", "<=", 60), ("age", ">", 40)]
    tests = [
        dict(zip(("column", "operator", "value"), condition, strict=True))
        for condition in [*path, ("town", "==", "b")]
    ]
    leaves = [{"conditions": tests, "action": "call", "share": 0.5}] * 2
    assert rules(edited("policy", {"result.tree.leaves": leaves})).lines[0] == (
        'Give "call" where "age" is at most 60 and "age" is over 40 and "town" is "b" '
        "(50% of rows)."
    )
