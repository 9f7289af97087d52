"""What a model achieves without the columns that seem to give its target away."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from lowfold.errors import Notice, quoted
from lowfold.spelling import number_text
from lowfold.supervised.leaks.find import Leak, leak_notice
from lowfold.supervised.metrics import Metrics, RegressionMetrics

M = TypeVar("M", bound=Metrics)


@dataclass(frozen=True)
class WithoutLeaks(Generic[M]):
    """The columns that seem to give the target away, and the figures without them."""

    leaks: list[Leak]
    """Each column, and why it is suspected. The model still uses them."""
    metrics: M | None
    """Those of a second fit, which left them out. Null if that leaves nothing to learn from."""
    target: str | None = None
    """Of several targets, the one that loses most without them. The metrics are its own."""


def leak_warning(found: WithoutLeaks[Metrics]) -> Notice:
    metrics, them = found.metrics, "it" if len(found.leaks) == 1 else "them"
    if metrics is None:
        figure = "nothing is left to learn from"
    elif isinstance(metrics, RegressionMetrics):
        of = f" of {quoted(found.target)}" if found.target else ""
        figure = f"the RMSE{of} is {number_text(float(f'{metrics.rmse.estimate:.4g}'))}"
        figure += f" and R² is {metrics.r2.estimate:.2f}" if metrics.r2 else ""
    elif metrics.auc and metrics.average_precision:
        figure = (
            f"the AUC is {metrics.auc.estimate:.2f}, the average precision "
            f"{metrics.average_precision.estimate:.0%} and the accuracy "
            f"{metrics.accuracy.estimate:.1%}"
        )
    else:
        figure = f"the accuracy is {metrics.accuracy.estimate:.1%}"
    return leak_notice(found.leaks, f"Without {them}, {figure}.")
