"""Tries the learners on some rows, blends them, and later refits what was chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from app.estimators.arrays import in_batches
from app.estimators.control import Control, CurvePoint
from app.estimators.encoding.encoder import Encoder
from app.estimators.encoding.views import Lens, Viewer
from app.estimators.supervised import neural
from app.estimators.supervised.blend import Blend, Component, blend_weights
from app.estimators.supervised.kernel import try_kernel, tune_kernel
from app.estimators.supervised.lenses import Screened, rank_lenses
from app.estimators.supervised.linear import try_linear
from app.estimators.supervised.sample import Candidate, Recipe, Sample

KERNEL_CENTRES = {"fast": 400, "standard": 1000, "thorough": 2500}
NOISELESS = 1e-4
"""Below this share of the variance left unexplained, bfloat16's rounding would show."""


@dataclass(frozen=True)
class Trial:
    """What was learnt from one set of rows."""

    blend: Blend
    recipes: tuple[Recipe, ...]
    """One for each of the blend's components."""
    out_of_fold: Tensor
    baseline: Blend
    guide: Candidate
    """The learner with the largest share."""
    curve: list[CurvePoint]


def run_trial(encoder: Encoder, sample: Sample, units: Tensor, control: Control) -> Trial:
    viewer = Viewer(encoder, sample.rows, sample.targets)
    linear = try_linear(viewer, sample, control.part(0.0, 0.05, "fitting the linear baseline"))
    ranked = rank_lenses(viewer, sample, control.part(0.05, 0.2, "comparing views of the columns"))
    candidates = [
        linear,
        *_kernels(ranked, viewer, sample, control.part(0.2, 0.3, "fitting kernels")),
    ]
    recipe = _choose_network(ranked, viewer, sample, control.part(0.3, 0.6, "choosing settings"))
    training = control.part(0.6, 1.0, "training")
    networks, curve = neural.try_neural(recipe, viewer, sample, units, training)
    candidates.append(networks)
    blend, kept, out_of_fold = _blended(candidates, sample)
    guide = max(zip(blend.components, kept, strict=True), key=lambda pair: pair[0].share)[1]
    recipes = tuple(candidate.recipe for candidate in kept)
    return Trial(blend, recipes, out_of_fold, _blended([linear], sample)[0], guide, curve)


def refit(trials: Sequence[Trial], encoder: Encoder, sample: Sample, control: Control) -> Blend:
    """Fit each chosen recipe to `sample`. Averaging several trials steadies the choice."""
    plan: dict[Recipe, tuple[Tensor | float, float]] = {}
    for trial in trials:
        for recipe, part in zip(trial.recipes, trial.blend.components, strict=True):
            weight, share = plan.get(recipe, (0.0, 0.0))
            plan[recipe] = (weight + part.weight / len(trials), share + part.share / len(trials))
    viewer = Viewer(encoder, sample.rows, sample.targets)
    components = []
    # The networks come last, since they alone can fit themselves into whatever time is left.
    order = sorted(plan, key=lambda recipe: isinstance(recipe, neural.NeuralRecipe))
    costs = torch.tensor([0] + [10 if isinstance(r, neural.NeuralRecipe) else 1 for r in order])
    marks = (costs.cumsum(0) / costs.sum()).tolist()
    for recipe, start, stop in zip(order, marks, marks[1:], strict=False):
        (weight, share), view = plan[recipe], viewer.fit(recipe.lens)
        predictor = recipe.fit(
            in_batches(view, sample.rows), sample, control.part(start, stop), share
        )
        components.append(
            Component(
                recipe.family, str(recipe.lens), view, predictor, torch.as_tensor(weight), share
            )
        )
    offset = torch.stack([trial.blend.offset for trial in trials]).mean(0)
    return Blend(tuple(sorted(components, key=lambda part: -part.share)), offset)


def _kernels(
    ranked: list[Screened], viewer: Viewer, sample: Sample, control: Control
) -> list[Candidate]:
    n_centres = KERNEL_CENTRES[control.effort]
    few = sample.at_most(2000)
    found: list[Candidate] = []
    for screened in ranked[: 3 if len(sample) <= 500 and control.effort != "fast" else 1]:
        if control.late() or screened.error > 1.3 * ranked[0].error:
            break
        view = viewer.fit(screened.kernel.lens)
        starts = [
            replace(screened.kernel, n_centres=n_centres // 3, shape=shape)
            for shape in ("gaussian", "matern")
        ]
        tuned = [tune_kernel(start, view(few.rows), few, 0.5) for start in starts]
        recipe = min(tuned, key=lambda pair: pair[0])[1]
        found.append(try_kernel(replace(recipe, n_centres=n_centres), view, sample))
    return found


def _choose_network(
    ranked: list[Screened], viewer: Viewer, sample: Sample, control: Control
) -> neural.NeuralRecipe:
    lenses = [ranked[0].kernel.lens]
    if viewer.is_narrow:
        lenses.append(Lens(ramps=True))
    starts = [
        neural.NeuralRecipe(lens, neural.FOR_NUMBERS[0], precise=ranked[0].error < NOISELESS)
        for lens in lenses
    ]
    return neural.race(starts, viewer, sample, control)


def _blended(candidates: list[Candidate], sample: Sample) -> tuple[Blend, list[Candidate], Tensor]:
    weights, offset, shares = blend_weights([one.out_of_fold for one in candidates], sample)
    kept = [i for i, share in enumerate(shares) if share > 0]
    components, out_of_fold = [], offset
    for i in kept:
        one = candidates[i]
        parts = (one.recipe.family, str(one.recipe.lens), one.view, one.predictor)
        components.append(Component(*parts, weights[i], shares[i]))
        out_of_fold = out_of_fold + weights[i] * one.out_of_fold
    return Blend(tuple(components), offset), [candidates[i] for i in kept], out_of_fold
