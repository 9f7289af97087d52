import numpy as np
import pytest

import lowfold
from lowfold.errors import InvalidInput
from lowfold.export.models import to_onnx
from tests.library.tables import reviews
from tests.tasks.jobs import records, run, served


def offers(n_rows, seed):
    """A discount pays only where the review is bad."""
    frame, random = reviews(n_rows, seed)[["a", "text"]], np.random.default_rng([2, seed])
    best = frame.text.str.contains("broken|flimsy|awful").map({True: "discount", False: "none"})
    offer = random.choice(["discount", "none"], n_rows)
    return frame.assign(offer=offer, gain=(offer == best) + random.normal(0, 0.5, n_rows)), best


@pytest.mark.parametrize("features", [["text"], ["a", "text"]], ids=len)
def test_a_policy_reads_text_keeps_none_of_it_and_says_why_it_has_no_onnx(features):
    (log, _), (fresh, best) = offers(400, 0), offers(200, 1)
    spec = {"task": "policy", "action": "offer", "reward": "gain", "risk_curve": False}
    outcome = run(log, **spec, features=features, effort="fast")
    chosen = [answer["action"] for answer in records(served(outcome), fresh)]
    assert (best == chosen).mean() > 0.9 and len(outcome.result.tree.leaves) == 1
    assert not outcome.warnings
    assert "flimsy" not in outcome.result.model_dump_json() + outcome.model.description
    with pytest.raises(InvalidInput, match=r'reads "text" as text.*`exclude`'):
        to_onnx(outcome.model.description, outcome.model.weights, "policy", "any")


def test_a_text_that_chose_the_actions_gets_a_warning_of_confounding():
    log, best = offers(400, 0)
    log["offer"] = log.offer.where(log.index % 2 == 0, best)
    spec = {"task": "policy", "action": "offer", "reward": "gain", "risk_curve": False}
    outcome = run(log, **spec, features=["text"], effort="fast")
    assert "text_confounding" in {notice.code for notice in outcome.warnings}


def test_an_estimator_fits_text_alone_and_its_file_gives_the_same_answers(tmp_path):
    (known, labels), (fresh, truth) = offers(200, 0), offers(100, 1)
    model = lowfold.Classifier(effort="fast").fit(known[["text"]], labels)
    model.save(path := tmp_path / "model.safetensors")
    assert (model.predict(fresh[["text"]]) == truth).all() and b"flimsy" not in path.read_bytes()
    assert (lowfold.load(path).predict(fresh)["label"] == truth).all()
