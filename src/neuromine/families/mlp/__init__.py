"""Multilayer perceptrons: the default committee, linear models and the textbook network."""

from neuromine.families.mlp.family import MLP

__all__ = ["MLP"]
