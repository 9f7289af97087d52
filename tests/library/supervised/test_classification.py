import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import special_ortho_group
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss

from lowfold.learners.options import Options
from lowfold.storage import for_serving
from lowfold.supervised.evaluation import evaluate
from lowfold.synthetic.generator import Generator
from tests.library.tables import LOG_LOSS, ONE_FIT_ROWS, codes, fit, predict, wavy


def coin_flips(n_rows, seed):
    frame = wavy(n_rows, seed, noise=0)
    probability = expit(2 * frame.y - 1)
    return frame.assign(
        y=np.random.default_rng(seed + 9).uniform(size=n_rows) < probability
    ), probability


def test_probabilities_are_calibrated():
    fresh, probability = coin_flips(2000, 1)
    given = predict(fit(coin_flips(3000, 0)[0], loss=LOG_LOSS), fresh).values[:, 1]
    for fifth in np.array_split(given.argsort(), 5):
        assert given[fifth].mean() == pytest.approx(probability[fifth].mean(), abs=0.04)


def test_digits_sorted_by_label_beat_a_baseline_that_is_a_real_logistic_fit():
    frame = load_digits(as_frame=True).frame.rename(columns={"target": "y"})
    frame = frame.sort_values("y", ignore_index=True)
    fitted = fit(frame, loss=LOG_LOSS)
    assert fitted.metrics.accuracy.estimate > 0.97
    assert fitted.metrics.log_loss.estimate < fitted.baseline.log_loss.estimate
    pixels, tested = frame.drop(columns="y") / 16, fitted.held_out.tested
    peer = LogisticRegressionCV(
        Cs=[1, 10],
        cv=2,
        max_iter=300,
        l1_ratios=[0],
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    ).fit(pixels[~tested], frame.y[~tested])
    theirs = log_loss(frame.y[tested], peer.predict_proba(pixels[tested]))
    assert fitted.baseline.log_loss.estimate < 1.3 * theirs


def test_twenty_rows_with_rare_classes_give_a_model_that_knows_them_all():
    frame = wavy(20).assign(y=["a"] * 9 + ["b"] * 8 + ["two"] * 2 + ["one"])
    fitted = fit(frame, loss=LOG_LOSS)
    assert fitted.model.target.labels == ("a", "b", "one", "two")
    assert (predict(fitted, frame).values > 0).all()
    assert "rare_classes" in codes(fitted.warnings)


def test_random_labels_on_a_wide_table_show_no_skill():
    random, measured = np.random.default_rng(0), []
    for _ in range(4):  # One table's 64 test rows can look skilful by chance.
        frame = pd.DataFrame(random.normal(size=(320, 500))).add_prefix("x")
        measured.append(fit(frame.assign(y=random.integers(2, size=320)), loss=LOG_LOSS).metrics)
    assert np.mean([metrics.accuracy.estimate for metrics in measured]) == pytest.approx(
        0.5, abs=0.08
    )
    assert np.mean([metrics.log_loss.estimate for metrics in measured]) == pytest.approx(
        np.log(2), abs=0.05
    )


def test_a_label_that_the_model_lacks_counts_as_wrong():
    frame = wavy(400).assign(y=lambda rows: np.where(rows.a > 0, "up", "down"))
    evaluation = evaluate(for_serving(fit(frame, loss=LOG_LOSS).model), wavy(50, 1).assign(y="new"))
    assert evaluation.metrics.accuracy.estimate == 0
    assert codes(evaluation.warnings) == {"unseen_label"}


def faint_classes(n_rows, seed):
    """240 loud columns of noise fill the principal axes. The class is in 40 quiet ones."""
    random = np.random.default_rng(seed)
    labels, quiet = random.integers(2, size=n_rows), random.normal(size=(n_rows, 40))
    cells = np.hstack([2 * random.normal(size=(n_rows, 240)), quiet + 0.6 * labels[:, None]])
    return (
        pd.DataFrame(cells @ special_ortho_group.rvs(280, random_state=0))
        .add_prefix("x")
        .assign(y=labels)
    )


def test_a_class_that_lies_beyond_the_principal_axes_is_still_found():
    fitted, fresh = fit(faint_classes(ONE_FIT_ROWS, 0), loss=LOG_LOSS), faint_classes(1000, 1)
    unrotated = {"all columns in one unit", "scaled columns"}
    assert unrotated & {part.inputs for part in fitted.model.blend.components}
    assert (predict(fitted, fresh).values.argmax(1) == fresh.y).mean() > 0.85


def test_a_risk_curve_survives_subsets_in_which_no_column_tells():
    frame = Generator("two_class", 20).draw(400).frame
    fitted = fit(frame, ("target",), options=Options(risk_curve=True), loss=LOG_LOSS)
    assert len(fitted.risk_curve.points) >= 3
