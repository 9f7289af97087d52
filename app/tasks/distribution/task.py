"""Runs `distribution` jobs."""

from app.tasks.contract import Outcome, Source, Task, Work
from app.tasks.distribution.schemas import DistributionResult, DistributionSpec
from app.tasks.fitting import EXAMPLE
from lowfold.card import ModelCard, SavedModel
from lowfold.distribution.distance_curve import measure_distance_curve
from lowfold.distribution.fit import train_generator
from lowfold.distribution.report import copying_notices, report
from lowfold.distribution.table import Form, read_table, require_rows
from lowfold.errors import InvalidInput
from lowfold.fitting.columns import Columns, card_columns
from lowfold.risk_curve import NO_RISK_CURVE
from lowfold.storage import pack


def _check(spec: DistributionSpec, source: Source) -> DistributionSpec:
    columns = Columns(source.columns, spec)
    columns.require_groups()
    features = columns.features(may_double=("group",))
    require_rows(source.n_rows)
    width = sum(c.n_distinct if columns.type_of(c) == "category" else 1 for c in features)
    if spec.latent_dim is not None and spec.latent_dim > width:
        raise InvalidInput(
            "bad_latent_dim",
            f"`latent_dim` is {spec.latent_dim}, but the columns span at most {width} dimensions.",
        )
    return spec


def _run(spec: DistributionSpec, work: Work) -> Outcome:
    control, columns = spec.control(work), Columns(work.columns, spec)
    features = columns.features(may_double=("group",))
    types = columns.to_read(features)
    form = Form(spec.structure, spec.latent_dim, columns.named(), spec.group)
    control.part(0.0, 0.02, "measuring the geometry")
    table = read_table(work.read(types), [c.name for c in features], form, spec.options(), control)
    end = 0.7 if spec.risk_curve else 0.9
    trained = train_generator(table, form, control.part(0.02, end))
    control.part(end, end + 0.1, "comparing with held-out rows")
    fidelity, curve = report(table, trained, spec.confidence), None
    warnings = [*table.warnings, *copying_notices(fidelity)]
    if spec.risk_curve:
        curving = control.part(0.8, 1.0, "measuring the risk curve")
        curve = measure_distance_curve(table, trained, spec.confidence, curving)
        warnings += [] if curve else [NO_RISK_CURVE]
    result = DistributionResult(
        **vars(fidelity),
        n_rows=len(table.learn),
        n_test=len(table.test),
        structure="subspace" if trained.is_subspace else "full",
        subspace_dim=len(trained.model.generator.space.spreads),
        critic_steps=trained.critic_steps,
        training_curve=trained.curve,
        risk_curve=curve,
        geometry=table.geometry,
    )
    generated = card_columns((column.name for column in trained.model.columns), types)
    card = ModelCard(
        task=spec.task,
        columns=[],
        targets=generated,
        generates=True,
        holds_training_rows=trained.model.needs_row_hashes(),
    )
    return Outcome(result, [*warnings, *control.notices()], SavedModel(card, *pack(trained.model)))


DISTRIBUTION = Task(
    name="distribution",
    spec=DistributionSpec,
    result=DistributionResult,
    example={"task": "distribution", **EXAMPLE},
    check=_check,
    run=_run,
)
