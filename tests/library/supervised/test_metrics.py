import numpy as np
import pytest
from sklearn import metrics as reference

from lowfold.intervals import Averager
from lowfold.supervised.metrics import classification_metrics, regression_metrics

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.uniform(0.2, 3, 300)
ROWS = Averager(WEIGHTS, np.arange(300), 0.95)


def test_regression_metrics_agree_with_scikit_learn():
    truth = RANDOM.normal(size=(300, 1))
    predicted = truth + RANDOM.normal(0.2, 0.5, (300, 1))
    ours = regression_metrics(truth, predicted, ROWS)
    for interval, theirs in [
        (ours.rmse, reference.root_mean_squared_error),
        (ours.mae, reference.mean_absolute_error),
        (ours.r2, reference.r2_score),
    ]:
        assert interval.estimate == pytest.approx(theirs(truth, predicted, sample_weight=WEIGHTS))
        assert interval.lower < interval.estimate < interval.upper
    assert ours.bias.lower < 0.2 < ours.bias.upper


def test_classification_metrics_agree_with_scikit_learn():
    probability = RANDOM.beta(1, 3, 300).round(1).clip(0.05, 0.95)
    truth = (RANDOM.uniform(size=300) < probability).astype(int)
    ours = classification_metrics(truth, np.c_[1 - probability, probability], ROWS)
    for interval, theirs, given in [
        (ours.accuracy, reference.accuracy_score, probability > 0.5),
        (ours.balanced_accuracy, reference.balanced_accuracy_score, probability > 0.5),
        (ours.log_loss, reference.log_loss, probability),
        (ours.auc, reference.roc_auc_score, probability),
    ]:
        assert interval.estimate == pytest.approx(theirs(truth, given, sample_weight=WEIGHTS))
        assert interval.lower < interval.estimate < interval.upper


def test_one_row_of_a_class_cannot_show_an_auc_to_differ_from_chance():
    truth, scores = (np.arange(200) == 20).astype(int), np.linspace(0, 1, 200)
    rows = Averager(np.ones(200), np.arange(200), 0.95)
    auc = classification_metrics(truth, np.column_stack([1 - scores, scores]), rows).auc
    assert auc.estimate < 0.11 and auc.upper > 0.5
