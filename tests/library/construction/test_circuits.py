import numpy as np
import pytest
import torch

from lowfold.construction.approximant import Balls
from lowfold.construction.arithmetic import product, product_circuit, square, square_circuit
from lowfold.construction.circuits import run
from lowfold.construction.compiler import chart_determination
from lowfold.construction.covering import finer_covers

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("levels", [1, 2, 5, 9])
def test_each_level_of_the_squaring_network_quarters_its_error(levels):
    x = np.linspace(-1, 1, 2**12 + 1)
    circuit = square_circuit(levels)
    squares = run(circuit, x[:, None])[:, 0]
    assert abs(squares - x**2).max() == pytest.approx(4.0 ** -(levels + 1))
    assert squares == pytest.approx(square(torch.from_numpy(x), levels).numpy(), abs=1e-15)
    assert len(circuit) == levels + 2
    assert all(len(layer.biases) <= 3 and abs(layer.weights).max() <= 1 for layer in circuit)


@pytest.mark.parametrize("levels", [1, 4, 10])
def test_the_product_network_keeps_its_bound_and_is_zero_where_a_factor_is(levels):
    factors = RANDOM.uniform(-1, 1, (5000, 2))
    factors[:50, 1] = 0
    products = run(product_circuit(levels), factors)[:, 0]
    assert 0.9 < abs(products - factors.prod(1)).max() * 4.0 ** (levels + 1) <= 1
    assert abs(products[:50]).max() < 1e-15
    assert products == pytest.approx(product(*torch.from_numpy(factors).T, levels).numpy())


def test_the_shares_are_a_partition_of_unity_however_rough_the_squares():
    rows = torch.from_numpy(RANDOM.uniform(-0.5, 0.5, (300, 2)))
    balls = next(cover for cover in finer_covers(rows) if len(cover.centres) > 20)
    fresh = RANDOM.uniform(-1, 1, (4000, 2))
    shares = run(chart_determination(balls, np.ones(2), levels=3), fresh)
    distances = np.square(fresh[:, None] - balls.centres.numpy()).sum(2)
    assert shares.min() > -1e-12
    assert shares.sum(1)[abs(fresh).max(1) < 0.5] == pytest.approx(1)
    assert shares[distances > balls.edges[-1]].max() < 1e-12
    pairs = balls(torch.from_numpy(fresh), torch.ones(2, dtype=torch.float64), 3)
    shares[pairs.rows, pairs.charts] -= pairs.shares.numpy()
    assert abs(shares).max() < 1e-12


def test_a_wide_bump_acts_only_where_no_narrow_one_does():
    balls = Balls(torch.tensor([[0.0], [0.25]], dtype=torch.float64), (0.01, 0.02, 0.09, 0.16))
    shares = run(chart_determination(balls, np.ones(1), 12), np.array([[0.25], [-0.2], [0.9]]))
    assert shares == pytest.approx(np.array([[0, 1], [1, 0], [0, 0]]))
