"""Embeds a problem in many columns, and draws tables from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special, stats

from lowfold.arrays import Floats
from lowfold.synthetic.problems import PROBLEMS, LatentProblem, Name, dose_reward


@dataclass(frozen=True)
class Draw:
    frame: pd.DataFrame
    """Columns `x0`, `x1`, ..., then `target`, or `action`, `propensity` and `reward`."""
    latent: Floats


@dataclass(frozen=True)
class Generator:
    problem: Name
    ambient_dim: int = 100
    embedding_seed: int = 0
    noise: float | None = None
    """The deviation of the noise on a target or reward; by default the problem's own."""

    @property
    def definition(self) -> LatentProblem:
        return PROBLEMS[self.problem]

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(f"x{i}" for i in range(self.ambient_dim))

    @property
    def n_coordinates(self) -> int:
        return int(self.definition.latent(1, np.random.default_rng(0)).shape[1])

    def embedding(self, n_latent: int) -> tuple[Floats, Floats]:
        """Return W (latent, ambient) and b of x = sin(zW + b), or of x = zW for a distribution."""
        random = np.random.default_rng([self.embedding_seed, 0])
        directions = random.normal(0, 1.5 / n_latent**0.5, (n_latent, self.ambient_dim))
        if self.definition.kind == "distribution":
            return np.linalg.qr(directions.T)[0].T, np.zeros(self.ambient_dim)
        return directions, random.uniform(0, 2 * np.pi, self.ambient_dim)

    def embed(self, latent: Floats) -> pd.DataFrame:
        directions, phases = self.embedding(latent.shape[1])
        cells = latent @ directions
        if self.definition.kind != "distribution":
            np.sin(np.add(cells, phases, out=cells), out=cells)
        return pd.DataFrame(cells, columns=list(self.features), copy=False)

    def truth(self, latent: Floats) -> Floats:
        """Return the problem's truth, with a regression target scaled to unit variance."""
        if self.definition.truth is None:
            raise ValueError(f"{self.problem} has no target.")
        return self.definition.truth(latent) / self._spread

    def rewards(self, latent: Floats, actions: Floats) -> Floats:
        """Return the mean reward of giving each row its action or dose."""
        if self.definition.kind == "dose":
            return dose_reward(latent, actions)
        return np.asarray(self.truth(latent)[np.arange(len(latent)), actions.astype(np.int64)])

    def best_rewards(self, latent: Floats) -> Floats:
        truth = self.truth(latent)
        return self.rewards(latent, truth if self.definition.kind == "dose" else truth.argmax(1))

    def draw(self, n_rows: int, seed: int = 0) -> Draw:
        return self._draw(n_rows, np.random.default_rng([seed, 1]))

    def fresh(self, n_rows: int) -> Draw:
        """Draw rows that no seed of `draw` gives, to measure a true error on."""
        return self._draw(n_rows, np.random.default_rng([0, 2]))

    @cached_property
    def _spread(self) -> float:
        problem = self.definition
        if problem.kind != "regression" or problem.truth is None:
            return 1.0
        return float(problem.truth(problem.latent(200_000, np.random.default_rng(0))).std())

    def _draw(self, n_rows: int, random: np.random.Generator) -> Draw:
        latent = self.definition.latent(n_rows, random)
        outcomes = pd.DataFrame(self._outcomes(latent, random), index=range(n_rows))
        return Draw(pd.concat([self.embed(latent), outcomes], axis=1), latent)

    def _outcomes(self, latent: Floats, random: np.random.Generator) -> dict[str, object]:
        n_rows, rows = len(latent), np.arange(len(latent))
        noise = random.normal(
            0, self.definition.noise if self.noise is None else self.noise, n_rows
        )
        match self.definition.kind:
            case "regression":
                return {"target": self.truth(latent) + noise}
            case "classification":
                return {"target": (random.uniform(size=n_rows) < self.truth(latent)).astype(int)}
            case "bandit":
                propensities = 0.8 * special.softmax(latent, axis=1) + 0.05
                actions = random.multinomial(1, propensities).argmax(1)
                reward = self.rewards(latent, actions) + noise
                return {
                    "action": actions,
                    "propensity": propensities[rows, actions],
                    "reward": reward,
                }
            case "dose":
                logging = stats.beta(1.5 + latent[:, 0] / 1.5, 1.5 - latent[:, 0] / 1.5)
                doses = np.asarray(logging.rvs(n_rows, random_state=random))
                reward = self.rewards(latent, doses) + noise
                return {"action": doses, "propensity": logging.pdf(doses), "reward": reward}
            case "distribution":
                return {}
