"""One file a learner: its tuning, its forward pass, its ONNX and its effort presets."""
