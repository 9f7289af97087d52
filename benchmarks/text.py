"""Text beside TF-IDF with a linear SVM, with numbers and as a confounder, and its costs."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks import peers
from benchmarks.direct import Timed, fit_directly
from benchmarks.protocol import RealProblem, geometric_mean, real_problems
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.policy.fit import fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from lowfold.preprocessing.targets import ClassTarget

N_WORDS, N_TELLING = 20_000, 60
EFFECT, ROLES = 0.5, LogRoles(("text",), "action", "reward")
CAUSES = ("a word", "the intent", "the intent, weakly", "the intent, of the action alone")
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]


def curved_numbers(n_rows: int, random: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return five columns, and Friedman's first function of them with a variance near one."""
    a, b, c, d, e = cells = random.uniform(size=(5, n_rows))
    effect = (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e - 14.4) / 4.9
    return pd.DataFrame(cells.T, columns=list("abcde")), effect


def made_up_reviews(n_rows: int, length: int = 12, seed: int = 0) -> pd.DataFrame:
    """Words drawn by Zipf's law, of which a few move the target as much as the numbers do."""
    language, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    words = np.array(["".join(parts) for parts in language.choice(SYLLABLES, (N_WORDS, 3))])
    effects, shares = np.zeros(N_WORDS), 1 / np.arange(3, N_WORDS + 3)
    effects[:N_TELLING] = language.choice([-1, 1], N_TELLING)
    drawn = random.choice(N_WORDS, (n_rows, length), p=shares / shares.sum())
    numbers, effect = curved_numbers(n_rows, random)
    of_words = effects[drawn].sum(1) / (0.35 * length) ** 0.5
    target = effect + of_words + 0.2 * random.normal(size=n_rows)
    return numbers.assign(text=[" ".join(row) for row in words[drawn]], target=target)


def with_numbers(problem: RealProblem) -> RealProblem:
    """The target adds an effect of the query's intent, one of five numbers, and noise."""
    rows, random = pd.concat([problem.train, problem.test]), np.random.default_rng(problem.seed)
    intents = pd.factorize(rows["target"], sort=True)[0]
    numbers, effect = curved_numbers(len(rows), random)
    target = effect + random.normal(size=intents.max() + 1)[intents]
    table = numbers.assign(text=rows["text"], target=target + 0.2 * random.normal(size=len(rows)))
    cut = len(problem.train)
    return RealProblem("with numbers", problem.seed, table[:cut], table[cut:])


def timed_fit(frame: pd.DataFrame, task: str) -> tuple[Timed, float]:
    began = time.process_time()
    return fit_directly(frame, task, risk_curve=True), time.process_time() - began


def error_of(fitted: Timed, problem: RealProblem) -> float:
    values, target = fitted.predict(problem.test), fitted.fit.model.target
    is_label = isinstance(target, ClassTarget)
    return problem.error(np.array(target.labels)[values.argmax(1)] if is_label else values[:, 0])


def report_peer(problems: list[RealProblem]) -> None:
    table = MarkdownTable("Seed", "Error", "Error it reported", "CPU (s)", "TF-IDF", "CPU (s)")
    ratios, times = [], []
    for problem in problems:
        fitted, seconds = timed_fit(problem.train, problem.task)
        options = {"task": problem.task, "seed": problem.seed}
        answer = peers.ask("texts", "tf_idf", problem.train, problem.test, **options)
        ours, theirs = error_of(fitted, problem), problem.error(answer.values)
        reported = 1 - vars(fitted.fit.metrics)["accuracy"].estimate
        table.row(problem.seed, ours, reported, seconds, theirs, answer.cpu_seconds)
        ratios.append(problem.ratio(ours, theirs))
        times.append((seconds, answer.cpu_seconds))
    error, slower = geometric_mean(ratios), np.divide(*np.sum(times, 0))
    print(f"\nLowfold has {error:.2f} times the error in {slower:.1f} times the time.")


def report_mixed(problems: list[RealProblem]) -> None:
    table = MarkdownTable("Columns", "RMSE", "RMSE it reported", "CPU (s)")
    for name, left_out in {"numbers": ["text"], "text": list("abcde"), "both": []}.items():
        figures = []
        for problem in map(with_numbers, problems):
            fitted, seconds = timed_fit(problem.train.drop(columns=left_out), "regression")
            reported = vars(fitted.fit.metrics)["rmse"].estimate
            figures.append((error_of(fitted, problem), reported, seconds))
        table.row(name, *np.mean(figures, 0))


def confounded_log(queries: pd.DataFrame, cause: str, seed: int) -> pd.DataFrame:
    """The action adds `EFFECT`. A hidden sign of each query moves its odds, and the reward."""
    random, intents = np.random.default_rng([3, seed]), pd.factorize(queries["target"])[0]
    signs = random.choice([-1.0, 1.0], intents.max() + 1)[intents]
    if cause == "a word":
        signs = np.where(queries["text"].str.contains("card"), 1.0, -1.0)
    signs *= 0.5 if cause == "the intent, weakly" else 1.0
    acted = random.random(len(signs)) < special.expit(1.2 * signs)
    reward = EFFECT * acted + signs * (cause != "the intent, of the action alone")
    reward += random.normal(size=len(signs))
    return pd.DataFrame({"text": queries["text"].to_numpy(), "action": acted, "reward": reward})


def report_confounded(problems: list[RealProblem]) -> None:
    table = MarkdownTable("Confounder", "Rows", "Estimate", "Interval's half", "Covers", "Warned")
    for cause, n_rows in product(CAUSES, (800, 3000)):
        effects, warned = [], 0
        for problem in problems:
            queries = pd.concat([problem.train, problem.test]).sample(
                n_rows, random_state=problem.seed
            )
            log = read_log(confounded_log(queries, cause, problem.seed), ROLES)
            fit = fit_policy(
                log,
                Goal(baseline=False),
                Control(seed=problem.seed, effort="fast"),
                Options(risk_curve=False),
            )
            [effect] = fit.report.effects
            effects.append((effect.estimate, effect.lower, effect.upper))
            warned += any(notice.code == "text_confounding" for notice in fit.warnings)
        estimates, lower, upper = np.array(effects).T
        covers = ((lower <= EFFECT) & (upper >= EFFECT)).sum()
        counts = (f"{count} of {len(problems)}" for count in (covers, warned))
        table.row(cause, f"{n_rows:,}", estimates.mean(), np.mean(upper - lower) / 2, *counts)


def costs(n_rows: int, length: int) -> tuple[float, float, float]:
    """Return the seconds to fit and to predict, and how many MiB that adds to a fresh process."""
    frame, before = made_up_reviews(n_rows, length), resource.getrusage(resource.RUSAGE_SELF)
    fitted, seconds = timed_fit(frame, "regression")
    began = time.process_time()
    fitted.predict(frame)
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before.ru_maxrss
    return seconds, time.process_time() - began, added / 1024


def report_growth(n_rows: int, length: int) -> None:
    table = MarkdownTable("Rows", "Words a row", "Fit (s)", "Predict (s)", "Peak memory (MiB)")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for size in ((n_rows, length), (10 * n_rows, length), (n_rows, 10 * length)):
            table.row(f"{size[0]:,}", size[1], *pool.submit(costs, *size).result())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["peer", "mixed", "confounded", "growth"])
    parser.add_argument("--data", type=Path, help="holds supervised/banking.csv.gz")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--words", type=int, default=50)
    options = parser.parse_args()
    if options.study == "growth":
        report_growth(options.rows, options.words)
    else:
        reports = {"peer": report_peer, "mixed": report_mixed, "confounded": report_confounded}
        reports[options.study](real_problems(options.data, "banking", options.seeds))


if __name__ == "__main__":
    main()
