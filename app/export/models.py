"""A saved model as an ONNX file."""

from collections.abc import Callable
from typing import Any

from app.estimators.construction.model import ConstructedModel
from app.estimators.distribution.model import DistributionModel
from app.estimators.policy.model import PolicyModel
from app.estimators.storage import for_serving, unpack
from app.estimators.supervised.model import SupervisedModel
from app.export.construction import write_construction
from app.export.distribution import write_distribution
from app.export.graph import Graph
from app.export.policy import write_policy
from app.export.supervised import write_supervised
from app.tasks.contract import SavedModel

_WRITERS: dict[type, Callable[[Graph, Any], None]] = {
    SupervisedModel: write_supervised,
    ConstructedModel: write_construction,
    PolicyModel: write_policy,
    DistributionModel: write_distribution,
}


def to_onnx(saved: SavedModel, model_id: str) -> bytes:
    """Return a graph from a table's cells to the model's answers, or from draws to its rows."""
    model, graph = for_serving(unpack(object, saved.description, saved.weights)), Graph()
    graph.describe(task=saved.card.task, model_id=model_id)
    _WRITERS[type(model)](graph, model)
    return graph.serialised(
        f"A Lowfold {saved.card.task} model. Each input and output has its own description, and "
        "each value in the metadata is JSON."
    )
