"""A new loss, representation or learner takes part in a fit with no file of the library changed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lowfold.errors import InvalidInput
from lowfold.export.models import to_onnx
from lowfold.learners.options import Options
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.storage import for_serving, pack, unpack
from lowfold.supervised.architecture import describe
from lowfold.supervised.goal import Goal
from lowfold.supervised.model import SupervisedModel
from lowfold.training.constraints import Constraints
from tests.export.runtime import Exported
from tests.library.tables import ONE_FIT_ROWS, fit, predict, rmse, wavy
from tests.library.toys import Length, NeighbourLearner, Pinball, Poisson


def shells(n_rows, seed=0):
    """`y` depends on the distance from the origin, in more dimensions than the rows can fill."""
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 12))).add_prefix("x")
    return frame.assign(y=np.sin(2 * np.sqrt((frame**2).sum(axis=1))))


def lookup(n_rows, seed=0):
    """`y` is an arbitrary number for each of 400 values of `code`: only memory can learn it."""
    code = np.random.default_rng(seed).integers(400, size=n_rows)
    nudge = np.random.default_rng(seed + 1).uniform(0, 0.01, n_rows)
    return pd.DataFrame({"code": code + nudge, "y": np.random.default_rng(9).random(400)[code]})


def counts(n_rows, seed=0):
    frame = wavy(n_rows, seed, noise=0)
    rate = np.exp(1.5 * frame.y)
    return frame.assign(y=np.random.default_rng(seed).poisson(rate)), rate


def parts(fitted):
    return describe(fitted.model, fitted.lipschitz).parts


def test_a_new_representation_is_ranked_beside_the_others_and_wins_where_it_should():
    space = replace(BUILT_IN, representations=(*BUILT_IN.representations, Length))
    fitted, fresh = fit(shells(400), space=space), shells(300, seed=1)
    assert parts(fitted)[0].inputs == "each row's squared length"
    assert rmse(fitted, fresh) < 0.7 * rmse(fit(shells(400)), fresh)


def test_a_new_learner_is_blended_with_the_others_and_wins_where_it_should():
    space = replace(BUILT_IN, learners=(NeighbourLearner(), *BUILT_IN.learners))
    fitted = fit(lookup(3000), space=space, goal=Goal("random"))
    assert parts(fitted)[0].network == "neighbour"
    assert rmse(fitted, lookup(300, seed=2)) < 0.05
    with pytest.raises(InvalidInput, match="no gradient"):
        predict(fitted, lookup(3), gradients=True)


def test_constraints_are_refused_for_a_learner_that_would_ignore_them():
    options = Options(network="neighbour", constraints=Constraints(max_weight=1))
    with pytest.raises(InvalidInput, match='"neighbour" takes no `constraints`'):
        fit(wavy(100), space=SearchSpace(learners=(NeighbourLearner(),)), options=options)


def test_a_predictors_flags_are_not_counted_as_weights():
    only = Options(network="neighbour")
    fitted = fit(wavy(300), space=SearchSpace(learners=(NeighbourLearner(),)), options=only)
    (part,) = fitted.model.blend.components
    flagged = replace(part, predictor=replace(part.predictor, rows=part.predictor.rows > 0))
    model = replace(fitted.model, blend=replace(fitted.model.blend, components=(flagged,)))
    assert describe(model, fitted.lipschitz).n_nonzero == 300


def test_a_loss_that_falls_below_zero_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(
        Poisson, "__call__", lambda _, logs, y: (logs.exp() - y * logs - 2).mean(-1)
    )
    with pytest.raises(ValueError, match=r"Poisson averages -.*as a deviance does"):
        fit(counts(100)[0], loss=Poisson())


def test_a_new_loss_is_what_the_built_in_learners_minimise():
    fresh = wavy(2000, seed=1, noise=0.5)
    values = predict(fit(wavy(ONE_FIT_ROWS, noise=0.5), loss=Pinball(0.9)), fresh).values[:, 0]
    assert np.mean(fresh.y < values) == pytest.approx(0.9, abs=0.04)


def test_a_new_losses_link_reaches_the_predictions():
    fresh, rate = counts(1000, seed=1)
    values = predict(fit(counts(ONE_FIT_ROWS)[0], loss=Poisson()), fresh).values[:, 0]
    assert values.min() > 0
    assert np.median(np.abs(np.log(values / rate))) < 0.2


def test_a_model_made_only_of_new_parts_is_measured_stored_and_exported():
    def table(seed):
        return shells(400, seed).assign(y=lambda rows: np.exp(rows.y))

    space = SearchSpace(learners=(NeighbourLearner(),), representations=(Length,))
    fitted = fit(table(0), loss=Poisson(), space=space, options=Options(risk_curve=True))
    assert (parts(fitted)[0].network, parts(fitted)[0].inputs) == ("neighbour", str(Length()))
    assert fitted.metrics.r2.estimate > 0.8 and fitted.risk_curve
    assert fitted.lipschitz.upper is None and fitted.lipschitz.lower > 0
    saved, fresh = pack(fitted.model), table(1)
    values = for_serving(unpack(SupervisedModel, *saved)).predict(fresh).values
    np.testing.assert_array_equal(values, predict(fitted, fresh).values)
    exported = Exported(to_onnx(*saved, "regression", "any")).predict(fresh)
    np.testing.assert_allclose(exported["value"], values, rtol=1e-9)


@pytest.mark.parametrize("n_columns", [5, 200])
def test_importance_finds_the_column_that_matters_without_gradients(n_columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, n_columns))).add_prefix("x")
    decisive = frame.columns[-2]
    frame["y"] = np.tanh(4 * frame[decisive])
    only = Options(network="neighbour")
    fitted = fit(frame, space=SearchSpace(learners=(NeighbourLearner(),)), options=only)
    assert not fitted.model.blend.differentiable
    first, second, *_ = fitted.importance
    assert first.column == decisive and first.importance > 3 * second.importance
