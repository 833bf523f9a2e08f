"""A model as something else can run it: SQL, ONNX, PMML, or a file of our own."""
