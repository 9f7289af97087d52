"""What a construction found."""

from collections.abc import Iterator

from app.reports.findings.geometry import dimension_figure
from app.reports.finished import Finished
from app.reports.wording import apart, count, interval, quoted
from app.tasks.construction.schemas import ConstructionResult, ConstructionSpec
from lowfold.construction.search import Limit

ConstructionJob = Finished[ConstructionSpec, ConstructionResult]

REMEDIES: dict[Limit, str] = {
    "rows": "The rows are too sparse for that error, so add rows or allow a larger one.",
    "dimension": "The rows are far too few for so many dimensions, so use fewer columns, or "
    "regression.",
    "noise": "The target is too noisy or rough for that error, so allow a larger one or use "
    "regression.",
    "size": "The network reached its limit of size, so allow a larger error.",
    "time": "The time ran out, so allow more time or a larger error.",
}


def summary(job: ConstructionJob) -> Iterator[str]:
    spec, result = job.spec, job.result
    yield (
        f"The network {'met' if result.epsilon_met else 'missed'} the allowed error (epsilon) of "
        f"{spec.epsilon:.12g} in {quoted(spec.target)}: its largest error on "
        f"{count(result.n_test, 'row')} kept aside for testing is "
        f"{apart(result.max_error, spec.epsilon)}."
    )
    within = interval(result.within_epsilon, spec.confidence, share=True)
    unproved = ", but a new row may still be worse" * result.epsilon_met
    yield f"The share of rows within epsilon is {within}{unproved}."
    size = result.architecture
    if result.limited_by:
        yield REMEDIES[result.limited_by]
    elif size.network == "convresnet":
        yield (
            f"It is a convolutional residual network of {count(size.blocks, 'block')}, with up to "
            f"{count(size.channels, 'channel')} and filters of size {size.filter_size}."
        )
    else:
        yield f"It has {count(size.n_nonzero, 'weight')} in {count(size.depth, 'layer')}."


def figures(job: ConstructionJob) -> Iterator[tuple[str, str]]:
    result = job.result
    yield "Largest error", apart(result.max_error, job.spec.epsilon)
    yield "Allowed error (epsilon)", f"{job.spec.epsilon:.12g}"
    yield "Rows within epsilon", interval(result.within_epsilon, share=True)
    yield "Average error (MAE)", interval(result.metrics.mae)
    size = result.architecture
    if size.network == "convresnet":
        yield "Residual blocks", f"{size.blocks:,}"
        yield "Channels", f"{size.channels:,}"
        yield "Filter size", f"{size.filter_size:,}"
    yield "Nonzero weights", f"{size.n_nonzero:,}"
    yield "Layers", f"{size.depth:,}"
    yield dimension_figure(result.geometry.intrinsic_dim, result.geometry.ambient_dim)
