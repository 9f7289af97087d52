"""Each problem in its latent coordinates, before it is embedded in many columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from lowfold.arrays import Floats

Name = Literal[
    "circle",
    "swiss_roll",
    "torus",
    "sphere",
    "cube",
    "besov",
    "two_class",
    "bandit",
    "dose",
    "ring",
    "banana",
]
ProblemKind = Literal["regression", "classification", "bandit", "dose", "distribution"]


@dataclass(frozen=True)
class LatentProblem:
    kind: ProblemKind
    intrinsic_dim: int
    latent: Callable[[int, np.random.Generator], Floats]
    """Draws (rows, coordinates)."""
    truth: Callable[[Floats], Floats] | None = None
    """The noiseless target, class 1's probability, each action's mean reward, or the best dose."""
    noise: float = 0.1
    """Zero where there is no number to add it to."""


def _angles(count: int) -> Callable[[int, np.random.Generator], Floats]:
    def draw(n_rows: int, random: np.random.Generator) -> Floats:
        angles = random.uniform(0, 2 * np.pi, (n_rows, count))
        return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(n_rows, 2 * count)

    return draw


def _angle(z: Floats, which: int = 0) -> Floats:
    return np.asarray(np.arctan2(z[:, 2 * which + 1], z[:, 2 * which]))


def _sphere(dim: int) -> Callable[[int, np.random.Generator], Floats]:
    def draw(n_rows: int, random: np.random.Generator) -> Floats:
        points = random.normal(size=(n_rows, dim + 1))
        return np.asarray(1.5 * points / np.linalg.norm(points, axis=1, keepdims=True))

    return draw


def _roll(n_rows: int, random: np.random.Generator) -> Floats:
    turn, height = random.uniform([1.5 * np.pi, -1], [4.5 * np.pi, 1], (n_rows, 2)).T
    return np.column_stack([turn * np.cos(turn) / 10, turn * np.sin(turn) / 10, height])


def _cube(n_rows: int, random: np.random.Generator) -> Floats:
    return random.uniform(-1, 1, (n_rows, 8))


def _ring(n_rows: int, random: np.random.Generator) -> Floats:
    angles = random.integers(8, size=n_rows) * (np.pi / 4)
    return np.asarray(random.normal(2 * np.column_stack([np.cos(angles), np.sin(angles)]), 0.1))


def _banana(n_rows: int, random: np.random.Generator) -> Floats:
    g = random.normal(size=(n_rows, 4)).T
    bent = [0.4 * g[1] + 0.6 * g[0] ** 2, 0.3 * g[2] + np.sin(2 * g[0])]
    return np.column_stack([g[0], *bent, 0.5 * g[3] * np.exp(0.4 * g[0])])


def _circle_target(z: Floats) -> Floats:
    return np.asarray(np.sin(2 * _angle(z)) + 0.5 * np.cos(3 * _angle(z)))


def _roll_target(z: Floats) -> Floats:
    return np.asarray(np.sin(6 * np.hypot(z[:, 0], z[:, 1])) + 0.5 * z[:, 2])


def _torus_target(z: Floats) -> Floats:
    s, t = _angle(z, 0), _angle(z, 1)
    return np.asarray(np.sin(2 * s) * np.cos(3 * t) + 0.5 * np.cos(s + t))


def _sphere_target(z: Floats) -> Floats:
    u = z.T / 1.5
    return np.asarray(np.sin(3 * u[0] + 2 * u[1]) * np.cos(2 * u[2]) + 2 * u[3] * u[4])


def _cube_target(points: Floats) -> Floats:
    z = points.T
    return np.asarray(np.sin(np.pi * z[0] * z[1]) + z[2] ** 2 + 0.5 * abs(z[3] + z[4]) + 0.3 * z[5])


def _kink_and_bump(z: Floats) -> Floats:
    s, t = _angle(z, 0), _angle(z, 1)
    return np.asarray(abs(np.sin(s + t)) + 2 * np.exp(8 * (np.cos(s - 1) + np.cos(t - 1) - 2)))


def _class_probability(z: Floats) -> Floats:
    return np.asarray(expit(3 * _torus_target(z)))


def _action_rewards(z: Floats) -> Floats:
    u = z.T / 1.5
    effects = [np.sin(3 * u[0] + u[2]), 2 * u[1] * u[3], np.cos(3 * u[2]) - 0.3, u[3] - u[0]]
    return np.asarray((2 * u[0] + np.sin(3 * u[1]) + 0.7 * np.array(effects)).T)


def _best_dose(z: Floats) -> Floats:
    return np.asarray(0.5 + 0.3 * np.sin((2 * z[:, 1] + z[:, 2]) / 1.5))


def dose_reward(z: Floats, doses: Floats) -> Floats:
    """Return the mean reward of giving each row its dose."""
    return z[:, 0] / 1.5 - 4 * (doses - _best_dose(z)) ** 2


PROBLEMS: dict[Name, LatentProblem] = {
    "circle": LatentProblem("regression", 1, _angles(1), _circle_target),
    "swiss_roll": LatentProblem("regression", 2, _roll, _roll_target),
    "torus": LatentProblem("regression", 2, _angles(2), _torus_target),
    "sphere": LatentProblem("regression", 4, _sphere(4), _sphere_target),
    "cube": LatentProblem("regression", 8, _cube, _cube_target),
    "besov": LatentProblem("regression", 2, _angles(2), _kink_and_bump),
    "two_class": LatentProblem("classification", 2, _angles(2), _class_probability, noise=0),
    "bandit": LatentProblem("bandit", 3, _sphere(3), _action_rewards, noise=0.5),
    "dose": LatentProblem("dose", 3, _sphere(3), _best_dose, noise=0.3),
    "ring": LatentProblem("distribution", 2, _ring, noise=0),
    "banana": LatentProblem("distribution", 4, _banana, noise=0),
}
