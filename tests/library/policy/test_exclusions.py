import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.policy.fit import fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.nuisances.exclusions import find_exclusions
from lowfold.policy.roles import LogRoles
from lowfold.storage import for_serving


def search(propensity, seed=0, n_rows=1200, rows_a_draw=1.0):
    """Return the rows, and where the second action is found to be shut."""
    random = np.random.default_rng(seed)
    cells = random.normal(size=(n_rows, 5))
    given, rows = random.binomial(1, propensity(cells)), torch.from_numpy(cells).float()
    found = find_exclusions(rows, given, np.full(2, 0.01), rows_a_draw)
    return cells, np.zeros(n_rows, bool) if found is None else ~found(rows)[:, 1].numpy()


@pytest.mark.parametrize("strays", [0, 0.007])
def test_both_ends_of_a_band_are_found_despite_strays(strays):
    cells, shut = search(lambda x: np.where(np.abs(x[:, 2]) < 0.8, 0.5, strays))
    assert (shut == (np.abs(cells[:, 2]) > 0.8)).mean() > 0.95


@pytest.mark.parametrize("slope", [0, 1.5])
def test_a_trial_and_a_smooth_propensity_have_no_border(slope):
    assert not any(search(lambda x: expit(slope * x[:, 0]), seed)[1].any() for seed in range(30))


def test_a_few_clusters_without_an_action_are_no_border():
    assert not search(lambda x: 1.0 * (x[:, 0] > 0), rows_a_draw=120)[1].any()


def test_a_rule_never_gives_a_drug_past_the_limit_of_eligibility_and_the_warning_names_it():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.integers(20, 90, 500), "risk": random.random(500)})
    treated = random.binomial(1, 0.5 * (frame.age <= 70))
    log = frame.assign(drug=np.where(treated, "new", "usual"), y=random.normal(2 * treated))
    roles, control = LogRoles(("age", "risk"), "drug", "y"), Control(effort="fast")
    fit = fit_policy(read_log(log, roles), Goal(), control, Options(risk_curve=False))
    assert np.array_equal(for_serving(fit.model).decide(frame).chosen == 0, frame.age <= 70)
    warning = next(notice for notice in fit.warnings if notice.code == "weak_overlap")
    assert '"new" where "age" is over 70' in warning.message
