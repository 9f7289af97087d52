"""Tries the learners on some rows, and blends them."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.control import Control, CurvePoint
from lowfold.learners import exact_kernel
from lowfold.learners.atlas.learner import try_atlas
from lowfold.learners.kernel import Tuned, settle_kernel, try_kernel
from lowfold.learners.linear import try_additive, try_linear
from lowfold.learners.neural import NeuralRecipe, race, try_neural
from lowfold.learners.options import Setting
from lowfold.learners.sample import Candidate, Recipe, Sample
from lowfold.representations.feature_map import Lens
from lowfold.representations.features import Viewer
from lowfold.selection.blend import Blend, Component, blend_weights
from lowfold.selection.ranking import rank_lenses

KERNEL_CENTRES = {"fast": 400, "standard": 1000, "thorough": 2500}
VIEWED_ROWS = {"fast": 0, "standard": 4000, "thorough": 10_000}
"""Rows times the views that get a kernel. Few rows cannot tell views apart, so all are blended."""
FAR_BEHIND = 3.0
"""A view that screens at this many times the best one's squared error gets none."""
HIGHEST_CHARTED = {"fast": 5, "standard": 9, "thorough": math.inf}
"""In more dimensions than this, charts rarely earn their time."""
FEW_ROWS = 2000
"""Up to here a kernel usually beats hurried networks, and so gets most of a short budget."""
NOISELESS = 1e-4
"""Below this share of the variance left unexplained, bfloat16's rounding would show."""
RESIDUAL_POSITIONS = 16
"""Principal axes that a ConvResNet reads. Its cost grows as their square."""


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


def run_trial(setting: Setting, sample: Sample, control: Control) -> Trial:
    options, viewer = setting.options, Viewer(setting.encoder, sample.rows, sample.targets)
    blends = options.network == "auto" and not options.single_network
    linear = try_linear(viewer, sample, control.part(0.0, 0.05, "fitting the linear baseline"))
    comparing = control.first_call(0.05, 0.15, "comparing views of the columns", 0.6)
    ranked = rank_lenses(viewer, _bases(setting, viewer), sample, comparing)
    candidates: list[Candidate] = []
    curve: list[CurvePoint] = []
    if blends:
        share = 0.75 if len(sample) <= FEW_ROWS else 0.4
        solving = control.first_call(0.15, 0.25, "fitting kernels", share)
        candidates += [linear, *_kernels(ranked, viewer, sample, solving)]
        ramped = viewer.is_narrow and len(viewer.fit(Lens(ramps=True)).ramp_columns)
        if ramped and not setting.sharp and not solving.late():
            candidates.append(try_additive(viewer, sample, solving))
    charting = control.part(0.25, 1.0 if options.network == "atlas" else 0.35, "fitting the atlas")
    lens, dim = ranked[0].kernel.lens, setting.scaling.intrinsic_dim
    charts = blends and sample.mix is None and dim <= HIGHEST_CHARTED[control.effort]
    if options.network == "atlas" or (charts and not charting.late()):
        rival = min((sample.squared_error(one.out_of_fold) for one in candidates), default=math.inf)
        candidates.append(try_atlas(lens, viewer, sample, dim, charting, rival))
    if options.network != "atlas" and not (len(candidates) > 1 and control.late()):
        starts = _starts(setting, ranked, viewer)
        recipe = race(
            starts, candidates, viewer, sample, control.part(0.35, 0.6, "choosing settings")
        )
        networks, curve = try_neural(recipe, viewer, sample, control.part(0.6, 1.0, "training"))
        candidates.append(networks)
    blend, kept, out_of_fold = blended(candidates, sample, setting)
    guide = max(zip(blend.components, kept, strict=True), key=lambda pair: pair[0].share)[1]
    baseline = blended([linear], sample, None)[0]
    return Trial(blend, tuple(one.recipe for one in kept), out_of_fold, baseline, guide, curve)


def blended(
    candidates: list[Candidate], sample: Sample, setting: Setting | None
) -> tuple[Blend, list[Candidate], Tensor]:
    """Return the blend, the candidates in it, and its scores out of fold."""
    weights, offset, shares = blend_weights([one.out_of_fold for one in candidates], sample)
    if setting and setting.options.single_network:
        weights, offset = torch.ones_like(weights), torch.zeros_like(offset)
    kept = [i for i, share in enumerate(shares) if share > 0]
    components, out_of_fold = [], offset
    for i in kept:
        one = candidates[i]
        parts = (one.recipe.family, str(one.recipe.lens), one.view, one.predictor)
        components.append(Component(*parts, weights[i], shares[i]))
        out_of_fold = out_of_fold + weights[i] * one.out_of_fold
    blend = Blend(tuple(components), offset, setting.score_limits() if setting else None)
    return blend, [candidates[i] for i in kept], blend.clipped(out_of_fold)


def _bases(setting: Setting, viewer: Viewer) -> list[Lens]:
    limits = setting.options.constraints
    if limits.max_nonzero is not None:
        # A rotation would be a dense layer that the count leaves out.
        return [Lens()]
    return [lens for lens in viewer.bases() if limits.lipschitz is None or not lens.bends]


def _kernels(
    ranked: list[Tuned], viewer: Viewer, sample: Sample, control: Control
) -> list[Candidate]:
    n_centres = KERNEL_CENTRES[control.effort]
    # A kernel for classes takes about three times as long to tune.
    n_views = VIEWED_ROWS[control.effort] // (len(sample) * (3 if sample.is_classes else 1))
    best = ranked[: max(n_views, 1)]
    starts = [one.kernel for one in best if one.error <= FAR_BEHIND * ranked[0].error]
    # On a long, narrow table the networks win, and a bump a row would only slow predictions.
    most_exact = n_centres if viewer.is_narrow else exact_kernel.MOST_ROWS[control.effort]
    exact = sample.is_classes and len(sample) <= most_exact
    if whole := viewer.without_loss(starts[0].lens):
        starts = [replace(starts[0], lens=whole), *(starts[1:] if exact else starts)]
    found: list[Candidate] = []
    for start in starts:
        if control.late():
            break
        view = viewer.fit(start.lens)
        own = exact_kernel.try_exact_kernel(start.lens, view, sample, control) if exact else None
        if not own:
            recipe = settle_kernel(replace(start, n_centres=n_centres), view, sample, control)
            own = try_kernel(recipe, view, sample)
        found.append(own)
    return found


def _starts(setting: Setting, ranked: list[Tuned], viewer: Viewer) -> list[NeuralRecipe]:
    options, scaling, lens = setting.options, setting.scaling, ranked[0].kernel.lens
    size = scaling.sparse() if options.sizing == "theory" else scaling.dense()
    if options.constraints.lipschitz is not None:
        # Each further layer loosens the certificate, and so costs slope that the fit could use.
        size = replace(size, depth=2)
    start = NeuralRecipe(setting, "feedforward", lens, size, precise=ranked[0].error < NOISELESS)
    if options.network == "convresnet":
        if not viewer.is_narrow and lens.basis == "columns" and not options.constraints.max_nonzero:
            lens = Lens("standardised")
        lens = replace(lens, rank=min(lens.rank, RESIDUAL_POSITIONS))
        return [replace(start, family="convresnet", lens=lens, size=scaling.residual())]
    if viewer.is_narrow and not options.single_network:
        return [start, replace(start, lens=Lens(ramps=True))]
    return [start]
