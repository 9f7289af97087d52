from dataclasses import replace

import numpy as np
import torch

from lowfold.distribution.autoregressive.screen import TreeScreen
from lowfold.distribution.columns import decode
from lowfold.distribution.model import DistributionModel
from lowfold.export.models import to_onnx
from lowfold.storage import for_serving, pack, unpack
from tests.export.runtime import Exported
from tests.library.distribution.orders import orders
from tests.tasks.jobs import run


def test_the_graph_gives_the_generators_cells_for_the_same_draws():
    real = orders(900).assign(
        price=np.float32(np.random.default_rng(1).integers(300, size=900) + 0.99)
    )
    saved = run(real, task="distribution", effort="fast", risk_curve=False).model
    fitted, random = (
        unpack(DistributionModel, saved.description, saved.weights),
        np.random.default_rng(0),
    )
    parts = [c.continuous for c in fitted.generator.conditionals if c.continuous]
    assert any(p.heaps for p in parts) and any(p.snaps for p in parts)
    assert any(p.grid and p.grid.offset and p.grid.is_single for p in parts)
    assert any(p.tie is not None for p in parts)
    columns = torch.from_numpy(random.integers(len(fitted.columns), size=(5, 8)))
    thresholds, leaves = torch.from_numpy(random.random((2, 5, 8)))
    generator = replace(fitted.generator, screen=TreeScreen(columns, 30 * thresholds, -leaves / 4))
    model = DistributionModel(generator, fitted.columns, fitted.withheld[:0])
    exported = Exported(to_onnx(*pack(model), "distribution", "any"))

    uniform, exact = random.random((1000, exported.widths["uniform"])), for_serving(generator)
    outputs = exported.run(normal=np.zeros((1000, 1)), uniform=uniform)
    n_variables = len(generator.conditionals)
    cells = exact.cells(uniform[:, : 4 * n_variables].T.reshape(n_variables, 4, -1))
    kept = exact.screen.keeps(cells, uniform[:, 4 * n_variables])
    assert np.array_equal(outputs["kept"], kept) and 0 < kept.mean() < 1
    expected = exported.cells(decode(model.columns, torch.from_numpy(cells[kept]), random))
    np.testing.assert_allclose(outputs["numbers"][kept], expected["numbers"], rtol=1e-8)
    assert (outputs["categories"][kept] == expected["categories"]).all()
