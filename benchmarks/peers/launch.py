"""The peers' side of `ask`: reads the tables in the working directory, and times one peer."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def main(script: str, peer: str, request: str, answer: str) -> None:
    fit = getattr(importlib.import_module(script), peer)
    train, test = pd.read_parquet("train.parquet"), pd.read_parquet("test.parquet")
    began = time.perf_counter()
    values = fit(train, test, **json.loads(request))
    seconds = time.perf_counter() - began
    Path(answer).write_text(json.dumps({"values": np.asarray(values).tolist(), "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
