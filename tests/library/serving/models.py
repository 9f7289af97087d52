"""The models that Lowfold 0.1.0 stored, each with a call to it and the service's answer."""

import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from lowfold.card import ModelCard, SavedModel

FOLDER = Path(__file__).parents[2] / "formats" / "version_1"
NAMES = (
    *("two_targets", "classifier", "feedforward", "convresnet", "atlas", "policy", "doses"),
    *("mixed_generator", "spectra", "pictures", "construction", "curve_generator"),
)
"""In the order in which they were fitted."""
GENERATORS = [name for name in NAMES if name.endswith("generator")]
PREDICTORS = [name for name in NAMES if name not in GENERATORS]


@dataclass(frozen=True)
class Recorded:
    model_id: str
    saved: SavedModel
    body: dict
    answer: dict

    @property
    def rows(self):
        return pd.DataFrame(self.body["rows"])


@cache
def database_bytes():
    return lzma.decompress((FOLDER / "lowfold.db.xz").read_bytes())


@cache
def recorded_calls():
    return json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))


def recorded(name):
    return _recorded()[name]


@cache
def _recorded():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "lowfold.db")).write_bytes(database_bytes())
        with closing(sqlite3.connect(path)) as database:
            query = "SELECT id, card, description_blob_id, weights_blob_id FROM models ORDER BY id"
            models = [_read(database, *row) for row in database.execute(query).fetchall()]
    return dict(zip(NAMES, models, strict=True))


def _read(database, model_id, card, description_id, weights_id):
    def blob(blob_id):
        query = "SELECT data FROM chunks WHERE blob_id = ? ORDER BY start"
        return b"".join(data for (data,) in database.execute(query, [blob_id]))

    card = ModelCard.from_json(json.loads(card))
    saved = SavedModel(card, blob(description_id).decode(), blob(weights_id))
    body, answer = next(call[1:] for call in recorded_calls() if model_id in call[0])
    return Recorded(model_id, saved, body, answer)
