"""A fit neither changes the caller's process nor depends on how it is set up."""

import pickle
import random
import subprocess
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import torch

import lowfold
from lowfold.estimators.torch_state import torch_defaults
from tests.library.tables import wavy

FRAME = wavy(20)
X, Y = FRAME.drop(columns="y").assign(a=FRAME.a.mask(FRAME.index < 2)), FRAME.y


@pytest.fixture
def double_precision():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def process_state():
    return (
        random.getstate(),
        pickle.dumps(np.random.get_state()),
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
        np.geterr(),
    )


@pytest.mark.filterwarnings("error")
def test_torchs_modes_change_no_answer_and_are_left_as_they_were(regressor, request):
    def answers():
        before = process_state()
        # `time` leaves one split, which keeps the training short.
        model = regressor(network="feedforward", time="d", confidence=0.5).fit(X, Y)
        intervals = model.predict_interval(X).tolist()
        assert process_state() == before
        return model.result_, intervals

    usual = answers()
    request.getfixturevalue("double_precision")
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        assert answers() == usual


def test_the_default_dtype_comes_back_after_threads_overlap_or_raise(double_precision):
    entered, released, seen = threading.Event(), threading.Event(), []

    def outlast_the_other():
        with torch_defaults():
            entered.set()
            released.wait()
            seen.append(torch.get_default_dtype())

    thread = threading.Thread(target=outlast_the_other)
    with pytest.raises(KeyboardInterrupt), torch_defaults():
        thread.start()
        entered.wait()
        raise KeyboardInterrupt
    released.set()
    thread.join()
    assert seen == [torch.float32] and torch.get_default_dtype() == torch.float64


def test_no_random_state_gives_a_new_seed_without_drawing_on_the_callers(regressor):
    before = process_state()
    first, second = (regressor(random_state=None).fit(X, Y).result_ for _ in range(2))
    assert first != second and process_state() == before


def test_the_arguments_are_not_changed(regressor):
    frame = X.assign(b=X.b.mask(X.index == 3, np.inf), text=[" a", "b"] * 10, whole=[1, "2"] * 10)
    arguments = (frame.set_axis(X.index[::-1]), Y, Y.abs(), Y.round(1))
    copies = [argument.copy(deep=True) for argument in arguments]
    regressor().fit(*arguments).predict(arguments[0])
    pd.testing.assert_frame_equal(arguments[0], copies[0])
    for argument, copy in zip(arguments[1:], copies[1:], strict=True):
        pd.testing.assert_series_equal(argument, copy)


@pytest.mark.parametrize("kind", ["regressor", "classifier"])
def test_each_notice_is_a_warning_at_the_callers_line(kind, request):
    model, y = request.getfixturevalue(kind)(), X.b > 0
    fitted, new = X.assign(kind=["p", "q"] * 10, void=None), X.assign(kind="r")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(fitted, y).predict(new)
        model.score(new, y)
        (model.predict_interval if kind == "regressor" else model.predict_proba)(new)
    assert [w.message.code for w in caught] == ["empty_columns", *["unseen_category"] * 3]
    assert {(w.category, w.filename) for w in caught} == {(lowfold.LowfoldWarning, __file__)}


def test_the_estimators_run_without_the_services_packages(tmp_path):
    script = """if True:
        import sys, warnings
        absent = "app pyarrow pydantic onnx ot httpx rich matplotlib fastapi psutil"
        sys.modules.update(dict.fromkeys(absent.split()))
        import lowfold, pandas as pd
        X = pd.DataFrame({"x": [i / 7 for i in range(20)], "kind": ["p", "q"] * 10})
        warnings.filterwarnings("ignore", "Column .kind.", lowfold.LowfoldWarning)  # It is a leak.
        lowfold.Classifier(effort="fast", risk_curve=False).fit(X, X.kind == "p").save(sys.argv[1])
        print(*lowfold.load(sys.argv[1]).predict(X[:2]).label)
    """
    command = [sys.executable, "-W", "error", "-c", script, tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["True", "False"], done.stderr
