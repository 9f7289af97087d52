import pytest

from app.reports import contents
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
FROM_0_1_0 = {f"result.{name}": None for name in ("disclosure", "rules", "identifiers", "training")}
EVEN = {"training": 0.1, "held_out": 0.1, "excess": between(0, -0.02, 0.02)}
RAISED = {"training": 0.9, "held_out": 0.2, "excess": between(0.7, 0.6, 0.8)}


def disclosed(**measures):
    clean = dict.fromkeys(("exact_matches", "near_copies"), EVEN)
    clean |= {"membership_auc": between(0.5, 0.46, 0.54), "inference": []}
    changes = {f"result.disclosure.{name}": value for name, value in (clean | measures).items()}
    return changes | {"result.copied_share": between(0.5, 0.45, 0.55), "warnings": []}


def detected(auc):
    return {
        "result.detection_auc": between(auc, auc - 0.05, auc + 0.05),
        "result.detected_columns": [{"column": "age", "share": 0.8}],
    }


INFERRED = disclosed(inference=[{"column": "illness", "known": "fixed", "right": RAISED}])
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
    ("geometry", {"result.n_table_rows": 900, "result.n_copies": 1}, "1 repeat of other rows and"),
    ("geometry", {"result.n_table_rows": 900}, "leaving out 660 rows outside a random sample."),
    ("geometry", {"result.n_table_rows": None, "result.n_copies": None}, "The rows have 4"),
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
    ("distribution", detected(0.7), 'tells them most by "age"'),
    ("distribution", detected(0.7) | {"result.detected_columns": []}, "No one column"),
    ("distribution", {"result.identifiers": ["email"]}, 'values of "email" are made up'),
    ("distribution", warned("id_columns"), "left out for holding identifiers"),
    ("distribution", disclosed(), "equal real ones: this happens to 10% of training"),
    ("distribution", disclosed(), "may be as high as 0.54"),
    ("distribution", disclosed(membership_auc=between(0.5, 0.3, 0.7)), "too few to tell what"),
    ("distribution", disclosed(membership_auc=between(0.9)), "scores 0.9 (no interval)"),
    ("distribution", disclosed(membership_auc=between(0.53, 0.51, 0.55)), "give away a little"),
    ("distribution", disclosed(fixed_matches=RAISED), "come back together for 90% of training"),
    (
        "distribution",
        INFERRED | warned("attribute_disclosed"),
        'not anonymous: "illness" is guessed right from the fixed columns for 90%',
    ),
    ("distribution", disclosed() | FROM_0_1_0, "may hold real identifiers"),
    ("policy", {}, "clearly better than the logged actions"),
    ("policy", {"result.gain": between(0.5, -0.1, 1.1)}, "not clearly better"),
    ("policy", {"result.overlap.effective_n": 500}, "figures assume that the features hold"),
    ("policy", {"result.overlap.effective_n": 500} | warned("weak_overlap"), "evidence is thin"),
    ("policy", {"result.overlap.effective_n": 4}, "only about 4"),
    ("policy", {"spec.costs": {SCRIPT: 1}}, '"cost" after costs'),
    ("policy_evaluation", {}, "clearly worse than the logged actions"),
    ("prediction", {"result.n_off_manifold": 12}, "12 of them"),
    ("prediction", {"result.n_off_manifold": None}, "not measured here"),
]


@pytest.mark.parametrize(("key", "changes", "words"), CASES, ids=[case[2] for case in CASES])
def test_the_summary_says_what_the_result_supports(edited, key, changes, words):
    summary = contents.findings(edited(key, changes)).summary
    assert 2 <= len(summary) <= 3 + key.startswith(("policy", "regression", "classification"))
    assert words in " ".join(summary)


def test_a_generators_rules_and_what_it_gives_away_are_tables(edited):
    rules = [{"kind": "identity", "columns": ["a", "b"], "text": f"{SCRIPT} = a + b"}] * 60
    job = edited("distribution", INFERRED | {"result.rules": rules})
    disclosure, kept = contents.findings(job).tables
    assert disclosure.rows[-1][1:] == ["90%", "20%", "70% (60% to 80%)"]
    assert kept.rows[0] == [rules[0]["text"]] and "first 50 of 60" in kept.caption


def test_a_generators_result_without_the_later_fields_is_reported(edited, jobs):
    later = ("disclosure", "detected_columns", "rules", "identifiers", "training")
    stored = {name: v for name, v in jobs["distribution"]["result"].items() if name not in later}
    findings = contents.findings(edited("distribution", {"result": stored}))
    assert not findings.tables and "inference" not in [plot.name for plot in findings.plots]
    assert "membership" not in " ".join(figure.label.lower() for figure in findings.figures)
