"""Runs `distribution` jobs."""

from dataclasses import replace

import pandas as pd

from app.tasks.contract import Outcome, Source, Task, Work
from app.tasks.distribution.schemas import DistributionResult, DistributionSpec
from app.tasks.fitting import EXAMPLE
from lowfold.card import ModelCard, SavedModel
from lowfold.distribution.clocks import find_clocks
from lowfold.distribution.distance_curve import measure_distance_curve
from lowfold.distribution.fit import train_generator
from lowfold.distribution.report import copying_notices, report
from lowfold.distribution.table import Form, read_table, require_rows
from lowfold.distribution.withholding import guard
from lowfold.errors import InvalidInput
from lowfold.fitting.columns import Columns, card_columns
from lowfold.frames.columns import with_columns
from lowfold.risk_curve import NO_RISK_CURVE
from lowfold.storage import pack

MOST_OTHER_COLUMNS = 200
"""So many of the columns that are not generated are read, in case one names each row's person."""


def _check(spec: DistributionSpec, source: Source) -> DistributionSpec:
    columns = Columns(source.columns, spec)
    columns.require_groups()
    features = columns.features(may_double=("group",))
    columns.expand("identifiers", spec.identifiers or [])
    require_rows(source.n_rows)
    width = sum(c.n_distinct if columns.type_of(c) == "category" else 1 for c in features)
    if spec.latent_dim is not None and spec.latent_dim > width:
        raise InvalidInput(
            "bad_latent_dim",
            f"`latent_dim` is {spec.latent_dim}, but the columns span at most {width} dimensions.",
        )
    return spec


def _read(
    spec: DistributionSpec, columns: Columns, work: Work
) -> tuple[pd.DataFrame, list[str], Form]:
    """Return the table, its features, and the form to fit. Its other columns tell the persons."""
    features = columns.features(may_double=("group",))
    stated = columns.expand("identifiers", spec.identifiers or [])
    types = columns.to_read([*features, *stated])
    others = [c for c in work.columns if c.name not in types and c.type in ("category", "integer")]
    frame = work.read(types | columns.to_read(others[:MOST_OTHER_COLUMNS]))
    form = Form(
        structure=spec.structure,
        latent_dim=spec.latent_dim,
        named=columns.named(),
        group=spec.group,
        training=spec.training,
        identifiers=None if spec.identifiers is None else [column.name for column in stated],
        categorical=columns.categorical(),
    )
    return frame, [column.name for column in features], form


def _run(spec: DistributionSpec, work: Work) -> Outcome:
    control, columns = spec.control(work), Columns(work.columns, spec)
    frame, features, form = _read(spec, columns, work)
    as_given = {*form.categorical, *(form.identifiers or ())}
    clocks, unread = find_clocks(frame, [name for name in features if name not in as_given])
    frame = with_columns(frame, {clock.name: clock.steps(frame[clock.name]) for clock in clocks})
    control.part(0.0, 0.02, "measuring the geometry")
    table = read_table(frame, features, form, spec.options(), control)
    end = 0.7 if spec.risk_curve else 0.9
    trained = train_generator(table, form, control.part(0.02, end))
    control.part(end, end + 0.1, "comparing with held-out rows")
    table = replace(table, learn=trained.learnt)
    guarded = guard(table, trained.model)
    trained, model = replace(trained, model=guarded.measured), replace(guarded.model, clocks=clocks)
    fidelity, curve = report(table, trained, spec.confidence), None
    warnings = [*unread, *table.warnings, *guarded.warnings, *copying_notices(fidelity)]
    if spec.risk_curve:
        curving = control.part(0.8, 1.0, "measuring the risk curve")
        curve = measure_distance_curve(table, trained, spec.confidence, curving)
        warnings += [] if curve else [NO_RISK_CURVE]
    result = DistributionResult(
        **vars(fidelity),
        n_rows=len(table.learn),
        n_test=len(table.test),
        structure="subspace" if trained.is_subspace else "full",
        subspace_dim=trained.latent_dim,
        training=trained.training,
        autoregressive=trained.is_autoregressive,
        identifiers=list(table.identifiers.names),
        rules=table.rules.describe(),
        critic_steps=trained.critic_steps,
        training_curve=trained.curve,
        risk_curve=curve,
        geometry=table.geometry,
    )
    generated = card_columns(table.names, columns.to_read(work.columns))
    card = ModelCard(task=spec.task, columns=[], targets=generated, generates=True)
    return Outcome(result, [*warnings, *control.notices()], SavedModel(card, *pack(model)))


DISTRIBUTION = Task(
    name="distribution",
    spec=DistributionSpec,
    result=DistributionResult,
    example={"task": "distribution", **EXAMPLE},
    check=_check,
    run=_run,
)
