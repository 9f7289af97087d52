import numpy as np
import pandas as pd
import pytest

import lowfold
from lowfold.errors import InvalidInput
from lowfold.export.models import to_onnx
from tests.library.tables import messages, reviews
from tests.tasks.jobs import records, run, served

POLICY = {
    "task": "policy",
    "action": "offer",
    "reward": "gain",
    "risk_curve": False,
    "effort": "fast",
}


def offers(n_rows, seed):
    """A discount pays only where the review is bad."""
    frame, random = reviews(n_rows, seed)[["a", "text"]], np.random.default_rng([2, seed])
    best = frame.text.str.contains("broken|flimsy|awful").map({True: "discount", False: "none"})
    offer = random.choice(["discount", "none"], n_rows)
    return frame.assign(offer=offer, gain=(offer == best) + random.normal(0, 0.5, n_rows)), best


@pytest.mark.parametrize("features", [["text"], ["a", "text"]], ids=len)
def test_a_policy_reads_text_keeps_none_of_it_and_says_why_it_has_no_onnx(features):
    (log, _), (fresh, best) = offers(400, 0), offers(200, 1)
    outcome = run(log, **POLICY, features=features)
    chosen = [answer["action"] for answer in records(served(outcome), fresh)]
    assert (best == chosen).mean() > 0.9 and len(outcome.result.tree.leaves) == 1
    assert not outcome.warnings
    assert "flimsy" not in outcome.result.model_dump_json() + outcome.model.description
    with pytest.raises(InvalidInput, match=r'reads "text" as text.*`exclude`'):
        to_onnx(outcome.model.description, outcome.model.weights, "policy", "any")


def confounded(texts, signs):
    """Return the outcome for an action that adds 0.5, and whose odds and reward follow `signs`."""
    random = np.random.default_rng(0)
    acted = random.random(len(signs)) < 0.5 + 0.3 * signs
    gain = 0.5 * acted + signs + random.normal(0, 0.5, len(signs))
    log = pd.DataFrame({"text": texts, "offer": np.where(acted, "discount", "none"), "gain": gain})
    return run(log, **POLICY, features=["text"], baseline="none")


def test_a_word_that_chose_the_actions_is_adjusted_for_in_full():
    texts = messages(600).text + np.tile([" urgent", ""], 300)
    outcome = confounded(texts, np.tile([1, -1], 300))
    [effect] = outcome.result.effects
    assert 0.25 < effect.lower < 0.5 < effect.upper < 0.75
    assert "urgent" not in outcome.result.model_dump_json() + outcome.model.description
    assert len(records(served(outcome), texts[:3].to_frame())) == 3


def test_intervals_allow_for_a_topic_that_the_models_grasp_only_in_part():
    random, topics = np.random.default_rng(0), np.arange(600) % 60
    words = messages(60, 1).text.str.split()
    texts = messages(600).text + [" " + " ".join(random.choice(words[t], 3)) for t in topics]
    texts = texts.str.split().str[4:].str.join(" ")
    outcome = confounded(texts, topics % 2 * 2 - 1)
    [effect], logged = outcome.result.effects, outcome.result.logging_value
    assert effect.estimate > 0.8 and effect.lower < 0.5 and logged.upper - logged.lower < 0.3
    assert "text_confounding" in {notice.code for notice in outcome.warnings}


@pytest.mark.parametrize(
    "spec", [POLICY, {"task": "regression", "target": "gain", "effort": "fast"}], ids=len
)
def test_a_text_that_adds_nothing_is_not_needed_and_the_model_exports(spec):
    log = offers(200, 0)[0].assign(text=messages(200).text)
    outcome = run(log.assign(gain=log.gain + 3 * log.a), **spec, features=["a", "text"])
    assert "unused_text" in {notice.code for notice in outcome.warnings}
    assert [column.name for column in outcome.model.card.columns] == ["a"]
    assert len(records(served(outcome), log[["a"]])) == 200
    assert to_onnx(outcome.model.description, outcome.model.weights, spec["task"], "any")


def test_an_estimator_fits_text_alone_and_its_file_gives_the_same_answers(tmp_path):
    (known, labels), (fresh, truth) = offers(200, 0), offers(100, 1)
    model = lowfold.Classifier(effort="fast").fit(known[["text"]], labels)
    model.save(path := tmp_path / "model.safetensors")
    assert (model.predict(fresh[["text"]]) == truth).all() and b"flimsy" not in path.read_bytes()
    assert (lowfold.load(path).predict(fresh)["label"] == truth).all()
