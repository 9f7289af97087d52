from types import SimpleNamespace

import pandas as pd

from app.tasks import prediction
from app.tasks.contract import Work
from lowfold.errors import Notice


class Doubling:
    card = SimpleNamespace(columns=[])
    evaluate = NotImplemented

    def predict(self, frame, threshold):
        warnings = [Notice("large", "Some are large.")] if frame["x"].max() > 2 else []
        return SimpleNamespace(frame=lambda: 2 * frame, warnings=warnings)


def test_slices_keep_the_rows_order_and_repeat_no_warning(monkeypatch):
    monkeypatch.setattr(prediction, "SLICE_ROWS", 2)
    rows = pd.DataFrame({"x": [1, 2, 3, 4, 5]})
    spec = prediction.PredictionSpec(task="prediction", dataset_id="d", model_id="m")
    work = Work([], lambda _: rows, "cpu", lambda _: None, Doubling())
    outcome = prediction.PREDICTION.run(spec, work)
    assert outcome.dataset["x"].tolist() == [2, 4, 6, 8, 10]
    assert outcome.warnings == [Notice("large", "First in rows 3 to 4: Some are large.")]
