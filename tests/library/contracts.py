"""Finds every implementation of a protocol, so that a new one meets its contract unasked."""

import inspect
import pkgutil
from importlib import import_module

import numpy as np
import torch

import lowfold
import tests.library.toys  # noqa: F401  (The contracts hold for outsiders too.)
from lowfold.learners.ngram_linear import NGramLinear
from lowfold.storage import for_serving, pack, unpack
from tests.export.runtime import computed

for package in ("losses", "representations", "learners"):
    for module in pkgutil.walk_packages(
        [f"{lowfold.__path__[0]}/{package}"], f"lowfold.{package}."
    ):
        import_module(module.name)


def implementations(protocol):
    """Return its concrete subclasses, however far down, in a fixed order."""
    concrete = set()
    for subclass in protocol.__subclasses__():
        concrete.update(implementations(subclass))
        if not (inspect.isabstract(subclass) or subclass._is_protocol):
            concrete.add(subclass)
    return sorted(concrete, key=name_of)


def name_of(cls):
    return cls.__name__


@torch.enable_grad()
def assert_serves(part, rows):
    """What every transform and predictor promises once it is stored."""
    rows, served = rows.cpu().double(), for_serving(part)
    outputs = served(rows)
    assert outputs.dtype == torch.float64 and outputs.isfinite().all()
    assert served(rows[:0]).shape == (0, outputs.shape[1])
    torch.testing.assert_close(served(rows[3:4]), outputs[3:4], msg="A row's batch shows.")
    reopened = for_serving(unpack(type(part), *pack(part)))
    # Reopened tensors are contiguous, so a kernel's heavy cancellations round differently.
    torch.testing.assert_close(reopened(rows), outputs, rtol=1e-7, atol=1e-7)
    if isinstance(part, NGramLinear):
        return  # ONNX cannot follow a reference to n-grams, and nor can a finite difference.
    exported = computed(served.onnx, rows, outputs.shape[1])
    np.testing.assert_allclose(exported, outputs, rtol=1e-7, atol=1e-7)
    if part.differentiable:
        # Moved off any knot, where a gradient is not the slope on either side.
        between = torch.lerp(rows[:2], rows[2:4], 0.37).requires_grad_()
        assert torch.autograd.gradcheck(served, between, atol=1e-3, fast_mode=True)
