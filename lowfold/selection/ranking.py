"""Ranks the views of a table by how well a small closed-form fit does on each."""

from dataclasses import replace

from lowfold.control import Control
from lowfold.learners.kernel import KernelRecipe, Tuned, tune_kernel
from lowfold.learners.ridge import descend
from lowfold.learners.sample import Sample
from lowfold.representations.feature_map import MOST_AXES, Lens
from lowfold.representations.features import Viewer

RANKS = (4, 6, 8, 12, 16, 24, 32, 48, 64, MOST_AXES)
SCREEN_ROWS = {"fast": 700, "standard": 1200, "thorough": 3000}
SCREEN_CENTRES = {"fast": 96, "standard": 160, "thorough": 160}
BASES_REFINED = {"fast": 1, "standard": 2, "thorough": 2}
"""A finer search finds the view that suits this small fit, and the networks then do worse."""


def rank_lenses(viewer: Viewer, bases: list[Lens], sample: Sample, control: Control) -> list[Tuned]:
    """Return the best lens found on each basis, best first."""
    sample = sample.at_most(SCREEN_ROWS[control.effort])
    tried: dict[Lens, Tuned] = {}

    def screen(lens: Lens) -> Tuned:
        if lens not in tried:
            start = KernelRecipe(lens, SCREEN_CENTRES[control.effort])
            if tried:
                start = replace(min(tried.values(), key=_error).kernel, lens=lens)
            tried[lens] = tune_kernel(start, viewer.fit(lens)(sample.rows), sample)
        return tried[lens]

    def refine(lens: Lens) -> Tuned:
        ranks = sorted({min(rank, viewer.n_axes(lens)) for rank in RANKS})

        def whitened(power: float) -> Lens:
            return replace(lens, whitening=power)

        def cut(position: float) -> Lens:
            return replace(lens, rank=ranks[int(position)])

        lens = whitened(descend(lambda p: screen(whitened(p)).error, lens.whitening, 0.25, (0, 1)))
        if lens.whitening == 0:
            # Unwhitened, the last axes do no harm. Only this small fit cannot use them.
            return screen(cut(len(ranks) - 1))
        bounds = (0, len(ranks) - 1)
        return screen(
            cut(descend(lambda i: screen(cut(i)).error, ranks.index(lens.rank), 1, bounds))
        )

    found: list[Tuned] = []
    for i, base in enumerate(bases):
        if found and control.late():
            break
        found.append(min(map(screen, _starts(base, viewer.n_axes(base))), key=_error))
        control.tell(0.7 * (i + 1) / len(bases))
    found.sort(key=_error)
    rotated = [i for i, one in enumerate(found) if _has_axes(one.kernel.lens, viewer)]
    for i in rotated[: BASES_REFINED[control.effort]]:
        if not control.late():
            found[i] = refine(found[i].kernel.lens)
    return sorted(found, key=_error)


def _starts(base: Lens, n_axes: int) -> list[Lens]:
    if base.rank == 0 or n_axes == 0:
        return [base]
    if base.basis == "spectrum":
        return [replace(base, rank=min(24, n_axes), whitening=0.5)]
    plain = replace(base, rank=n_axes)
    if base.basis in ("shared_unit", "grid"):
        return [plain]
    return [plain, replace(base, rank=min(24, n_axes), whitening=0.75)]


def _has_axes(lens: Lens, viewer: Viewer) -> bool:
    return lens.rank > 0 and viewer.n_axes(lens) > 0


def _error(screened: Tuned) -> float:
    return screened.error
