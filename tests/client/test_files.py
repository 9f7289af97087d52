"""Files as people have them, through the client and the command line."""

import re
import shlex

import onnx
import pandas as pd
import pytest

import lowfold
from app.cli.session import with_flags
from app.tables.options import ReadOptions
from lowfold.client import Client, KeyRefused
from lowfold.client.advice import READ_OPTIONS, as_argument
from tests.calls import sample
from tests.client import shell
from tests.client.stored_models import copy_model

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


@pytest.fixture
def key(new_key):
    return new_key()


@pytest.fixture
def model(service, service_db, regression, key):
    with Client(service.url, key) as client:
        yield client.model(copy_model(service_db, regression["model_id"], key))


def untidy(n_rows):
    """Return rows to predict, with an empty third row and faults in columns that no model reads."""
    frame = sample(600, seed=1)[:n_rows]
    lines = [
        f"{i}.10,{i:03},{x1},{x2},{'tbd' if i == 5 else i + 0.5},01/02/2024"
        for i, (x1, x2) in enumerate(zip(frame.x1, frame.x2, strict=True))
    ]
    lines[2] = ",,,,,"
    return "\n".join(["version,code,X1,X2,weight,day", *lines, ""])


def test_a_file_past_the_limit_gets_the_answers_of_a_small_one(model, tmp_path):
    answers = {}
    for n_rows in (40, 600):
        (path := tmp_path / "new.csv").write_text(untidy(n_rows) + "Source: our own\n")
        with pytest.warns(lowfold.LowfoldWarning, match="empty"):
            answers[n_rows] = model.predict(
                path, keep=["version", "code", "X1"], gradients=True, read={"skip_footer": 1}
            )
    assert len(answers[600]) == 600
    assert answers[600].loc[599, ["version", "code"]].tolist() == ["599.10", "599"]
    assert answers[600].loc[[1, 2, 3], "code"].fillna("").tolist() == ["001", "", "003"]
    pd.testing.assert_frame_equal(answers[600][:40], answers[40], atol=1e-6)


@pytest.mark.parametrize("n_rows", [40, 600])
def test_a_data_sets_answers_line_up_with_its_file(service, model, key, tmp_path, n_rows):
    (path := tmp_path / "new.csv").write_text(untidy(n_rows))
    read = {"types": {"version": "category"}, "missing": "tbd", "dayfirst": True}
    with Client(service.url, key) as client, pytest.warns(lowfold.LowfoldWarning) as caught:
        dataset = client.upload(path, read=read)
        answers = model.predict(dataset, keep=["VERSION"])
        dataset.download(saved := tmp_path / "saved.parquet")
    assert "empty_rows" in [warning.message.code for warning in caught]
    assert answers.VERSION.fillna("")[:4].tolist() == ["0.10", "1.10", "", "3.10"]
    expected = model.predict(sample(600, seed=1)[:n_rows].rename(columns=str.upper))
    assert answers.value.drop(2).tolist() == pytest.approx(expected.value.drop(2), abs=1e-6)
    assert list(pd.read_parquet(saved)) == [column["name"] for column in dataset.columns]


def test_an_option_for_a_files_layout_is_refused_for_a_frame(model):
    with pytest.raises(lowfold.InvalidInput, match="skip_footer"):
        model.predict(sample(3), read={"skip_footer": 1})


def test_a_sideways_file_and_feather_are_evaluated_like_a_frame(model, tmp_path):
    frame = sample(30, seed=2)[["id", "x1", "x2", "y"]]
    frame.T.to_csv(sideways := tmp_path / "sideways.csv", header=False)
    frame.to_feather(feather := tmp_path / "rows")
    expected = model.evaluate(frame)["metrics"]
    assert model.evaluate(sideways, read={"transpose": True})["metrics"] == expected
    assert model.evaluate(feather, read={"format": "feather"})["metrics"] == expected


def test_the_flags_that_an_error_names_give_the_right_table(service, model, key, tmp_path):
    frame, env = sample(30, seed=2)[["x1", "x2"]], service.env | {"LOWFOLD_API_KEY": key}
    (path := tmp_path / "new.csv").write_text(frame.to_csv(index=False) + "mean,0.5\n")
    error = shell.lowfold(env, "predict", model.id, path, status=3).stderr
    flags = shlex.split(re.search("`(--read .*?)`", error)[1])
    shell.lowfold(env, "predict", model.id, path, *flags, "-o", output := tmp_path / "out.csv")
    assert pd.read_csv(output).value.tolist() == pytest.approx(model.predict(frame).value)
    with pytest.raises(lowfold.InvalidInput) as caught:
        model.predict(path)
    assert 'read={"skip_footer": 1}' in caught.value.__notes__[0]


def test_advice_is_put_in_each_interfaces_words(service):
    assert set(READ_OPTIONS) == set(ReadOptions.model_fields)
    for advice, flag, argument in [
        ("Set the `transpose` option to true.", "transpose=true`.", '"transpose": True'),
        ("Set the `delimiter` option to `;`.", "'delimiter=;'`.", '"delimiter": ";"'),
        ("Set `header=false` if so.", "header=false` if so.", '"header": False'),
        ("Set the `sheet` option to the one.", "sheet=...` to the one.", '"sheet": ...'),
    ]:
        assert with_flags(advice) == f"Set `--read {flag}"
        assert as_argument(advice) == f"read={{{argument}}}"


def test_a_model_that_holds_rows_is_downloaded_only_when_asked(
    service, service_db, model, key, tmp_path
):
    assert not model.holds_training_rows
    holding = copy_model(service_db, model.id, key, holds_training_rows=True)
    path, env = tmp_path / "model", service.env | {"LOWFOLD_API_KEY": key}
    with Client(service.url, key) as client:
        model = client.model(holding)
        assert model.holds_training_rows
        with pytest.raises(KeyRefused, match="include_training_rows=True"):
            model.download(path)
        error = shell.lowfold(env, "export", holding, "-o", path, status=6).stderr
        assert "`--include-training-rows`" in error and not path.exists()
        model.download(path, include_training_rows=True)
    assert lowfold.load(path).card.task == "regression"
    shell.lowfold(env, "export", holding, "-o", path, "--include-training-rows")
    assert onnx.load(path).graph.output
