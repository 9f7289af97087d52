"""A saved model as an ONNX file."""

from collections.abc import Callable
from typing import Any

from lowfold.construction.model import ConstructedModel
from lowfold.distribution.model import DistributionModel
from lowfold.export.construction import write_construction
from lowfold.export.distribution import write_distribution
from lowfold.export.policy import write_policy
from lowfold.export.supervised import write_supervised
from lowfold.graph.builder import Graph
from lowfold.policy.model import PolicyModel
from lowfold.storage import for_serving, unpack
from lowfold.supervised.model import SupervisedModel

_WRITERS: dict[type, Callable[[Graph, Any], None]] = {
    SupervisedModel: write_supervised,
    ConstructedModel: write_construction,
    PolicyModel: write_policy,
    DistributionModel: write_distribution,
}


def to_onnx(description: str, weights: bytes, task: str, model_id: str) -> bytes:
    """Return a graph from a table's cells to the model's answers, or from draws to its rows."""
    model, graph = for_serving(unpack(object, description, weights)), Graph()
    graph.describe(task=task, model_id=model_id)
    _WRITERS[type(model)](graph, model)
    return graph.serialised(
        f"A Lowfold {task} model. Each input and output has its own description, and "
        "each value in the metadata is JSON."
    )
