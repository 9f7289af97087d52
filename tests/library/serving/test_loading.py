import io
import pickle
import random
import re
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import lowfold
from lowfold import InvalidInput, LowfoldWarning
from lowfold.serving.loading import LoadedModel
from lowfold.storage import pack, unpack
from tests.library.serving.models import GENERATORS, PREDICTORS, recorded, recorded_calls

pytestmark = pytest.mark.filterwarnings("error::lowfold.LowfoldWarning")

FLAT_NAMES = {"probabilities": "probability", "expected_rewards": "expected_reward"}


def opened(name):
    return LoadedModel(recorded(name).saved)


def flat(records):
    frame = pd.json_normalize([{FLAT_NAMES.get(k, k): v for k, v in r.items()} for r in records])
    return frame.sort_index(axis=1)


@pytest.fixture(params=[torch.float32, torch.float64], ids=str)
def default_dtype(request):
    torch.set_default_dtype(request.param)
    yield request.param
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_loaded_model_gives_the_services_predictions(name, default_dtype, tmp_path):
    opened(name).save(path := tmp_path / "model.safetensors")
    rows = pd.read_csv(io.StringIO(recorded(name).rows.to_csv(index=False)))
    answers = lowfold.load(path).predict(rows).sort_index(axis=1)
    expected = flat(recorded(name).answer["predictions"])
    if "action" in expected:  # The recorded service did not give these.
        assert answers.pop("effects").isna().all() and not answers.pop("extrapolated").any()
    pd.testing.assert_frame_equal(answers, expected, check_dtype=False, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", GENERATORS)
def test_a_seed_gives_the_services_rows(name, default_dtype, tmp_path):
    opened(name).save(path := tmp_path / "model.safetensors")
    rows = lowfold.load(path).sample(**recorded(name).body)
    expected = pd.DataFrame(recorded(name).answer["rows"]).astype(rows.dtypes)
    pd.testing.assert_frame_equal(rows, expected, rtol=2e-4, atol=2e-4)


def test_an_evaluation_leaves_out_training_rows_as_the_services_does():
    _, body, expected = next(call for call in recorded_calls() if call[0].endswith("/evaluate"))
    evaluation = opened("classifier").evaluate(pd.DataFrame(body["rows"]))
    assert (evaluation.n_rows, evaluation.n_seen_in_training) == (20, 5)
    for name, interval in expected["metrics"].items():
        assert asdict(evaluation.metrics)[name] == pytest.approx(interval)


def test_answers_keep_the_rows_index_and_leave_the_rows_alone():
    model, rows = opened("two_targets"), recorded("two_targets").rows
    shuffled = rows.iloc[::-1, ::-1].set_axis(pd.Index(["x", "x", "y"], name="id"))
    before = shuffled.copy()
    expected = model.predict(rows).iloc[::-1].set_axis(shuffled.index)
    pd.testing.assert_frame_equal(model.predict(shuffled), expected)
    pd.testing.assert_frame_equal(shuffled, before)


@pytest.mark.parametrize("name", PREDICTORS)
def test_no_rows_get_no_answers_under_the_same_columns(name):
    model, rows = opened(name), recorded(name).rows
    empty = model.predict(rows[:0], gradients=True)
    assert empty.empty and list(empty) == list(model.predict(rows, gradients=True))


@pytest.mark.parametrize(
    ("name", "column", "answer", "gradient"),
    [
        ("two_targets", "a", "value.gain", "gradient.gain.a"),
        ("classifier", "a", "probability.high", "gradient.a"),
        ("policy", "b", "expected_reward.ad", "gradient.b"),
        ("construction", "v", "value", "gradient.v"),
    ],
)
def test_a_gradient_is_the_change_in_its_answer_even_in_inference_mode(
    name, column, answer, gradient
):
    row = recorded(name).rows[:1]
    with torch.inference_mode():
        model = opened(name)
        answers = model.predict(row, gradients=True)
    nudged = model.predict(row.assign(**{column: row[column] + 1e-7}))
    change = (nudged[answer] - answers[answer]).item() / 1e-7
    assert abs(change) > 1e-3 and answers[gradient].item() == pytest.approx(change, rel=1e-3)


def test_intervals_that_a_model_lacks_are_null_or_empty():
    saved, rows = recorded("two_targets").saved, recorded("two_targets").rows
    bare = replace(unpack(object, saved.description, saved.weights), bands=None)
    description, weights = pack(bare)
    model = LoadedModel(replace(saved, description=description, weights=weights))
    with pytest.warns(LowfoldWarning, match="too few rows"):
        assert model.predict(rows)[["lower.y", "upper.gain"]].isna().all(axis=None)
    assert model.served.predict(rows).records()[0]["lower"] is None


@pytest.mark.parametrize("call", ["predict", "evaluate"])
def test_a_notice_is_a_warning_that_points_at_the_caller(call):
    rows = recorded("classifier").rows.assign(kind="mauve")
    with pytest.warns(LowfoldWarning, match='"mauve"') as caught:
        getattr(opened("classifier"), call)(rows)
    assert [(w.message.code, w.filename) for w in caught] == [("unseen_category", __file__)]


def test_conditions_take_pythons_own_values():
    where = {
        "day": {"min": pd.Timestamp("2024-06-01", tz="UTC"), "max": "2025-01-01"},
        "count": np.array([2, 3]),
        "kind": {"青"},
        "b": None,
    }
    rows = opened("mixed_generator").sample(np.int64(10), seed=2, where=where)
    assert len(rows) == 10 and rows.day.between("2024-06-01", "2025-01-01").all()
    assert set(rows["count"]) <= {2, 3} and set(rows.kind) == {"青"} and rows.b.isna().all()


def test_without_a_seed_each_sample_differs():
    model = opened("curve_generator")
    assert not model.sample(5).equals(model.sample(5))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"n_rows": 0}, "`n_rows`"),
        ({"n_rows": 2.5}, "`n_rows`"),
        ({"seed": -1}, "`seed`"),
        ({"where": "a > 0"}, "must be a dict"),
        ({"where": {"A": 1}}, 'Did you mean "a"'),
        ({"where": {"count": (1, 5)}}, "values or limits"),
        ({"where": {"a": {"least": 0}}}, '"min", "max" or both'),
        ({"where": {"a": "high"}}, "not a plain number"),
        ({"where": {"kind": "blue"}}, "never generated"),
    ],
)
def test_a_sample_that_cannot_be_meant_is_refused(arguments, words):
    with pytest.raises(InvalidInput, match=words):
        opened("mixed_generator").sample(**{"n_rows": 5} | arguments)


def test_a_call_that_the_task_lacks_says_what_to_call():
    rows = recorded("policy").rows
    for call in (opened("mixed_generator").predict, opened("mixed_generator").evaluate):
        with pytest.raises(InvalidInput, match="Call its `sample`"):
            call(rows)
    with pytest.raises(InvalidInput, match="This is a policy model"):
        opened("policy").sample(5)
    with pytest.raises(InvalidInput, match="policy_evaluation"):
        opened("policy").evaluate(rows)


def test_the_callers_seeds_threads_and_dtype_are_left_alone(default_dtype):
    def state():
        seeds = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return seeds, torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()

    before = state()
    for name in ("two_targets", "policy", "construction"):
        opened(name).predict(recorded(name).rows, gradients=True)
    opened("classifier").evaluate(recorded("classifier").rows)
    opened("mixed_generator").sample(5)
    assert state() == before


def test_a_model_says_what_it_does():
    assert repr(opened("policy")) == (
        '<Lowfold policy model: chooses among "ad" and "none", from "a" and "b">'
    )
    assert 'predicts "y", from "x0", "x2", "x4", "x6", "x8" and 35 more' in repr(opened("spectra"))
    assert 'generates "u", "v" and "y"' in repr(opened("curve_generator"))


def test_a_model_survives_being_sent_to_another_process():
    model, rows = opened("atlas"), recorded("atlas").rows
    assert pickle.loads(pickle.dumps(model)).predict(rows).equals(model.predict(rows))


def test_a_fresh_process_knows_every_stored_kind_without_the_services_packages(tmp_path):
    opened("classifier").save(tmp_path / "model.safetensors")
    recorded("classifier").rows.to_csv(tmp_path / "rows.csv")
    program = """
import sys
absent = "app", "fastapi", "httpx", "onnx", "ot", "pyarrow", "pydantic", "sqlalchemy"
sys.modules.update(dict.fromkeys(absent))
import lowfold, pandas as pd
model = lowfold.load(sys.argv[1] + "/model.safetensors")
print(*model.predict(pd.read_csv(sys.argv[1] + "/rows.csv")).label)
print(*lowfold.storage._CLASSES)
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    labels, kinds = map(str.split, done.stdout.splitlines())
    assert labels == [row["label"] for row in recorded("classifier").answer["predictions"]]
    sources = "".join(path.read_text() for path in Path(lowfold.__file__).parent.rglob("*.py"))
    assert set(kinds) == set(re.findall(r'^@stored\(\s*"(\w+)"', sources, re.MULTILINE))
