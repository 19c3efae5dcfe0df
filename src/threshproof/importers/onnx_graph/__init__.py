"""Step and sign networks, and linear classifiers, from ONNX."""
