"""A model as a PMML 4.4 NeuralNetwork, from the source's columns to the prediction columns."""

from neuromine.export.pmml.scoring import pmml_bytes

__all__ = ["pmml_bytes"]
