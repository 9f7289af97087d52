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
    began, cpu_began = time.perf_counter(), time.process_time()
    values = np.asarray(fit(train, test, **json.loads(request))).tolist()
    times = {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}
    Path(answer).write_text(json.dumps({"values": values, **times}))


if __name__ == "__main__":
    main(*sys.argv[1:])
