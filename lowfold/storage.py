"""The one model format: a tree of typed parts as JSON, and its tensors as safetensors."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar, cast, dataclass_transform

import safetensors.torch
import torch
from torch import Tensor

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
    `stored_names` gives the name in the file of any field that has another in the code.
    """

    def register(cls: type[T]) -> type[T]:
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
    """Rebuild what `pack` wrote."""
    tensors = safetensors.torch.load(weights)

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(build(item) for item in value)
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return tensors[value["tensor"]]
        cls = _CLASSES[value["kind"]]
        return cls(
            **{name: build(value["fields"][key]) for name, key in _STORED_NAMES[cls].items()}
        )

    document = json.loads(description)
    if document["format"] > FORMAT_VERSION:
        raise ValueError(f"Model format {document['format']} needs a newer Lowfold.")
    if document["format"] == 1:
        _name_the_loss(document["model"])
    model = build(document["model"])
    if not isinstance(model, expected):
        raise TypeError(f"Expected a {expected.__name__}, found a {type(model).__name__}.")
    return model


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
        value = type(value)(*(with_tensors(getattr(value, name), change) for name in names))
    return cast(T, value)


def for_serving(part: T) -> T:
    """Move to the CPU in double precision, where a row's batch no longer shows in its result."""
    return with_tensors(part, lambda t: t.cpu().double() if t.is_floating_point() else t.cpu())
