"""Fits and times one table, in this process or in one of any checkout of Lowfold."""

import os
import pickle
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.direct import fit_directly
from lowfold.control import Control, Effort


def timed_fit(
    train: pd.DataFrame,
    test: pd.DataFrame,
    task: str,
    seed: int,
    effort: Effort = "standard",
    **options: Any,
) -> tuple[list[Any], float]:
    """Return the values or labels predicted for `test`, and the fit's CPU seconds."""
    began = time.process_time()
    fitted = fit_directly(train, task, Control(seed=seed, effort=effort), **options)
    seconds, values = time.process_time() - began, fitted.predict(test)
    if task == "regression":
        return values[:, 0].tolist(), seconds
    return np.array(vars(fitted.fit.model.target)["labels"])[values.argmax(1)].tolist(), seconds


def timed_fit_in(checkout: Path, *problem: Any, **options: Any) -> tuple[list[Any], float, int]:
    """Also return the most MiB that the process held."""
    done = subprocess.run(
        [sys.executable, "-P", __file__],
        input=pickle.dumps((problem, options)),
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        stdout=subprocess.PIPE,
        check=True,
    )
    predicted, seconds, peak = pickle.loads(done.stdout)
    return predicted, seconds, peak


if __name__ == "__main__":
    problem, options = pickle.load(sys.stdin.buffer)
    outcome = timed_fit(*problem, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    pickle.dump((*outcome, peak), sys.stdout.buffer)
