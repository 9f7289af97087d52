"""Stored models as ONNX graphs. Each function here mirrors one part in `lowfold`."""
