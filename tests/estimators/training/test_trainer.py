import numpy as np
import torch

from app.estimators.control import Control
from app.estimators.networks.feedforward import new_feedforward
from app.estimators.networks.relu import relu
from app.estimators.networks.sizing import Size
from app.estimators.training.muon import orthogonalised
from app.estimators.training.trainer import Regulariser, Schedule, train
from tests.estimators.tables import DEVICE


def test_orthogonalising_evens_the_singular_values_and_keeps_the_vectors():
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(n, 16, generator=generator)).Q for n in (40, 16))
    result = orthogonalised((left * torch.logspace(0, -1.5, 16) @ right.T)[None]).float()[0]
    torch.testing.assert_close(left.T @ result @ right, torch.eye(16), atol=0.4, rtol=0)


def test_relu_has_torchs_gradient():
    values = torch.tensor([-1.0, 0.0, 2.0], requires_grad=True)
    assert torch.autograd.grad((3 * relu(values * 1)).sum(), values)[0].tolist() == [0, 0, 3]


def opposed_members(control, steps=150):
    """Train two members on the same inputs, with targets |x| for one and -|x| for the other."""
    inputs = torch.linspace(-1.7, 1.7, 100, device=DEVICE).repeat(2)[:, None]
    targets = inputs.abs() * torch.tensor([1, -1], device=DEVICE).repeat_interleave(100)[:, None]
    seen = []
    trained = train(
        new_feedforward(2, 1, Size(2, 16), 1, np.random.default_rng(0)),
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
