"""Ranks the representations of a table by how well a small closed-form fit does on each."""

from collections.abc import Sequence
from dataclasses import dataclass

from lowfold.control import Control, Effort
from lowfold.learners.kernel import KernelConfiguration, tune_kernel
from lowfold.learners.protocol import Ranked
from lowfold.learners.sample import LabelledSample
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation, fitted


@dataclass(frozen=True)
class RankingPreset:
    n_rows: int
    n_centres: int
    n_tuned: int
    """A finer search finds the representation that suits this small fit, and the networks then do
    worse."""


PRESETS: dict[Effort, RankingPreset] = {
    "fast": RankingPreset(n_rows=700, n_centres=96, n_tuned=1),
    "standard": RankingPreset(n_rows=1200, n_centres=160, n_tuned=2),
    "thorough": RankingPreset(n_rows=3000, n_centres=160, n_tuned=2),
}


def rank_representations(
    variants: Sequence[Representation], features: Features, sample: LabelledSample, control: Control
) -> list[Ranked]:
    """Return the best settings found for each variant, best first."""
    preset = PRESETS[control.effort]
    sample = sample.at_most(preset.n_rows)
    tried: dict[Representation, Ranked] = {}

    def judge(representation: Representation) -> Ranked:
        if representation not in tried:
            start = KernelConfiguration(preset.n_centres)
            if best := min(tried.values(), key=_error, default=None):
                start = KernelConfiguration(
                    start.n_centres, start.shape, best.log_width, best.log_penalty
                )
            tuned = tune_kernel(start, fitted(representation, features)(sample.rows), sample)
            kernel = tuned.configuration
            tried[representation] = Ranked(
                representation, tuned.error, kernel.log_width, kernel.log_penalty
            )
        return tried[representation]

    ranking: list[Ranked] = []
    for i, variant in enumerate(variants):
        if ranking and control.late():
            break
        ranking.append(min(map(judge, variant.starts(features)), key=_error))
        control.tell(0.7 * (i + 1) / len(variants))
    ranking.sort(key=_error)
    n_tuned = 0
    for i, ranked in enumerate(ranking):
        if n_tuned == preset.n_tuned or control.late():
            break
        if better := ranked.representation.tune(features, lambda nearby: judge(nearby).error):
            ranking[i], n_tuned = judge(better), n_tuned + 1
    return sorted(ranking, key=_error)


def _error(ranked: Ranked) -> float:
    return ranked.error
