"""The one model format: a tree of typed parts as JSON, and its tensors as safetensors."""

import json
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from typing import Any, TypeVar, cast, dataclass_transform

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from lowfold.errors import DamagedFile, ModelFileError, NewerFile, quoted

FORMAT_VERSION = 2

T = TypeVar("T")

_CLASSES: dict[str, type] = {}
_KINDS: dict[type, str] = {}
_STORED_NAMES: dict[type, dict[str, str]] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def stored(kind: str, **stored_names: str) -> Callable[[type[T]], type[T]]:
    """Make a frozen dataclass that can be part of a saved model.

    Its fields hold JSON scalars, tensors, other stored parts, or tuples of these. `kind` and the
    field names are written to users' databases, so changing either needs a new format version.
    A field that is added later needs a default, which is what older files mean by its absence.
    `stored_names` gives the name in the file of any field that has another in the code.
    """

    def register(cls: type[T]) -> type[T]:
        # A class may be defined again, as in a notebook.
        if (holder := _CLASSES.get(kind, cls)).__name__ != cls.__name__:
            raise ValueError(
                f"{holder.__name__} is already stored as {quoted(kind)}. "
                f"Give {cls.__name__} a kind of its own."
            )
        cls = dataclass(frozen=True, eq=False)(cls)
        _CLASSES[kind], _KINDS[cls] = cls, kind
        _STORED_NAMES[cls] = {
            f.name: stored_names.get(f.name, f.name) for f in fields(cast(Any, cls))
        }
        return cls

    return register


def pack(model: object) -> tuple[str, bytes]:
    """Return a model's JSON description and its safetensors file."""
    tensors: dict[str, Tensor] = {}

    def describe(value: Any, path: str) -> Any:
        if isinstance(value, Tensor):
            tensors[path] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor": path}
        if isinstance(value, tuple):
            return [describe(item, f"{path}.{i}") for i, item in enumerate(value)]
        if type(value) in _KINDS:
            names = _STORED_NAMES[type(value)]
            parts = {
                key: describe(getattr(value, name), f"{path}.{key}") for name, key in names.items()
            }
            return {"kind": _KINDS[type(value)], "fields": parts}
        return value

    description = {"format": FORMAT_VERSION, "model": describe(model, "model")}
    return json.dumps(description, allow_nan=False), safetensors.torch.save(tensors)


def unpack(expected: type[T], description: str, weights: bytes) -> T:
    """Rebuild what `pack` wrote, or raise the `ModelFileError` that says why it cannot be."""
    try:
        document = json.loads(description)
        require_known_format(document["format"])
        if document["format"] == 1:
            _name_the_loss(document["model"])
        model = _build(document["model"], safetensors.torch.load(weights))
    except ModelFileError:
        raise
    except KeyError as error:
        raise malformed(f"it lacks {quoted(error.args[0])}") from None
    except (TypeError, ValueError, RecursionError, SafetensorError) as error:
        raise malformed("its description or its list of tensors is not valid") from error
    if not isinstance(model, expected):
        raise TypeError(f"Expected a {expected.__name__}, and got a {type(model).__name__}.")
    return model


def require_known_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFile(
            "newer_file",
            f"The model is in format {version}, from a newer Lowfold. This one reads formats up "
            f"to {FORMAT_VERSION}. Upgrade Lowfold.",
        )


def malformed(why: str) -> DamagedFile:
    return DamagedFile("damaged_file", f"The model is damaged: {why}. Download or save it again.")


def _build(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, list):
        return tuple(_build(item, tensors) for item in value)
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    if (cls := _CLASSES.get(value["kind"])) is None:
        raise NewerFile(
            "unknown_part",
            f"The model has a part of the kind {quoted(value['kind'])}, which this Lowfold does "
            "not know. Upgrade Lowfold or, if the part is your own, import its module first.",
        )
    names, given = _STORED_NAMES[cls], value["fields"]
    lacking = {
        f.name for f in fields(cls) if f.default is not MISSING and names[f.name] not in given
    }
    return cls(
        **{name: _build(given[key], tensors) for name, key in names.items() if name not in lacking}
    )


def _name_the_loss(model: dict[str, Any]) -> None:
    """In version 1, a supervised model's loss followed from its kind of target."""
    if model["kind"] == "supervised":
        classes = model["fields"]["target"]["kind"] == "class_target"
        model["fields"]["loss"] = {"kind": "log_loss" if classes else "squared_error", "fields": {}}


def with_tensors(part: T, change: Callable[[Tensor], Tensor]) -> T:
    """Return a copy of a stored part with `change` applied to each of its tensors."""
    value: Any = part
    if isinstance(value, Tensor):
        value = change(value)
    elif isinstance(value, tuple):
        value = tuple(with_tensors(item, change) for item in value)
    elif type(value) in _KINDS:
        names = _STORED_NAMES[type(value)]
        value = type(value)(**{name: with_tensors(getattr(value, name), change) for name in names})
    return cast(T, value)


def for_serving(part: T) -> T:
    """Move to the CPU in double precision, where a row's batch no longer shows in its result."""
    return with_tensors(part, lambda t: t.cpu().double() if t.is_floating_point() else t.cpu())
