import numpy as np
import pytest
from scipy import stats

from lowfold.synthetic.generator import Generator
from lowfold.synthetic.problems import PROBLEMS


@pytest.mark.parametrize("name", [name for name in PROBLEMS if PROBLEMS[name].kind == "regression"])
def test_a_target_has_unit_variance_and_noise_of_a_tenth(name):
    generator = Generator(name, 8)
    drawn = generator.draw(20_000)
    truth = generator.truth(drawn.latent)
    assert truth.std() == pytest.approx(1, abs=0.03)
    assert (drawn.frame.target - truth).std() == pytest.approx(0.1, abs=0.003)


def test_labels_follow_their_known_probabilities():
    generator = Generator("two_class", 4)
    drawn = generator.draw(20_000)
    probabilities = generator.truth(drawn.latent)
    assert stats.linregress(probabilities, drawn.frame.target).slope == pytest.approx(1, abs=0.03)


def test_logged_propensities_are_those_of_the_logged_actions():
    log = Generator("bandit", 4).draw(40_000).frame
    shares = (1 / log.propensity).groupby(log.action).sum() / len(log)
    assert shares.to_numpy() == pytest.approx(np.ones(4), abs=0.04)


def test_a_distribution_is_embedded_isometrically():
    drawn = Generator("banana", 30).draw(50)
    assert np.linalg.norm(drawn.frame, axis=1) == pytest.approx(
        np.linalg.norm(drawn.latent, axis=1)
    )
