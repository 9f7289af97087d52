import numpy as np
import pandas as pd
import pytest

from tests.library.policy.test_clusters import sites
from tests.library.tables import codes
from tests.tasks.jobs import run, served

SPEC = {"features": ["place", "a"], "action": "arm", "reward": "y", "effort": "fast"}


@pytest.fixture(scope="module")
def learnt():
    return run(sites(), task="policy", risk_curve=False, **SPEC)


def test_a_trial_by_site_gets_the_interval_of_its_sites_means(learnt):
    means = sites().groupby(["arm", "place"]).y.mean().groupby("arm")
    by_sites = 2.05 * np.sqrt((means.var() / 15).sum())
    (effect,) = learnt.result.effects
    assert (effect.upper - effect.lower) / 2 == pytest.approx(by_sites, rel=0.2)
    assert "clustered_assignment" in codes(learnt.warnings)


def test_a_row_gets_one_answer_at_a_known_site_and_at_a_new_one(learnt):
    answers = served(learnt).predict(pd.DataFrame({"place": ["s0", "s1", "new"], "a": 0.3}))
    assert len(answers.frame().round(9).drop_duplicates()) == 1 and not answers.warnings


def test_a_stored_policy_is_not_judged_on_further_rows_of_its_own_sites(learnt):
    further = sites().assign(a=lambda t: t.a + 0.01)
    log = pd.concat([sites(), further], ignore_index=True)
    outcome = run(log, served(learnt), task="policy_evaluation", model_id="any", **SPEC)
    assert outcome.result.n_test == 2 * learnt.result.n_test
