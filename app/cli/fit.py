"""`lowfold fit`. Each option is the field of the spec with the same name."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import BadParameter, Option

from app.cli.options import (
    LOCAL_URL,
    File,
    Read,
    Url,
    at_commas,
    by_action,
    fields,
    in_a_folder,
    json_or_text,
    query,
)
from app.cli.terminal import say

TaskName = Literal[
    "regression",
    "classification",
    "geometry",
    "construction",
    "distribution",
    "policy",
    "policy_evaluation",
]
Names = list[str] | None
Text = str | None


def _columns(about: str) -> Any:
    return Option(metavar="COLUMNS", help=about, rich_help_panel="Columns")


def _column(about: str) -> Any:
    return Option(metavar="COLUMN", help=about, rich_help_panel="Columns")


def _numbers(about: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=about, rich_help_panel="Predicting a number")


def _labels(about: str, metavar: str) -> Any:
    return Option(metavar=metavar, help=about, rich_help_panel="Predicting one of two labels")


def _policy(about: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=about, rich_help_panel="Policies")


def _generating(about: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=about, rich_help_panel="Generating rows")


def fit(
    file: File,
    task: Annotated[
        TaskName | None,
        Option(
            metavar="NAME",
            help="geometry or distribution; or regression, classification, construction, policy "
            "or policy_evaluation, which follow from the other options.",
        ),
    ] = None,
    target: Annotated[Names, _columns("What to predict.")] = None,
    features: Annotated[Names, _columns("What to learn from. A policy needs them.")] = None,
    exclude: Annotated[Names, _columns("What to leave out.")] = None,
    categorical: Annotated[Names, _columns("Numbers to treat as categories.")] = None,
    group: Annotated[Text, _column("Rows of one group are held out together.")] = None,
    weight: Annotated[Text, _column("Row weights.")] = None,
    time: Annotated[Text, _column("Judge the model on the latest rows.")] = None,
    split: Annotated[
        Literal["auto", "random"] | None,
        Option(help="auto finds rows that belong together, and holds them out together."),
    ] = None,
    loss: Annotated[Text, _numbers("auto, squared, absolute, poisson or tweedie.", "NAME")] = None,
    exposure: Annotated[Text, _numbers("What the target is proportional to.", "COLUMN")] = None,
    quantiles: Annotated[Names, _numbers("Also predict these: `0.1,0.5,0.9`.", "LEVELS")] = None,
    positive: Annotated[
        Text, _labels("The one of interest. By default, the rarer.", "LABEL")
    ] = None,
    error_costs: Annotated[
        Names, _labels("Such as `false_positive=1,false_negative=20`.", "MISTAKE=COST")
    ] = None,
    epsilon: Annotated[
        float | None, Option(help="Construct a network within this error of the target.")
    ] = None,
    network: Annotated[
        Text,
        Option(
            metavar="KIND",
            help="feedforward or convresnet; without --epsilon, also atlas or auto.",
        ),
    ] = None,
    action: Annotated[Text, _policy("What each row was given.", "COLUMN")] = None,
    reward: Annotated[Text, _policy("What came of it.", "COLUMN")] = None,
    action_type: Annotated[
        Literal["discrete", "continuous"] | None, _policy("Needed where the action is a number.")
    ] = None,
    direction: Annotated[
        Literal["maximize", "minimize"] | None, _policy("Whether more reward is better.")
    ] = None,
    propensity: Annotated[
        Text, _policy("The logged action's probability, or a trial's as a JSON object.", "COLUMN")
    ] = None,
    cost: Annotated[Names, _policy("In the reward's units.", "ACTION=COST")] = None,
    max_share: Annotated[Names, _policy("The most rows that may get it.", "ACTION=SHARE")] = None,
    budget: Annotated[
        float | None, _policy("The most that the costs may average over rows.", "COST")
    ] = None,
    unsupported: Annotated[
        Literal["avoid", "extrapolate"] | None,
        _policy("Whether to give an action where the log never did."),
    ] = None,
    policy_column: Annotated[Text, _policy("Judge the policy in this column.", "COLUMN")] = None,
    model: Annotated[Text, _policy("Judge this stored policy.", "ID")] = None,
    identifiers: Annotated[
        Names, _generating("What names a person or thing. By default they are found.", "COLUMNS")
    ] = None,
    training: Annotated[
        Literal["auto", "transport", "adversarial"] | None, _generating("How the generator learns.")
    ] = None,
    effort: Annotated[
        Literal["fast", "standard", "thorough"] | None, Option(help="Time against accuracy.")
    ] = None,
    time_budget: Annotated[float | None, Option(metavar="SECONDS", help="A soft deadline.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model.")] = None,
    name: Annotated[Text, Option(help="A name for the job and its model.")] = None,
    other: Annotated[
        Names, Option("--set", metavar="FIELD=VALUE", help="Any other field: `smoothness=3`.")
    ] = None,
    read: Read = None,
    report: Annotated[
        Path | None, Option(dir_okay=False, callback=in_a_folder, help="Save the HTML report.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole job.")] = False,
    url: Url = LOCAL_URL,
) -> None:
    """Upload a table, run a task on it, and say what was found.

    It prints the model's id, or the job's where the task makes no model.
    For several COLUMNS or ACTIONs, use commas or repeat the option.
    """
    if not all(math.isfinite(number or 0) for number in (epsilon, budget, time_budget)):
        raise BadParameter("--epsilon, --budget and --time-budget must be finite.")
    trial = json_or_text(propensity or "")
    given = {
        "task": task,
        "target": target,
        "features": features,
        "exclude": exclude,
        "categorical": categorical,
        "group": group,
        "weight": weight,
        "time": time,
        "split": split,
        "loss": loss,
        "exposure": exposure,
        "quantiles": _levels(quantiles) or None,
        "positive": positive,
        "error_costs": fields(at_commas(error_costs)) or None,
        "epsilon": epsilon,
        "network": network,
        "action": action,
        "reward": reward,
        "action_type": action_type,
        "direction": direction,
        "propensity": trial if isinstance(trial, dict) else propensity,
        "costs": by_action(cost) or None,
        "max_share": by_action(max_share) or None,
        "budget": budget,
        "unsupported": unsupported,
        "policy_column": policy_column,
        "model_id": model,
        "identifiers": identifiers,
        "training": training,
        "effort": effort,
        "time_budget_s": time_budget,
        "seed": seed,
        "name": name,
    }
    spec = {field: value for field, value in given.items() if value is not None} | fields(other)
    if not spec.keys() & {"task", "target", "action"}:
        raise BadParameter(
            "Say what to do: --target COLUMN to predict it, --action and --reward to learn a "
            "policy, --task geometry, or --task distribution."
        )

    from app.cli import fitting
    from app.cli.session import connected
    from lowfold.client import JobFailed

    with connected(url) as client:
        job = fitting.submit(client, file, spec, query(read))
        try:
            fitting.finish(job)
        except JobFailed:
            if as_json:
                typer.echo(json.dumps(job.fields, indent=2))
            raise
        typer.echo(json.dumps(job.fields, indent=2) if as_json else job.model_id or job.id)
        if report:
            job.download_report(report)
            say(f"Wrote {report}")


def _levels(entries: Names) -> list[float]:
    try:
        return [float(level) for level in at_commas(entries)]
    except ValueError:
        raise BadParameter("Give numbers, such as 0.1,0.9.", param_hint="--quantiles") from None
