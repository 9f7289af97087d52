"""ONNX graphs, written as arithmetic. Only `builder` imports onnx."""
