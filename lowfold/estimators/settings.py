"""Checks an estimator's parameters, which scikit-learn has it store unread until `fit`."""

import math
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, get_args

import numpy as np
import pandas as pd

from lowfold.control import Control, Effort
from lowfold.devices import settle_device
from lowfold.errors import InvalidInput, listed
from lowfold.fitting.bounds import BOUNDS, SEEDS, require_untrained_atlas
from lowfold.learners.options import Network, Options
from lowfold.losses.choice import LossName
from lowfold.spelling import Label, is_number
from lowfold.supervised.decisions import ErrorCosts
from lowfold.supervised.goal import Goal, SplitName
from lowfold.training.constraints import Constraints

Parameters = Mapping[str, Any]


def read_control(parameters: Parameters) -> Control:
    """Start the clock of the time budget."""
    budget, device = parameters["time_budget_s"], str(parameters["device"])
    if budget is not None and not (is_number(budget) and budget > 0):
        raise invalid("time_budget_s", budget, "a number of seconds above 0, or None")
    if not re.fullmatch("auto|cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise invalid("device", device, '"auto", "cpu", "cuda" or "cuda:N"')
    return Control(
        settle_device(device),
        _seed(parameters["random_state"]),
        _choice(parameters, "effort", get_args(Effort)),
        time.monotonic() + float(budget or math.inf),
    )


def read_options(parameters: Parameters) -> Options:
    dim, risk_curve = parameters["intrinsic_dim"], parameters["risk_curve"]
    if not isinstance(risk_curve, bool | np.bool_):
        raise invalid("risk_curve", risk_curve, "True or False")
    options = Options(
        network=_choice(parameters, "network", get_args(Network)),
        sizing=_choice(parameters, "sizing", ("auto", "theory")),
        constraints=_constraints(parameters["constraints"]),
        intrinsic_dim=None if dim is None else _bounded("intrinsic_dim", dim),
        smoothness=_bounded("smoothness", parameters["smoothness"]),
        confidence=_bounded("confidence", parameters["confidence"]),
        risk_curve=bool(risk_curve),
    )
    require_untrained_atlas(options)
    return options


def read_loss(parameters: Parameters) -> LossName:
    loss: LossName = _choice(parameters, "loss", get_args(LossName))
    return loss


def read_regression_goal(parameters: Parameters) -> Goal:
    given = parameters["quantiles"]
    levels = list(given) if pd.api.types.is_list_like(given) else [] if given is None else [given]
    if not all(map(is_number, levels)):
        raise invalid("quantiles", given, "a list of levels, such as [0.1, 0.9]")
    split = _choice(parameters, "split", get_args(SplitName))
    return Goal(split, quantiles=tuple(map(float, levels)))


def read_classification_goal(parameters: Parameters, positive: Label | None) -> Goal:
    """`positive` is the parameter as the model will store it."""
    given, costs = parameters["error_costs"], None
    if given is not None:
        names = [field.name for field in fields(ErrorCosts)]
        if not (isinstance(given, Mapping) and given.keys() == set(names)):
            raise invalid("error_costs", given, f"a dict with {listed(names)}, or None")
        costs = ErrorCosts(**given)
    split = _choice(parameters, "split", get_args(SplitName))
    return Goal(split, positive=positive, error_costs=costs)


def invalid(name: str, value: object, rule: str) -> InvalidInput:
    return InvalidInput("invalid_setting", f"`{name}` is {value!r:.100}, and must be {rule}.")


def _seed(state: Any) -> int:
    if state is None:  # scikit-learn would draw from NumPy's global stream, which is the caller's.
        return secrets.randbelow(SEEDS)
    if isinstance(state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(state.bytes(8)) % SEEDS
    if not (isinstance(state, Integral) and 0 <= int(state) < SEEDS):
        rule = f"a whole number from 0 to {SEEDS - 1}, a NumPy generator, or None"
        raise invalid("random_state", state, rule)
    return int(state)


def _constraints(limits: Any) -> Constraints:
    if limits is None:
        return Constraints()
    known = [field.name for field in fields(Constraints)]
    if not (isinstance(limits, Mapping) and all(name in known for name in limits)):
        raise invalid("constraints", limits, f"a dict with any of {listed(known)}, or None")
    checked: dict[str, Any] = {
        name: _bounded(name, value) for name, value in limits.items() if value is not None
    }
    if (count := checked.get("max_nonzero")) is not None:
        if not count.is_integer():
            raise invalid("max_nonzero", count, "a whole number")
        checked["max_nonzero"] = int(count)
    return Constraints(**checked)


def _choice(parameters: Parameters, name: str, choices: tuple[str, ...]) -> Any:
    if not (isinstance(value := parameters[name], str) and value in choices):
        raise invalid(name, value, f"one of {listed(choices)}")
    return str(value)


def _bounded(name: str, value: Any) -> float:
    least, most = BOUNDS[name]["ge"], BOUNDS[name]["le"]
    if not (is_number(value) and least <= value <= most):
        raise invalid(name, value, f"a number from {least:g} to {most:g}")
    return float(value)
