import pandas as pd

from app.tables.frames import table_of
from app.tasks import prediction
from app.tasks.contract import Work
from tests.calls import sample
from tests.tasks.jobs import run, served


def test_pieces_give_the_answers_and_warnings_of_one_call(monkeypatch):
    fields = {"target": "y", "features": ["x1", "side"], "effort": "fast", "risk_curve": False}
    model = served(run(sample(40), task="regression", **fields))
    rows = sample(5, seed=1).assign(side=["right", "up", "right", "right", "down"])
    monkeypatch.setattr(prediction, "PIECE_CELLS", 10)
    spec = prediction.PredictionSpec(task="prediction", dataset_id="d", model_id="m")
    work = Work([], None, "cpu", lambda _: None, model, read_as_sent=lambda *_: table_of(rows))
    outcome, whole = prediction.PREDICTION.run(spec, work), model.predict(rows)
    pd.testing.assert_frame_equal(outcome.dataset, whole.frame())
    assert outcome.warnings == list(whole.warnings) != []
