"""Runs a graph as a user would, knowing only what its metadata says."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from lowfold.graph.builder import Graph


class Exported:
    def __init__(self, file):
        onnx.checker.check_model(file, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options)
        described = self.session.get_modelmeta().custom_metadata_map
        self.about = {key: json.loads(text) for key, text in described.items()}
        self.widths = {given.name: given.shape[1] for given in self.session.get_inputs()}

    def run(self, **inputs):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, inputs), strict=True))

    def cells(self, frame):
        day, start = pd.Timedelta(days=1), pd.Timestamp(0, unit="us")
        frame = frame.assign(**{name: (frame[name] - start) / day for name in self.about["dates"]})
        return {
            "numbers": frame[self.about["numbers"]].to_numpy(float, na_value=np.nan),
            "categories": frame[self.about["categories"]].fillna("").to_numpy(object),
        }

    def predict(self, frame):
        return self.run(**{k: v for k, v in self.cells(frame).items() if k in self.widths})


def computed(function, rows, width, dtype=float):
    """Return what a function of a graph's value gives for these rows."""
    graph = Graph()
    graph.output(
        "result", function(graph.input("rows", float, rows.shape[1], "")), dtype, width, ""
    )
    return Exported(graph.serialised("")).run(rows=np.asarray(rows))["result"]
