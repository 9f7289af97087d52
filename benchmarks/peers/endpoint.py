"""A bare FastAPI endpoint around a model: no key, no database, no checks and no log."""

import sys

import numpy as np
import pandas as pd
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class PredictBody(BaseModel):
    rows: list[dict[str, float]]


def lightgbm(cells, target):
    import lightgbm

    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(cells, target))
    return lambda rows: booster.predict(rows, num_threads=1)


def linear(cells, target):
    weights = np.linalg.lstsq(cells, target, rcond=None)[0]
    return lambda rows: rows @ weights


def main(peer: str, table: str, port: str) -> None:
    train = pd.read_parquet(table)
    names = [name for name in train if name != "target"]
    model = globals()[peer](train[names].to_numpy(), train["target"].to_numpy())
    app = FastAPI()

    @app.post("/predict")
    def predict(body: PredictBody) -> dict[str, list[float]]:
        cells = np.array([[row[name] for name in names] for row in body.rows])
        return {"predictions": model(cells).tolist()}

    uvicorn.run(app, port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
