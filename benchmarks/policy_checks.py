"""How often the checks on a log speak: of logs with no fault, and of each fault planted in one.

No model is fitted. The checks are those for clusters, for stated propensities, and for features
recorded after the action.
"""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from benchmarks.tables import MarkdownTable
from lowfold.errors import InvalidInput, Notice
from lowfold.policy.checks.contradictions import checked
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from lowfold.synthetic.generator import Generator

CODES = ("clustered_assignment", "doubtful_propensity", "post_action_feature")
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    frame: pd.DataFrame
    """Its features are the columns whose names start with `x`."""
    propensity: str | Mapping[str, float] | None
    dose: bool = False
    group: str | None = None
    culprit: str | None = None
    """The column that a message should name."""

    @property
    def roles(self) -> LogRoles:
        features = tuple(name for name in self.frame if name.startswith("x"))
        return LogRoles(features, "action", "reward", self.dose, self.propensity, self.group)

    def adding(self, culprit: str | None = None, **columns: object) -> "Case":
        return replace(self, frame=self.frame.assign(**columns), culprit=culprit)

    def stating(self, propensity: str | Mapping[str, float] | None) -> "Case":
        return replace(self, propensity=propensity)


def features(random: Random, n_rows: int, n_normal: int = 4) -> pd.DataFrame:
    """Normal columns, and skewed, rare, half-empty and many-levelled ones."""
    frame = pd.DataFrame(random.normal(size=(n_rows, n_normal))).add_prefix("x")
    return frame.assign(
        x_amount=(random.random(n_rows) < 0.3) * random.lognormal(frame.x0, 1.5),
        x_rare=(random.random(n_rows) < 0.01).astype(int),
        x_gappy=np.where(
            random.random(n_rows) < 0.5, frame.x1 + random.normal(size=n_rows), np.nan
        ),
        x_place=[f"place {i}" for i in random.geometric(0.15, n_rows)],
    )


def acted(random: Random, frame: pd.DataFrame, actions: np.ndarray) -> pd.DataFrame:
    rewards = frame.x0 + frame.x1 + 0.5 * (actions > 0) + random.normal(size=len(frame))
    return frame.assign(action=actions, reward=rewards)


def trial(random: Random, n_rows: int, shares: tuple = (0.5, 0.5), n_normal: int = 4) -> Case:
    actions = random.choice(len(shares), n_rows, p=shares)
    stated = {str(arm): round(share, 2) for arm, share in enumerate(shares)}
    return Case(acted(random, features(random, n_rows, n_normal), actions), stated)


def confounded(
    random: Random, n_rows: int, n_arms: int = 2, likeness: float = 0.0, slope: float = 0.5
) -> Case:
    """`x0` and `x1` choose the action. `likeness` makes `x2` go with `x0`."""
    frame = features(random, n_rows)
    frame["x2"] += likeness * frame.x0
    angles = 2 * np.pi * np.arange(n_arms) / n_arms
    chances = softmax(slope * frame[["x0", "x1"]].to_numpy() @ [np.cos(angles), np.sin(angles)], 1)
    actions = random.multinomial(1, chances).argmax(1)
    frame = acted(random, frame, actions).assign(p=chances[np.arange(n_rows), actions])
    return Case(frame, None, culprit="x0" if n_arms == 2 else None)


def dose_trial(random: Random, n_rows: int) -> Case:
    frame = acted(random, features(random, n_rows), random.uniform(0, 10, n_rows))
    return Case(frame.assign(p=0.1), "p", dose=True)


def generated(random: Random, n_rows: int, name: str) -> Case:
    frame = Generator(name, 20).draw(n_rows, int(random.integers(2**31))).frame
    return Case(frame, "propensity", dose=name == "dose")


def by_site(random: Random, n_rows: int) -> Case:
    sites = random.choice(20, n_rows, p=random.dirichlet(np.full(20, 3)))
    frame = features(random, n_rows).assign(site=sites, x_size=random.normal(size=20)[sites])
    frame = acted(random, frame, (random.permutation(20) % 2)[sites])
    return Case(frame, {"0": 0.5, "1": 0.5}, group="site")


def attrition(random: Random, n_rows: int) -> Case:
    case = trial(random, n_rows)
    lost = (case.frame.action == 1) & (random.random(n_rows) < 0.03 * expit(case.frame.x0) * 2)
    return replace(case, frame=case.frame[~lost].reset_index(drop=True))


def eligibility(random: Random, n_rows: int) -> Case:
    case, insured = trial(random, n_rows).stating(None), random.random(n_rows) < 0.7
    return case.adding(x_insured=insured.astype(int), action=case.frame.action * insured)


def barred(random: Random, n_rows: int, column: Callable[[np.ndarray], object]) -> Case:
    """Three rows in ten cannot have the action, and the arms come out even all the same."""
    frame, is_barred = features(random, n_rows), random.random(n_rows) < 0.3
    actions = (~is_barred & (random.random(n_rows) < 0.5 / 0.7)).astype(int)
    return Case(acted(random, frame.assign(x_flag=column(is_barred)), actions), None)


def by_change(random: Random, n_rows: int) -> Case:
    """The rise from `x2` to `x0` chooses the action, so that `x2` alone is balanced."""
    frame = features(random, n_rows)
    frame["x0"] += frame.x2
    actions = (random.random(n_rows) < expit(frame.x0 - frame.x2)).to_numpy(int)
    return Case(acted(random, frame, actions), None)


def stamped(random: Random, case: Case, days: int = 120) -> Case:
    """Add two columns with no role: a time that rises down the table, and the action in words."""
    since = pd.to_timedelta(np.sort(random.uniform(0, days, len(case.frame))), "D")
    label = np.where(case.frame.action > 0, "new", "old")
    return case.adding("at", at=pd.Timestamp("2024-01-01") + since, label=label)


def by_arm(case: Case) -> Case:
    return replace(case, frame=case.frame.sort_values("action", ignore_index=True))


def refusers(random: Random, n_rows: int, name: str, both_ways: bool = False) -> Case:
    """The unwell refuse, and the very well may take it unasked. It has no effect."""
    case, health = trial(random, n_rows), random.normal(size=n_rows)
    offered = case.frame.action == 1
    took = np.where(offered, health > -0.8, both_ways & (health > 0.8)).astype(int)
    rewards = case.frame.x0 + 1.5 * health + random.normal(size=n_rows)
    return case.adding(name, action=took, reward=rewards, **{name: np.where(offered, "yes", "no")})


def as_assigned(random: Random, n_rows: int) -> Case:
    """The right analysis of `refusers`, in which no name says which column is which."""
    case = refusers(random, n_rows, "z", both_ways=True)
    frame = case.frame.assign(action=(case.frame.z == "yes").astype(int), z=case.frame.action)
    return replace(case, frame=frame.assign(reward=frame.reward + frame.z), culprit=None)


def restated(case: Case, change: Callable[[pd.DataFrame], object]) -> Case:
    return case.adding(p=change).stating("p")


def after(random: Random, case: Case, column: Callable[[pd.DataFrame, np.ndarray], object]) -> Case:
    return case.adding("x_after", x_after=column(case.frame, random.normal(size=len(case.frame))))


def mediator(frame: pd.DataFrame, noise: np.ndarray) -> object:
    return frame.x0 + 0.6 * frame.action / frame.action.max() + 0.7 * noise


def lone_mediator(frame: pd.DataFrame, noise: np.ndarray) -> object:
    return 0.6 * frame.action + noise


def opened(frame: pd.DataFrame, noise: np.ndarray) -> object:
    return ((frame.action > 0) & (noise > 0.5)).astype(int)


def follow_up(frame: pd.DataFrame, noise: np.ndarray) -> object:
    return np.where((frame.action > 0) & (noise > -1), noise, np.nan)


def purchase(random: Random, n_rows: int) -> Case:
    case = trial(random, n_rows).adding(reward=lambda frame: (frame.reward > 2).astype(int))
    return after(random, case, lambda frame, noise: frame.reward * (noise > 1) * np.exp(noise))


THIRDS, HALVES = (1 / 3,) * 3, {"0": 0.5, "1": 0.5}
SOUND: dict[str, Callable[[Random, int], Case]] = {
    "Trial": trial,
    "Trial, shares not stated": lambda r, n: trial(r, n).stating(None),
    "Trial, a fifth of the rows": lambda r, n: trial(r, max(n // 5, 120)),
    "Trial, 95 to 5": lambda r, n: trial(r, n, (0.95, 0.05)),
    "Trial, thirds stated as 0.33": lambda r, n: trial(r, n, THIRDS),
    "Trial, 10 arms": lambda r, n: trial(r, n, (0.1,) * 10),
    "Trial, 300 columns": lambda r, n: trial(r, max(n // 5, 120), n_normal=296),
    "Trial of doses": dose_trial,
    "Trial of 20 sites, named in `group`": by_site,
    "Trial, 3% of one arm lost": attrition,
    "Trial with refusers, analysed as assigned": as_assigned,
    "Trial among the eligible rows only": eligibility,
    "Trial with a timestamp and the arm's name": lambda r, n: stamped(r, trial(r, n)),
    "Trial sorted by arm, stamped on export": lambda r, n: stamped(r, by_arm(trial(r, n)), 1),
    "Even arms, one only for the insured": lambda r, n: barred(r, n, np.logical_not),
    "Confounded": confounded,
    "Confounded, correlated features": lambda r, n: confounded(r, n, likeness=0.3),
    "Confounded strongly": lambda r, n: confounded(r, n, slope=1.5),
    "Confounded, 4 arms": lambda r, n: confounded(r, n, 4),
    "Confounded, 4 arms, correlated features": lambda r, n: confounded(r, n, 4, likeness=0.3),
    "Confounded, true propensities": lambda r, n: confounded(r, n).stating("p"),
    "`bandit`, true propensities": lambda r, n: generated(r, n, "bandit"),
    "`dose`, true densities": lambda r, n: generated(r, n, "dose"),
    "`dose`, estimated": lambda r, n: generated(r, n, "dose").stating(None),
}
LOOKALIKES: dict[str, Callable[[Random, int], Case]] = {
    "Even arms, a flag bars one": lambda r, n: barred(r, n, lambda flags: flags.astype(int)),
    "Even arms, a test result bars one": lambda r, n: barred(
        r, n, lambda flags: np.where(flags, r.normal(size=n), np.nan)
    ),
    "Even arms, chosen by a change": by_change,
}
"""Sound logs that no test can tell from faulty ones. A warning is fair, but no lost column."""
FAULTY: dict[str, Callable[[Random, int], Case]] = {
    "Before and after a date": lambda r, n: stamped(r, by_arm(trial(r, n)).stating(None)),
    "Refusers": lambda r, n: refusers(r, n, "z"),
    "Refusers, shares not stated": lambda r, n: refusers(r, n, "z").stating(None),
    "Switchers both ways": lambda r, n: refusers(r, n, "z", both_ways=True),
    "Switchers both ways, from `offered`": lambda r, n: refusers(r, n, "offered", both_ways=True),
    "Thirds stated, 40/30/30 given": lambda r, n: trial(r, n, (0.4, 0.3, 0.3)).stating(
        dict.fromkeys("012", 0.33)
    ),
    "Halves stated, a feature chose": lambda r, n: confounded(r, n).stating(HALVES),
    "The chance of one fixed arm": lambda r, n: restated(
        confounded(r, n), lambda frame: frame.p.where(frame.action == 1, 1 - frame.p)
    ),
    "Overconfident propensities": lambda r, n: restated(
        confounded(r, n), lambda frame: frame.p**2 / (frame.p**2 + (1 - frame.p) ** 2)
    ),
    "Shuffled propensities, 4 arms": lambda r, n: restated(
        confounded(r, n, 4), lambda frame: r.permutation(frame.p)
    ),
    "A flat density, a feature chose": lambda r, n: generated(r, n, "dose").adding(propensity=1.0),
    "Mediator": lambda r, n: after(r, trial(r, n), mediator),
    "Mediator, shares not stated": lambda r, n: after(r, trial(r, n).stating(None), mediator),
    "Mediator of a dose": lambda r, n: after(r, dose_trial(r, n), mediator),
    "Mediator, true propensities": lambda r, n: after(r, confounded(r, n).stating("p"), mediator),
    "Mediator in a confounded log": lambda r, n: after(r, confounded(r, n), mediator),
    "Mediator unlike any feature": lambda r, n: after(r, trial(r, n), lone_mediator),
    "The same, shares not stated": lambda r, n: after(r, trial(r, n).stating(None), lone_mediator),
    "The same, three times as strong": lambda r, n: after(
        r, trial(r, n).stating(None), lambda frame, noise: 1.8 * frame.action + noise
    ),
    "Zero under one arm": lambda r, n: after(r, trial(r, n, THIRDS).stating(None), opened),
    "Empty under one arm, confounded": lambda r, n: after(r, confounded(r, n), follow_up),
    "The reward in other units, confounded": lambda r, n: after(
        r, confounded(r, n), lambda frame, _: 100 * frame.reward
    ),
    "A purchase, where the reward is a visit": purchase,
}


def outcome(case: Case) -> list[bool]:
    """Return whether the job would warn, fail, name the culprit, and leave a feature out."""
    try:
        log = checked(read_log(case.frame, case.roles))
        notices = [notice for notice in log.warnings if notice.code in CODES]
        failed, dropped = False, log.roles.features != case.roles.features
    except InvalidInput as error:
        notices, failed, dropped = [Notice(error.code, error.detail)], True, False
    named = any(f'"{case.culprit}"' in notice.message for notice in notices)
    return [bool(notices) and not failed, failed, named, dropped]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args()
    for heading, cases in (("Sound log", SOUND | LOOKALIKES), ("Fault", FAULTY)):
        table = MarkdownTable(heading, "Warns", "Fails", "Names the column", "Leaves one out")
        for name, draw in cases.items():
            drawn = (draw(np.random.default_rng(i), options.rows) for i in range(options.repeats))
            results = [(case.culprit, outcome(case)) for case in drawn]
            cells = [f"{share:.0%}" for share in np.mean([told for _, told in results], axis=0)]
            if cases is not FAULTY or results[0][0] is None:
                cells[2] = "–"
            table.row(name, *cells)


if __name__ == "__main__":
    main()
