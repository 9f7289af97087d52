import time
from itertools import chain, count

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lowfold.control import Control
from lowfold.learners.convresnet import new_convresnet
from lowfold.learners.feedforward import new_feedforward
from lowfold.learners.sample import LabelledSample
from lowfold.learners.sizing import NetworkSize
from lowfold.learners.sliding.entrants import shifts_of
from lowfold.learners.sliding.network import SlidingInitialiser
from lowfold.losses.masked import MaskedSquaredError
from lowfold.representations.ordered import CellShape
from lowfold.storage import with_tensors
from lowfold.training import muon, trainer
from lowfold.training.muon import orthogonalised
from lowfold.training.passes import DensePass, TracedPass
from lowfold.training.trainer import Regulariser, Schedule, train
from tests.library.tables import DEVICE, LOG_LOSS, SQUARED

SLIDING = SlidingInitialiser((CellShape(1, 2, 1),), located=True)


def test_orthogonalising_evens_the_singular_values_and_keeps_the_vectors():
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(n, 16, generator=generator)).Q for n in (40, 16))
    result = orthogonalised((left * torch.logspace(0, -1.5, 16) @ right.T)[None]).float()[0]
    torch.testing.assert_close(left.T @ result @ right, torch.eye(16), atol=0.4, rtol=0)


def opposed_members(control, steps=150):
    """Train two members on the same inputs, with targets |x| for one and -|x| for the other."""
    inputs = torch.linspace(-1.7, 1.7, 100, device=DEVICE).repeat(2)[:, None]
    targets = inputs.abs() * torch.tensor([1, -1], device=DEVICE).repeat_interleave(100)[:, None]
    seen = []
    trained = train(
        new_feedforward(2, 1, NetworkSize(2, 16), 1, np.random.default_rng(0)),
        inputs,
        [np.arange(100), np.arange(100, 200)],
        [Regulariser(0.01)] * 2,
        lambda outputs, rows: (outputs - targets[rows]).square().sum(2),
        Schedule(steps, 0.06),
        control,
        watch=lambda _, step, done: seen.append((step, done)),
    )
    return (trained.members(inputs.view(2, 100, 1)) - targets.view(2, 100, 1)).abs().mean(), seen


def test_each_member_learns_only_its_own_rows():
    error, seen = opposed_members(Control(DEVICE))
    assert error < 0.03
    assert seen[-1][0] == 150


def test_past_the_deadline_the_schedule_is_compressed_and_still_completed():
    control = Control(DEVICE, deadline=0.0, stage="training")
    error, seen = opposed_members(control, steps=100_000)
    assert seen[-1][0] <= 31
    assert seen[-1][1] > 0.99
    assert error < 0.3
    assert control.cut_short == {"training"}


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_written_out_pass_gives_autograds_gradient(n_outputs):
    networks = new_feedforward(2, 5, NetworkSize(3, 8), n_outputs, np.random.default_rng(0))
    networks.weights[-1].normal_(generator=torch.Generator().manual_seed(0))
    inputs = torch.randn(2, 7, 5, generator=torch.Generator().manual_seed(1))
    by_hand, traced = (with_tensors(networks, torch.ones_like) for _ in range(2))
    DensePass(networks, by_hand, 7)(inputs, lambda outputs: outputs.sin().sum())
    TracedPass(networks, traced, type(networks).members)(
        inputs, lambda outputs: outputs.sin().sum()
    )
    torch.testing.assert_close(vars(by_hand), vars(traced))


def test_members_learn_in_half_precision(monkeypatch):
    for module in (trainer, muon):
        monkeypatch.setattr(module, "fast_dtype", lambda device: torch.bfloat16)
    assert opposed_members(Control(DEVICE))[0] < 0.05


def test_gates_close_on_the_inputs_that_do_not_matter():
    inputs = torch.randn(500, 6, generator=torch.Generator().manual_seed(0)).to(DEVICE) / 2.5
    trained = train(
        new_feedforward(2, 6, NetworkSize(2, 16), 1, np.random.default_rng(0)),
        inputs,
        [np.arange(500)] * 2,
        [Regulariser(0.01, sparsity=0.01), Regulariser(0.01)],
        lambda outputs, rows: (outputs[..., 0] - 3 * inputs[rows, 0].abs()).square(),
        Schedule(300, 0.06),
        Control(DEVICE),
    )
    gated, open_gates = trained.weights[0].norm(dim=2)
    assert gated[1:].min() == 0
    assert gated[1:].mean() < open_gates[1:].mean() / 2 < gated[0]


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.calls.append((str(operation), [a for a in args if isinstance(a, int | float)]))
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "loss", [SQUARED, LOG_LOSS, MaskedSquaredError()], ids=lambda loss: type(loss).__name__
)
@pytest.mark.parametrize("new", [new_feedforward, new_convresnet, SLIDING])
def test_every_step_runs_the_same_operations_and_none_reads_the_device(monkeypatch, new, loss):
    """These are what a CUDA graph needs of a step, and they can be checked without a GPU."""
    steps, step = [], trainer._Run.step

    def recorded(run):
        with Operations() as operations:
            step(run)
        steps.append(operations.calls)

    monkeypatch.setattr(trainer._Run, "step", recorded)
    inputs, rows = torch.randn(40, 4), np.arange(40)
    sample = LabelledSample(
        inputs, inputs[:, : 2 + loss.masked].softmax(1), torch.ones(40), torch.zeros(40), loss
    )
    held_back = Regulariser(0.1, 0.1, 0.1 * (new is new_feedforward))
    start = new(1, 4, NetworkSize(2, 16), 2, np.random.default_rng(0))
    schedule = Schedule(7, 0.06, shifts=shifts_of(SLIDING.shapes, 4) if new is SLIDING else None)
    train(start, inputs, [rows], [held_back], sample.losses, schedule, Control())
    assert len(steps) == 7
    assert all(calls == steps[0] for calls in steps)
    waiting = ("_local_scalar_dense", "nonzero", "lift_fresh", "masked_select")
    assert not [name for name, _ in steps[0] if any(word in name for word in waiting)]


def test_a_slow_start_does_not_shorten_a_schedule_that_has_time(monkeypatch):
    """On this clock the first steps take a second, and each later check a millisecond."""
    readings = chain([0.0], count(1.0, 0.001))
    monkeypatch.setattr(time, "monotonic", lambda: next(readings))
    control = Control(DEVICE, deadline=5.0)
    assert opposed_members(control)[1][-1][0] == 150
    assert not control.cut_short


@pytest.mark.parametrize("deadline", range(5, 60, 6))
def test_a_schedule_ends_complete_whenever_its_deadline_falls(monkeypatch, deadline):
    readings = count()
    monkeypatch.setattr(time, "monotonic", lambda: next(readings))
    seen = opposed_members(Control(DEVICE, deadline=deadline))[1]
    assert 30 <= seen[-1][0] <= 150
    assert seen[-1][1] == pytest.approx(1)
