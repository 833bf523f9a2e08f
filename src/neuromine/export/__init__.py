"""A model as something else can run it: SQL, ONNX or PMML."""
