"""Nuisance models for a small log, which learn from all its rows and have no seed.

A searched model learns from half the rows, and which half is luck. On a small log that luck moves
an effect by up to a standard error, so the search gets a say only where it clearly predicts better.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import linalg, optimize, special
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.losses.log_loss import LEAST_PROBABILITY
from lowfold.policy.actions import Actions, Doses, every_mask
from lowfold.policy.log import Log
from lowfold.policy.nuisances.bases import bases_of
from lowfold.policy.nuisances.evidence import mixed
from lowfold.policy.nuisances.left_out import fit_left_out
from lowfold.policy.nuisances.propensities import LUCK, Propensities, n_draws

MOST_POOLED = 5000
"""On more rows than this, the searched models are steady enough and often the better."""
CONTRAST_COLUMNS = 48
"""What one basis may spend on how the actions differ. More fit finer effects, and cost more."""
SLIGHT_GAIN = 0.05
"""A search that saves only this share of an effect's variance is not worth the seed's noise."""


class Pool:
    """Scores each row by fits to all the others, but for those of its group."""

    def __init__(self, log: Log, actions: Actions) -> None:
        self._log, self._actions, self._groups = log, actions, log.data.groups
        self._mask = actions.mask(log.logged).double().numpy()
        seen = self._mask * log.observed[:, None]
        rewards = log.reward.outputs(log.rewards[:, None]).numpy()[:, 0] * log.observed
        # Only a column that moves the reward can confound it, so all the models share one screen.
        beyond_actions = rewards - seen @ np.linalg.lstsq(seen, rewards, rcond=1e-6)[0]
        self._bases = bases_of(log.data.rows, beyond_actions, self._groups)

    def heads(self, values: Tensor, weights: Floats, searched: Tensor) -> Tensor:
        """Fit the rows that have a weight, and judge the search by the variance of weighted scores.

        Shapes: (rows, 1), (rows,), (rows, heads) -> (rows, heads).
        """
        counted = weights > 0
        responses = values.double().numpy() * counted[:, None]
        steady = self._ridge_heads(responses, counted)

        def squares(heads: Floats) -> Floats:
            return np.asarray(np.square(weights * ((heads * self._mask).sum(1) - responses[:, 0])))

        contrasts = steady[:, 1:] @ every_mask(self._actions)[:, 1:].numpy().T
        variance = squares(steady).mean() + contrasts.var(0).sum()
        doubt = float(SLIGHT_GAIN * variance) + 1e-30
        heads = mixed(steady, searched.double().numpy(), squares, self._groups, doubt)
        return torch.from_numpy(heads).float()

    def propensities(self, searched: Propensities) -> Propensities:
        """Estimate them afresh. What is supported stays as the served rule has it."""
        given = self._actions.find(self._log.logged)
        rows = np.arange(len(given))
        doubt = LUCK / n_draws(self._log, rows)
        shares = np.bincount(given) / len(given)
        # A stray that got an action beyond its border must not get an endless weight.
        is_open = searched.model.open(self._log.data.rows).numpy()
        is_open[rows, given] = True
        shut = np.where(is_open, 0.0, np.log(LEAST_PROBABILITY))

        def losses(logits: Floats) -> Floats:
            return np.asarray(-special.log_softmax(logits + shut, axis=1)[rows, given])

        logits = _calibrated(self._discriminants(given, shares), shut, given, shares)
        if self._log.clusters:
            # The marginal likelihood counts rows, and would believe a chance split of few clusters.
            logits = mixed(0 * logits + np.log(shares), logits, losses, self._groups, doubt)
        other = searched.every.clamp_min(LEAST_PROBABILITY).log().numpy()
        logits = mixed(logits, other, losses, self._groups, doubt)
        every = torch.from_numpy(logits + shut).softmax(1)
        every = every.maximum(searched.model.floors * torch.from_numpy(searched.supported))
        return replace(searched, every=every, logged=every.numpy()[rows, given])

    def _ridge_heads(self, responses: Floats, counted: Flags) -> Floats:
        """Each basis is fitted once for the level that actions share, and once for contrasts."""
        n_rows, every = len(counted), np.eye(self._mask.shape[1])
        contrasts = linalg.orth(every[:, 1:] @ self._mask[:, 1:].T @ self._mask[:, 1:], 1e-9).T
        width = CONTRAST_COLUMNS // len(contrasts)
        terms = [(np.ones((n_rows, 1)), every), *((basis, every[:1]) for basis in self._bases)]
        terms += [(basis[:, :width], contrasts) for basis in self._bases if width]
        mask = self._mask * counted[:, None]
        blocks = [
            np.einsum("nh,nb->nhb", mask @ heads.T, basis).reshape(n_rows, -1)
            for basis, heads in terms
        ]
        fits = fit_left_out(blocks, responses, self._groups).coefficients_without(0)
        parts = np.split(fits, np.cumsum([block.shape[1] for block in blocks[:-1]]), axis=1)
        scores = np.zeros_like(mask)
        for part, (basis, heads) in zip(parts, terms, strict=True):
            scores += np.einsum("nhb,nb->nh", part.reshape(n_rows, len(heads), -1), basis) @ heads
        return np.asarray(scores)

    def _discriminants(self, given: Integers, shares: Floats) -> Floats:
        """Regress on the actions' codes, which gives the logits to first order. (rows, actions)."""
        is_dose = isinstance(self._actions, Doses)
        codes = every_mask(self._actions)[:, 1 : 2 if is_dose else None].double().numpy()
        codes = codes - shares @ codes
        roots = np.sqrt(shares)[:, None]
        codes = linalg.orth(codes * roots, 1e-6) / roots
        blocks = [np.ones((len(given), 1)), *self._bases]
        ridge = fit_left_out(blocks, codes[given], self._groups)
        return np.asarray((codes[given] - ridge.residuals) @ codes.T)


def _calibrated(scores: Floats, shut: Floats, given: Integers, shares: Floats) -> Floats:
    """Fit an offset for each action, and a slope that stays near one unless the rows insist."""
    marks = np.eye(len(shares))[given]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        slope = parameters[0]
        logs = special.log_softmax(slope * scores + parameters[1:] + shut, axis=1)
        misfit = np.exp(logs) - marks
        gradient = np.r_[(misfit * scores).sum() + slope - 1, misfit.sum(0)]
        return (slope - 1) ** 2 / 2 - (logs * marks).sum(), gradient

    bounds = [(0.0, np.inf)] + [(-np.inf, np.inf)] * len(shares)
    start = np.r_[1, np.log(shares)]
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.asarray(best[0] * scores + best[1:])
