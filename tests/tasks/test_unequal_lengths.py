"""Traces of unequal length, from the fit to each way of asking its model."""

import numpy as np
import pandas as pd
import pytest

import lowfold
from lowfold.errors import InvalidInput, LowfoldWarning
from lowfold.fitting.columns import padded_channels
from lowfold.frames import lists
from lowfold.preprocessing import signal_finding
from lowfold.preprocessing.encoder import fit_encoder
from tests.calls import ok, refused, submit, succeed
from tests.library.tables import beats, cut_short
from tests.tasks.jobs import check, run, served

pytestmark = pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning")
LENGTH = 24
QUICK = {"effort": "fast", "risk_curve": False}


def traces(n_rows, seed=0):
    return beats(n_rows, seed, length=LENGTH, n_channels=2, starts=(0, 6))


def as_lists(wide, lengths):
    cells = {name: wide.filter(like=f"{name}_").to_numpy().tolist() for name in "ab"}
    return pd.DataFrame(
        {name: [row[:n] for row, n in zip(cells[name], lengths, strict=True)] for name in "ab"}
    )


def with_empty_ends(short):
    return short.map(lambda cell: cell + [None] * (LENGTH - len(cell)))


@pytest.fixture(scope="module")
def listed():
    wide = traces(60)
    return as_lists(wide, np.resize(range(14, LENGTH + 1), 60)), wide.y


def test_a_local_fit_pads_lists_and_its_model_takes_shorter_ones(listed, tmp_path):
    with pytest.warns(LowfoldWarning, match='"a" has lists of 14 to 24 numbers'):
        fitted = lowfold.Regressor(**QUICK).fit(*listed)
    fitted.save(tmp_path / "model")
    loaded = lowfold.load(tmp_path / "model")
    short = as_lists(traces(2, 1), [15, 19])
    answers = fitted.predict(with_empty_ends(short))
    np.testing.assert_allclose(fitted.predict(short), answers)
    np.testing.assert_allclose(loaded.predict(short[:1]).value, answers[:1])
    longer = with_empty_ends(short).map(lambda cell: [*cell, 9.0])
    for predict in (fitted.predict, lambda rows: loaded.predict(rows).value):
        with pytest.warns(LowfoldWarning, match="up to 25 numbers.*only the first 24"):
            np.testing.assert_allclose(predict(longer), answers)
        with pytest.raises(InvalidInput, match=r'needs "b\[0\]"'):
            predict(short[["a"]])


def test_an_array_of_traces_may_lack_its_last_columns():
    wide = cut_short(traces(60), 14)
    cells = wide.filter(like="b_").to_numpy()
    fitted = lowfold.Classifier(**QUICK).fit(cells, wide.y > 0)
    emptied = np.where(np.arange(LENGTH) < 18, cells, np.nan)
    np.testing.assert_allclose(fitted.predict_proba(cells[:, :18]), fitted.predict_proba(emptied))


def test_only_a_signal_whose_traces_had_unequal_lengths_may_end_early():
    def channels(frame):
        frame = frame.drop(columns="y")
        return padded_channels(signal_finding.with_signals(fit_encoder(frame)[0], frame))

    smooth = traces(80)
    noise = smooth * 0 + np.random.default_rng(0).normal(size=smooth.shape)
    assert channels(smooth) == channels(cut_short(noise, 14)) == []
    both = [[f"{channel}_{i}" for i in range(LENGTH)] for channel in "ab"]
    assert channels(cut_short(smooth, 14)) == both
    jittered = smooth.copy()
    jittered.loc[::2, [names[-1] for names in both]] = np.nan
    assert channels(jittered) == both


@pytest.mark.parametrize("some_lack_one", [False, True])
def test_lists_that_are_no_signal_may_be_short_only_if_training_had_such(some_lack_one):
    cells = np.random.default_rng(0).normal(size=(30, 5)).tolist()
    frame = pd.DataFrame({"uneven": [row[: 1 + i % 5] for i, row in enumerate(cells)]})
    frame = frame.assign(even=cells)
    if some_lack_one:
        frame.iloc[3] = None
    fitted = lowfold.Regressor(**QUICK).fit(frame, np.arange(30.0))
    assert fitted.model_.card.padded == [[f"uneven[{i}]" for i in range(5)]]
    assert np.isfinite(fitted.predict(frame)).all()
    with pytest.raises(InvalidInput, match='"even" has a list of 1 numbers'):
        fitted.predict(frame.assign(even=frame.uneven))


def test_a_policy_is_judged_on_a_log_of_shorter_traces():
    def log(seed):
        frame, given = cut_short(traces(150, seed), 14, seed), np.resize([0, 1], 150)
        return frame.assign(given=given, y=frame.y * given)

    spec = {"action": "given", "reward": "y", "propensity": {"0": 0.5, "1": 0.5}, **QUICK}
    features = traces(1).columns[:-1].tolist()
    policy = served(run(log(0), task="policy", features=features, **spec))
    later, ends = log(1), [f"{channel}_{i}" for channel in "ab" for i in range(20, LENGTH)]
    spec |= {"task": "policy_evaluation", "model_id": "any", "features": ["a_0", "b_3"]}
    short = run(later.drop(columns=ends), policy, **spec)
    emptied = run(later.assign(**dict.fromkeys(ends, np.nan)), policy, **spec)
    assert short.result.value == emptied.result.value
    with pytest.raises(InvalidInput, match='needs "a_5", which'):
        check(later.drop(columns=[*ends, "a_5"]), policy, **spec)


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
def test_the_service_answers_short_traces_by_every_route(service, client, listed):
    def sent(path, frame):
        return ok(client.post(path, content=frame.to_json(orient="records")), 201)["id"]

    def values(answers):
        return pytest.approx([answer["value"] for answer in answers])

    dataset_id = sent("/v1/datasets", listed[0].assign(y=listed[1]))
    model_id = succeed(client, submit(client, dataset_id, features=["a", "b"]))["model_id"]
    path, fresh = f"/v1/models/{model_id}", traces(12, 1).round(6)
    assert [len(channel) for channel in ok(client.get(path))["padded"]] == [LENGTH, LENGTH]
    short = as_lists(fresh, range(10, 22)).assign(y=fresh.y)
    whole = {"rows": with_empty_ends(short[["a", "b"]]).assign(y=fresh.y).to_dict("records")}
    expected = ok(client.post(f"{path}/predict", json=whole))["predictions"]
    expected = [answer["value"] for answer in expected]
    metrics = ok(client.post(f"{path}/evaluate", json=whole))["metrics"]

    stored = sent("/v1/datasets", short)
    for body in ({"rows": short.to_dict("records")}, {"dataset_id": stored}):
        assert expected == values(ok(client.post(f"{path}/predict", json=body))["predictions"])
        assert ok(client.post(f"{path}/evaluate", json=body))["metrics"] == metrics
    for rows_id in (stored, sent(f"{path}/datasets", short)):
        spec = {"task": "prediction", "dataset_id": rows_id, "model_id": model_id}
        result = succeed(client, ok(client.post("/v1/jobs", json=spec), 202))["result"]
        assert expected == values(
            ok(client.get(f"/v1/datasets/{result['dataset_id']}/rows"))["items"]
        )
    lacking = client.post(f"{path}/predict", json={"rows": [{"a": [1, 2]}]})
    assert '"b[0]"' in refused(lacking, 422, "missing_columns")

    with lowfold.Client(service.url, client.headers["Authorization"].split()[1]) as remote:
        answers = remote.model(model_id).predict(short.assign(unsendable=object()))
    assert answers.value.tolist() == pytest.approx(expected)


def test_a_signal_past_the_limit_is_refused_before_the_fit(monkeypatch):
    monkeypatch.setattr(signal_finding, "LONGEST_SIGNAL", LENGTH - 1)
    monkeypatch.setattr("lowfold.fitting.supervised.fit_supervised", pytest.fail)
    frame = traces(60).assign(given=np.resize([0, 1], 60))
    policy = {"action": "given", "reward": "y", "features": frame.columns[:-2].tolist()}
    for attempt in (
        lambda: lowfold.Regressor().fit(frame.drop(columns="y"), frame.y),
        lambda: check(frame, task="regression", target="y"),
        lambda: check(frame, task="policy", **policy),
    ):
        with pytest.raises(InvalidInput, match='"a_0" to "a_23" are a signal of 24 values'):
            attempt()
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 40))).add_prefix("e")
    assert check(noise.assign(y=frame.y), task="regression", target="y").target == "y"


@pytest.mark.parametrize(
    ("n_rows", "longest", "code"),
    [(20, lists.LONGEST_LIST + 1, "signal_too_long"), (3000, 90_000, "too_many_cells")],
)
def test_one_absurd_list_stops_a_local_fit(n_rows, longest, code):
    frame = pd.DataFrame({"a": [np.zeros(3)] * (n_rows - 1) + [np.zeros(longest)]})
    with pytest.raises(InvalidInput, match=f"{longest:,} numbers in row {n_rows}") as error:
        lowfold.Regressor().fit(frame, np.arange(n_rows))
    assert error.value.code == code
