"""Fits and measures one head.

Validation chooses the settings, and its held-out scores give the metrics and scale the prediction
intervals. Last, the chosen settings are fitted again to every row.
"""

from dataclasses import dataclass

from lowfold.control import Control
from lowfold.learners.options import Setting
from lowfold.preprocessing.targets import NumberTargets
from lowfold.risk_curve import NO_RISK_CURVE
from lowfold.selection.refit import finish
from lowfold.selection.space import SearchSpace
from lowfold.supervised.assessment import Assessment, assess
from lowfold.supervised.calibration.conformal import fit_bands
from lowfold.supervised.calibration.quantiles import fit_quantiles
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecasting.later_rows import TimeStudy, study_time
from lowfold.supervised.forecasting.limits import with_cap_on_blend
from lowfold.supervised.head import Head, end_levels
from lowfold.supervised.importance.layout import ColumnLayout
from lowfold.supervised.importance.measure import held_out_importance
from lowfold.supervised.learning_curve import measure_risk_curve
from lowfold.supervised.lipschitz import lipschitz_bounds
from lowfold.supervised.marginal import fit_marginal
from lowfold.supervised.metrics import Metrics
from lowfold.supervised.pooling import Figures, HeldOut
from lowfold.supervised.validation import Validation, validate, whole_sample


@dataclass(frozen=True)
class Measurement:
    validation: Validation
    study: TimeStudy | None
    assessment: Assessment

    @property
    def leading_metrics(self) -> Metrics:
        """Those of the latest rows, where the target moves with a date."""
        return (self.study.later_rows if self.study else self.assessment).metrics


def measure_head(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> Measurement:
    searching = 0.85 if data.timelines else 0.99
    validation = validate(data, setting, space, control.part(0.0, searching))
    testing = control.part(searching, 1.0, "measuring the error").without_curve()
    study = study_time(data, setting, validation, space, testing.as_one_stage())
    judged, blocks = (study.validation, study.blocks) if study else (validation, None)
    assessment = assess(data, judged, setting.options.confidence, blocks)
    return Measurement(validation, study, assessment)


def fit_head(
    data: EncodedTable,
    layout: ColumnLayout,
    setting: Setting,
    levels: tuple[float, ...],
    space: SearchSpace,
    control: Control,
) -> tuple[Head, Figures]:
    options = setting.options
    fitting = control.part(0.0, 0.85 if options.risk_curve else 1.0)
    searching = 0.65 if levels else 0.7
    measured = measure_head(data, setting, space, fitting.part(0.0, searching))
    validation, study, assessment = measured.validation, measured.study, measured.assessment
    warnings = [*study.notices] if study else []

    measuring = fitting.part(searching, 0.75, "measuring the error")
    importance = held_out_importance(data, layout, validation, options.confidence, measuring)
    calibration, bands, quantiles = study.calibration if study else validation, None, None
    if isinstance(data.target, NumberTargets):
        bands = fit_bands(data, calibration, options.confidence, control)
    if levels:
        quantiles = fit_quantiles(data, setting, calibration, levels, measuring)
        warnings += quantiles.warnings

    everything = whole_sample(data, control)
    finishing = fitting.part(0.75, 1.0, "training on all rows")
    blend, n_learnt = finish(validation.chosen, setting, everything, finishing)
    risk_curve = None
    if options.risk_curve:
        curving = control.part(0.85, 1.0, "measuring the risk curve")
        if (risk_curve := measure_risk_curve(data, setting, validation, curving)) is None:
            warnings.append(NO_RISK_CURVE)

    judged = (study or measured).validation
    known, values = judged.known, data.values(judged.scores)
    target, served = data.target, blend
    if study and study.scatter and not options.single_network:
        target, served = with_cap_on_blend(data, blend)
    head = Head(
        target,
        data.loss,
        served,
        bands,
        quantiles=quantiles.quantiles if quantiles else None,
        forecast=study.forecast(data, setting, served) if study else None,
        marginal=fit_marginal(data, (*end_levels(options.confidence), *levels)),
    )
    return head, Figures(
        n_rows=n_learnt,
        metrics=assessment.metrics,
        by_target=assessment.by_target,
        baseline=assessment.baseline,
        difference=assessment.difference,
        held_out=HeldOut(
            data.positions[known], judged.tested[known], data.truth[known], values[known]
        ),
        later_rows=study.later_rows if study else None,
        quantiles=quantiles.metrics if quantiles else [],
        lipschitz=lipschitz_bounds(blend, setting, data.rows),
        curve=validation.trials[0].curve,
        risk_curve=risk_curve,
        importance=importance,
        profiles=layout.profiles({entry.region.profile for entry in importance if entry.region}),
        warnings=warnings,
    )
