"""How often a policy's intervals hold when whole sites were given an action, and how wide they are.

Each site has its own luck, as large as the rows' noise. `ideal` is the half-width of the t interval
on the sites' true means. The second table counts warnings on logs that were assigned row by row.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.studies import repeated
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.learners.options import Options
from lowfold.policy.clusters.find import find_clusters
from lowfold.policy.fit import fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from lowfold.storage import for_serving

SITE_ROWS = 30
FRESH_ROWS = 4000
DESIGNS = ("stated", "estimated", "untidy")
"""`untidy` has an effect that varies, unequal sites, a feature of the site and no stated shares."""
UNCLUSTERED = ("simple", "blocked within sites", "rates differ by site", "rates drift")


def draw_rows(sizes: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    site = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame(
        {
            "site": [f"s{number}" for number in site],
            "a": random.normal(size=len(site)),
            "beds": random.normal(size=len(sizes))[site],
            "noise": random.normal(size=len(sizes))[site] + random.normal(size=len(site)),
            "arm": (random.permutation(len(sizes)) % 2)[site],
        }
    )


def repeat(design: str, n_sites: int, seed: int) -> list[float]:
    random, untidy = np.random.default_rng([seed, n_sites]), design == "untidy"
    sizes = np.ceil(SITE_ROWS * np.exp(0.6 * untidy * random.normal(size=n_sites))).astype(int)
    log, fresh = draw_rows(sizes, random), draw_rows(np.ones(FRESH_ROWS, int), random)
    fresh["site"] = "new"
    effect, slope = 0.3 * untidy, 0.7 * untidy
    log["y"] = 0.5 * log.a + log.arm * (effect + slope * log.a) + log.noise
    features = ("site", "a", "beds") if untidy else ("site", "a")
    stated = {"0": 0.5, "1": 0.5} if design == "stated" else None
    roles = LogRoles(features, "arm", "y", propensity=stated)
    control = Control(seed=seed, effort="fast")
    try:
        fit = fit_policy(read_log(log, roles), Goal(baseline=0), control, Options())
    except InvalidInput:
        return [1.0, *[np.nan] * 9]
    given = np.array(fit.study.actions.labels)[for_serving(fit.model).decide(fresh).chosen]
    value, measured = np.mean(given * (effect + slope * fresh.a)), fit.report

    def covers(interval, truth: float) -> bool:
        return interval.lower is not None and interval.lower <= truth <= interval.upper

    (difference,) = measured.effects
    return [
        0.0,
        any(notice.code == "clustered_assignment" for notice in fit.warnings),
        covers(difference, effect),
        np.mean([covers(entry, effect * entry.action) for entry in measured.action_values]),
        covers(measured.value, value),
        covers(measured.gain, value - effect / 2),
        np.nan if difference.lower is None else (difference.upper - difference.lower) / 2,
        special.stdtrit(n_sites - 2, 0.975) * 2 * np.sqrt(np.mean(1 + 1 / sizes) / n_sites),
        (measured.value.upper - measured.value.lower) / 2,
        (measured.gain.upper - measured.gain.lower) / 2,
    ]


def false_alarm(design: str, seed: int) -> bool:
    random = np.random.default_rng(seed)
    n_sites = int(random.integers(10, 101))
    log = draw_rows(np.full(n_sites, SITE_ROWS), random).rename(columns={"noise": "y"})
    draws = pd.Series(random.uniform(size=len(log)))
    days = random.uniform(0, 60, len(log))
    log["at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    log["age"], log["sex"] = random.integers(18, 90, len(log)), random.integers(2, size=len(log))
    log["arm"] = {
        "simple": draws < 0.5,
        "blocked within sites": draws.groupby(log.index // 4).rank() <= 2,
        "rates differ by site": draws < np.repeat(random.uniform(0.1, 0.9, n_sites), SITE_ROWS),
        "rates drift": draws < special.expit((days - 30) / 10),
    }[design]
    roles = LogRoles(("site", "a", "beds", "age", "sex"), "arm", "y")
    return find_clusters(log, roles) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="*", default=DESIGNS, choices=DESIGNS)
    parser.add_argument("--sites", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args()
    shares = ("Failed", "Warned", "Effect", "Action values", "Value", "Gain")
    table = MarkdownTable("Design", "Sites", *shares, "Effect ±", "Ideal ±", "Value ±", "Gain ±")
    for design in options.designs:
        for n_sites in options.sites:
            runs = pd.DataFrame(repeated(options.repeats, repeat, design, n_sites))
            means, medians = runs.mean()[: len(shares)], runs.median()[len(shares) :]
            table.row(design, n_sites, *(f"{share:.0%}" for share in means), *medians)
    table = MarkdownTable("Assigned row by row", "Warned")
    for design in UNCLUSTERED:
        alarms = repeated(options.repeats, false_alarm, design)
        table.row(design, f"{np.mean(alarms):.1%}")


if __name__ == "__main__":
    main()
