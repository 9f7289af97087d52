import pytest

import lowfold

QUICK = {"effort": "fast", "network": "atlas", "risk_curve": False}
"""One closed-form learner. The interface around it is the same for every learner."""


@pytest.fixture(scope="session")
def regressor():
    return lambda **settings: lowfold.Regressor(**QUICK | settings)


@pytest.fixture(scope="session")
def classifier():
    return lambda **settings: lowfold.Classifier(**QUICK | settings)
