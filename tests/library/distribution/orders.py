"""A table with what a smooth generator misses: spikes, ties, round numbers and working hours."""

import numpy as np
import pandas as pd


def orders(n_rows):
    random = np.random.default_rng(0)

    def some(share):
        return random.random(n_rows) < share

    item = random.choice(["ebook", "lamp", "desk", None], n_rows, p=[0.3, 0.4, 0.25, 0.05])
    channel = random.choice(["web", "shop"], n_rows)
    billed = (random.lognormal(4, 0.6, n_rows) * 20).round() / 20
    budget, side = random.lognormal(8, 0.5, n_rows).round(), random.lognormal(1, 0.4, n_rows)
    days = pd.bdate_range("2021-01-01", periods=780)[random.integers(780, size=n_rows)]
    placed = days + pd.to_timedelta(15 * random.integers(36, 68, n_rows), "min")
    tips = random.gamma(2, 3, n_rows).round(2) * some(np.where(channel == "web", 0.03, 0.8))
    return pd.DataFrame(
        {
            "item": item,
            "channel": channel,
            "billed": billed,
            "paid": np.where(some(0.6), billed, (billed * random.uniform(0.5, 2, n_rows)).round(2)),
            "tip": tips,
            "weight": np.where(
                some(np.where(item == "ebook", 0.9, 0.05)), np.nan, random.gamma(3, 2, n_rows)
            ),
            "budget": np.where(some(0.3), budget.round(-2), budget),
            "score": np.where(some(0.008), -999, random.normal(20, 4, n_rows)),
            "placed": pd.Series(placed).mask(some(0.03)),
            "heat": random.normal(15, 2, n_rows) - 10 * np.cos(2 * np.pi * days.day_of_year / 365),
            "side": side,
            "area": side**2 * random.lognormal(0, 0.01, n_rows),
        }
    )
