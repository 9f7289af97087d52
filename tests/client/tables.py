import numpy as np
import pandas as pd

MARKUP = '<img src=x onerror="alert(1)">'


def visits(n_rows, seed=0):
    """Return an untidy table, in which the label `MARKUP` follows from `0` and from `ward`."""
    rng = np.random.default_rng(seed)
    level, ward = rng.uniform(-1, 1, n_rows), rng.choice(["1e3", "2e3", "3e3"], n_rows)
    columns = {
        "visit": [f"v{seed}-{i}" for i in range(n_rows)],
        0: level,
        "ward": ward,
        " seen  at ": pd.Timestamp("2024-01-01", tz="Asia/Tokyo")
        + pd.to_timedelta(rng.integers(0, 9000, n_rows), unit="h"),
        "age": pd.Series(rng.integers(20, 80, n_rows), dtype="Int64").mask(level > 0.8),
        "insured": rng.random(n_rows) > 0.5,
        MARKUP: pd.Categorical(np.where(level + (ward == "1e3") > 0.3, 20, 10)),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(rng.integers(0, 99, n_rows), name="bed"))


def policies(n_rows, seed=0):
    random = np.random.default_rng(seed)
    age, years = random.uniform(-1, 1, n_rows), random.uniform(1, 2, n_rows)
    fraud = random.random(n_rows) < 1 / (1 + np.exp(3 - 3 * age))
    claims = random.poisson(years * np.exp(age / 2))
    return pd.DataFrame({"age": age, "years": years, "claims": claims, "fraud": fraud.astype(int)})
