"""Times each family of ops alone against ONNX Runtime, at the sizes that real models use."""
