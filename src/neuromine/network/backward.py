"""Backpropagation to the inputs, in float64. Training has its own, to the weights, in kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuromine.kernels.slopes import GATES, SLOPES
from neuromine.network.energy import node_values
from neuromine.network.formulas import parsed
from neuromine.network.layers import Floats, Layer, Network
from neuromine.network.settling import refuse_settling

_CELLS_OF_A_SMALL_MATRIX = 1_000_000
_GATES: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda z: z,
    "step": lambda z: np.heaviside(z, 0),
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
}


def input_gradients(network: Network, inputs: Floats, weights: Floats) -> Floats:
    """The gradient of Σ weights * (the first output's nodes), as (inputs, cases).

    `inputs` is (inputs, cases), with every state spelt out, and `weights` is (nodes, cases).
    """
    refuse_settling(network, "A gradient")
    values = node_values(network, inputs)
    seeds = np.zeros_like(values)
    seeds[network.nodes(network.outputs[:1])] = weights
    return node_gradients(network, values, seeds)[: len(inputs)]


def node_gradients(network: Network, values: Floats, seeds: Floats) -> Floats:
    """The gradient of Σ seeds * values by each input, and by the sum that enters each other node.

    All three are (nodes, cases). None passes a layer that settles.
    """
    deltas = seeds.copy()
    for index in reversed(range(1, len(network.layers))):
        layer, own = network.layers[index], network.nodes([index])
        if layer.rule == "settle":
            deltas[own] = 0
            continue
        sources = network.nodes(layer.sources)
        gain = np.ones((layer.size, 1)) if layer.gain is None else layer.gain[:, None]
        node, source, weight = layer.links
        if layer.rule == "curve":
            sums, slopes = np.zeros((2, layer.size, values.shape[1]))
            for n, x, w in zip(node, values[sources[source]], weight, strict=True):
                knots, heights = layer.curves[n]
                rises = np.r_[0, np.diff(heights) / np.diff(knots), 0]
                # On a knot, as every whole number is, the slope is the mean of both sides.
                sides = (rises[np.searchsorted(knots, x, side)] for side in ("left", "right"))
                sums[n], slopes[n] = w * np.interp(x, knots, heights), w * sum(sides) / 2
        elif layer.rule == "dot":
            sums = _matrix(network, index) @ values[sources]
        else:  # a sum is needed only by silu and share, which follow a dot
            sums = values[own]
        z = gain * (sums if layer.bias is None else sums + layer.bias[:, None])
        deltas[own] = delta = gain * _through_activation(layer, z, values[own], deltas[own])
        if layer.rule == "curve":
            np.add.at(deltas, sources[source], (slopes * delta)[node])
        else:
            deltas[sources] += _to_sources(layer, _matrix(network, index), values[sources], delta)
    return deltas


def _matrix(network: Network, index: int) -> Any:
    layer = network.layers[index]
    shape = (layer.size, len(network.nodes(layer.sources)))
    if shape[0] * shape[1] < max(_CELLS_OF_A_SMALL_MATRIX, 10 * layer.n_weights):
        return network.matrix(index)
    from scipy.sparse import csr_array

    return csr_array((layer.links.weight, layer.links[:2]), shape)


def _to_sources(layer: Layer, matrix: Any, x: Floats, delta: Floats) -> Floats:
    linked = np.bincount(layer.links.source, minlength=len(x))[:, None] > 0
    passed: Floats = np.zeros_like(x)
    if layer.rule == "dot":
        passed = matrix.T @ delta
    elif layer.rule == "distance":
        passed = 2 * (x * delta.sum(axis=0) - matrix.T @ delta) * linked
    elif delta.any():
        for weights, own in zip(matrix[:, :, None], delta, strict=True):
            if layer.rule == "overlap":
                passed += own * (x < weights) * linked
            else:
                passed += own * weights * (np.arange(len(x))[:, None] == (weights * x).argmin(0))
    return passed


def _through_activation(layer: Layer, z: Floats, y: Floats, delta: Floats) -> Floats:
    if layer.activation == "winner":
        return np.zeros_like(delta)
    if layer.activation in ("softmax", "share"):
        centred = delta - (delta * y).sum(axis=0)
        through: Floats = centred * (y if layer.activation == "softmax" else 1 / z.sum(axis=0))
        return through
    for activation in set(layer.activations):
        nodes = np.array(layer.activations) == activation
        if activation not in SLOPES:
            delta[nodes] *= parsed(activation)(z[nodes], slope=True)
            continue
        gate = _GATES[GATES[activation]](z[nodes]) if activation in GATES else None
        delta[nodes] *= SLOPES[activation](y[nodes], gate)
    return delta
