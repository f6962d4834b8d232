"""Turns ONNX models into graphs. The `onnx` package is imported on first use."""
