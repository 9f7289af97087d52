import numpy as np
import pytest
import torch
from torch.nn.functional import conv1d, pad

from lowfold.learners.convresnet import new_convresnet
from lowfold.learners.feedforward import new_feedforward
from lowfold.learners.sizing import NetworkSize, Scaling
from lowfold.storage import for_serving


def random_network(new, n_inputs):
    network = for_serving(new(1, n_inputs, NetworkSize(2, 48), 2, np.random.default_rng(0)))
    network.others[0].normal_(generator=torch.Generator().manual_seed(0))
    return network


def random_rows(n_inputs):
    return torch.from_numpy(np.random.default_rng(1).normal(size=(200, n_inputs)))


@pytest.mark.parametrize("n_inputs", [1, 5, 20])
def test_a_convresnet_is_residual_blocks_of_one_sided_convolutions(n_inputs):
    network, rows = random_network(new_convresnet, n_inputs), random_rows(n_inputs)
    channels = network.filters[0].shape[2]
    state = branch = pad(rows[:, None], (0, 0, 0, channels - 1))
    for layer, (taps, bias) in enumerate(zip(network.filters, network.biases, strict=True)):
        filters = taps[0].view(-1, channels, channels).permute(2, 1, 0)
        branch = conv1d(pad(branch, (0, filters.shape[2] - 1)), filters)
        branch = (branch + bias.view(n_inputs, channels).T).relu()
        if layer % 2:
            state = branch = state + branch
    expected = state.mT.flatten(1) @ network.read_out[0] + network.bias[0]
    torch.testing.assert_close(network(rows), expected)


@pytest.mark.parametrize("new", [new_feedforward, new_convresnet])
def test_no_slope_passes_the_certificate(new):
    network, rows = random_network(new, 6), random_rows(6)
    before, after = torch.diag(torch.arange(1.0, 7).double()), torch.tensor([1.0, 3]).double()
    jacobians = torch.autograd.functional.jacobian(
        lambda given: (network(given @ before) * after).sum(0), rows
    )
    steepest = torch.linalg.matrix_norm(jacobians.transpose(0, 1), 2).max()
    assert 0 < steepest <= network.lipschitz(before, after)


def test_the_feedforward_certificate_beats_the_product_of_norms():
    network = random_network(new_feedforward, 6)
    product = np.prod([torch.linalg.matrix_norm(weight[0], 2) for weight in network.weights])
    assert network.lipschitz(torch.eye(6).double(), torch.ones(2).double()) < 0.8 * product


def test_sizes_follow_theorem_4_1():
    few, many, rough = Scaling(1000, 2, 2), Scaling(512_000, 2, 2), Scaling(1000, 8, 2)
    assert many.sparse().width == pytest.approx(512 ** (1 / 3) * few.sparse().width, rel=0.05)
    assert many.sparse().depth > few.sparse().depth > rough.sparse().depth
    assert rough.sparse().width > few.sparse().width
