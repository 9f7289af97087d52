import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from lowfold.control import Control
from lowfold.learners.exact_kernel import ExactKernelConfiguration
from lowfold.learners.falkon import solve_ridge
from lowfold.learners.sample import LabelledSample
from tests.library.tables import DEVICE, LOG_LOSS, fit, predict, wavy


def test_each_fold_is_scored_by_weighted_kernel_ridge_on_the_others():
    generator = torch.Generator().manual_seed(0)
    rows, weights = torch.randn(200, 3, generator=generator), 1 + torch.arange(200.0) % 3
    targets, folds = torch.eye(2)[(rows[:, 0] > 0).long()], torch.arange(200) % 4
    sample = LabelledSample(
        *(part.to(DEVICE) for part in (rows, targets, weights, folds)), LOG_LOSS
    )
    scores = ExactKernelConfiguration().out_of_fold(sample.rows, sample).cpu()
    learn, mean = folds != 0, targets.mean(0)
    peer = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5)
    peer.fit(rows[learn], (targets - mean)[learn], (weights / weights[learn].mean())[learn].numpy())
    expected = torch.from_numpy(peer.predict(rows[~learn])).float() + mean
    torch.testing.assert_close(scores[~learn], expected, atol=1e-3, rtol=0)


def test_a_refit_to_far_more_rows_than_were_tried_keeps_its_limit():
    rows = torch.randn(5000, 2, generator=torch.Generator().manual_seed(0))
    sample = LabelledSample(
        rows, torch.eye(2)[(rows[:, 0] > 0).long()], *torch.ones(2, 5000), LOG_LOSS
    )
    kernel = ExactKernelConfiguration().fit(
        lambda inputs: inputs, sample, Control(effort="fast"), 1.0
    )
    assert len(kernel.centres) == 1500


def test_one_overwhelming_weight_still_gives_probabilities():
    frame = wavy(400).assign(y=lambda rows: rows.y > 0.3, w=[1e60] + [1.0] * 399)
    assert predict(fit(frame, loss=LOG_LOSS, weight="w"), frame).values.sum(1) == pytest.approx(1)


def test_conjugate_gradients_solve_weighted_kernel_ridge_on_other_centres():
    random = torch.Generator().manual_seed(0)
    rows, centres, responses = (torch.randn(n, 6, generator=random) for n in (60, 40, 60))
    weights = 0.5 + torch.rand(60, generator=random)
    across, among = ((-torch.cdist(x, centres).square() / 4).exp() for x in (rows, centres))
    weighted = across.T * weights
    exact = torch.linalg.solve(weighted @ across + 0.1 * among, weighted @ responses)
    found = solve_ridge(across, among, responses, weights, 0.1)
    assert (across @ (found - exact)).norm() < 0.02 * (across @ exact).norm()
