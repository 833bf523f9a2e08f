"""The short way through a wide layer of distances, of which only the nearest few matter.

It applies where the distances go only to a softmax or a winner, and that only to sums. Those sums
are then worked out by `kernels/screening.py`, and become inputs of what is left of the network.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuromine.kernels.codes import EXP_LIMIT, WINNER_TOLERANCE
from neuromine.kernels.distances import CASES_PER_TILE, TILE_STRIDE, work_rows
from neuromine.kernels.lanes import WIDTH
from neuromine.kernels.products import pitch
from neuromine.kernels.screening import (
    FIRST_SUM,
    LARGEST_SHARE,
    LEAST_DISTANCE,
    Prototypes,
    Scratch,
    sum_nearest,
)
from neuromine.network.inputs import every_input
from neuromine.network.layers import Floats, Layer, Links, Network
from neuromine.network.layout import aligned_zeros, rounded_up

_FEWEST_UNITS = 64
_CHOICES = ("softmax", "winner")
# Weights times cases: at worst a tenth of a second, so that Ctrl-C is heard.
_WORK_PER_CALL = 4e8
_MOST_CASES_PER_CALL = 1_024
_SMALLEST_SINGLE, _LARGEST_SINGLE = 1e-30, 1e36


class Shape(NamedTuple):
    """The layer of distances, the layer that chooses among them, and its `slope` per distance."""

    distances: int
    choice: int
    slope: float


def find_shape(network: Network) -> Shape | None:
    """The first such pair of layers. They are one layer if the distances have the activation."""
    for index, layer in enumerate(network.layers):
        if layer.rule == "distance" and layer.sources == (0,) and layer.size >= _FEWEST_UNITS:
            shape = _shape_at(network, index)
            if shape and shape.slope < 0 and _is_only_summed(network, shape):
                return shape
    return None


def _common(numbers: Floats | None, default: float = math.nan) -> float:
    """The number that they all are, or NaN."""
    if numbers is None:
        return default
    return float(numbers[0]) if (numbers == numbers[0]).all() else math.nan


def _activation(layer: Layer) -> str | None:
    return layer.activation if isinstance(layer.activation, str) else None


def _shape_at(network: Network, index: int) -> Shape | None:
    units = network.layers[index]
    if _activation(units) in _CHOICES:
        return Shape(index, index, _common(units.gain, 1.0))
    if _activation(units) != "identity" or _common(units.gain, 1.0) != 1:
        return None
    for place, layer in enumerate(network.layers):
        node, source, weight = layer.links
        if (
            (layer.rule, layer.sources, layer.size) == ("dot", (index,), units.size)
            and _activation(layer) in _CHOICES
            and np.array_equal(node, np.arange(units.size))
            and np.array_equal(node, source)
            and _common(layer.bias, 0.0) == 0
        ):
            return Shape(index, place, _common(weight) * _common(layer.gain, 1.0))
    return None


def _is_only_summed(network: Network, shape: Shape) -> bool:
    """Or else read for the least distance, or for the largest share."""
    for index, layer in enumerate(network.layers):
        if shape.choice in layer.sources:
            fits = layer.rule == "dot" and not {*layer.sources} & {shape.distances} - {shape.choice}
            fits |= layer.rule == "least" and _common(layer.links.weight) < 0
        elif shape.distances in layer.sources and index != shape.choice:
            fits = layer.rule == "least" and _common(layer.links.weight) > 0
        else:
            fits = True
        if not fits:
            return False
    return not {shape.distances, shape.choice} & {*network.outputs}


class Screened:
    """Gives the first inputs of `rest`, whose others are the whole network's own."""

    def __init__(self, network: Network, shape: Shape, groups: Sequence[Floats]) -> None:
        units = network.layers[shape.distances]
        self.rest, sums = _without(network, shape)
        self._height = self.rest.layers[0].size - network.layers[0].size
        self._groups = groups
        self._read = np.flatnonzero(np.bincount(units.links.source))
        weights = network.matrix(shape.distances)[:, self._read]
        bias = np.zeros(units.size) if units.bias is None else units.bias
        self._centre = weights.mean(axis=0)
        centred = weights - self._centre
        lengths = np.einsum("ij,ij->i", centred, centred)
        self._longest, self._most_bias = math.sqrt(lengths.max()), np.abs(bias).max()

        size, depth = rounded_up(units.size, WIDTH), len(self._read)
        doubled = np.zeros((size, pitch.py_func(depth)), np.float32)
        rough_lengths, exact = np.full(size, np.inf, np.float32), np.zeros((size, depth + 1))
        with np.errstate(over="ignore"):
            doubled[: units.size, :depth], rough_lengths[: units.size] = (
                -2 * centred,
                lengths + bias,
            )
        exact[: units.size, :depth], exact[: units.size, depth] = weights, bias
        exact[units.size :, depth] = np.inf
        blocks = aligned_zeros((size // WIDTH, depth + 1, WIDTH), np.float64)
        blocks[:] = exact.reshape(-1, WIDTH, depth + 1).transpose(0, 2, 1)

        is_soft = network.layers[shape.choice].activation == "softmax"
        totals = np.bincount(FIRST_SUM + sums.node, sums.weight, self._height).astype(np.float64)
        totals[LARGEST_SHARE] = units.size
        self._units = Prototypes(
            doubled,
            rough_lengths,
            blocks,
            *_by_block(sums, len(blocks), self._height),
            floors=totals * math.exp(-EXP_LIMIT) * is_soft,
            rate=-shape.slope * is_soft,
            reach=(EXP_LIMIT if is_soft else WINNER_TOLERANCE) / -shape.slope,
        )
        self._step = rounded_up(
            min(_MOST_CASES_PER_CALL, 1 + int(_WORK_PER_CALL / exact.size)), CASES_PER_TILE
        )

    def __call__(self, fields: Floats) -> Floats:
        scratch = Scratch(
            aligned_zeros((work_rows(len(self._read)), TILE_STRIDE), np.float32),
            aligned_zeros((len(self._units.exact), CASES_PER_TILE), np.float32),
            aligned_zeros((self._height, CASES_PER_TILE, WIDTH), np.float64),
        )
        out = np.empty((self._height, fields.shape[1]))
        for start in range(0, fields.shape[1], self._step):
            cases = self._inputs(fields[:, start : start + self._step])
            own = np.empty((self._height, len(cases)))
            sum_nearest(self._units, cases, *self._rough(cases), scratch, own)
            out[:, start : start + self._step] = own
        return out

    def _inputs(self, fields: Floats) -> Floats:
        inputs = every_input(fields, self._groups)
        return inputs if len(self._read) == inputs.shape[1] else inputs.take(self._read, axis=1)

    def _rough(self, cases: Floats) -> tuple[NDArray, Floats]:
        """The cases in float32, and twice the most by which that can misjudge a distance.

        Each of a product's terms is rounded once, and its operands once more.
        """
        centred = cases - self._centre
        with np.errstate(over="ignore"):
            lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
            sizes = self._longest * (self._longest + 2 * lengths) + self._most_bias
            doubts = sizes * (cases.shape[1] + 8) * np.finfo(np.float32).eps + _SMALLEST_SINGLE
            doubts[np.maximum(sizes, lengths) > _LARGEST_SINGLE] = np.inf
            return centred.astype(np.float32), doubts


def _by_block(sums: Links, n_blocks: int, height: int) -> tuple[NDArray, NDArray, Floats]:
    """The `starts`, `nodes` and `weights` of `Prototypes`."""
    entries, places = np.unique(sums.source // WIDTH * height + sums.node, return_inverse=True)
    weights = aligned_zeros((len(entries), WIDTH), np.float64)
    weights[places, sums.source % WIDTH] = sums.weight
    return np.searchsorted(entries // height, np.arange(n_blocks + 1)), entries % height, weights


def _without(network: Network, shape: Shape) -> tuple[Network, Links]:
    """The network that starts from the kernel's results, and the links of the kernel's sums."""
    wide = {shape.distances, shape.choice}
    kept = [index for index in range(len(network.layers)) if index not in wide]
    summing = [x for x in network.layers if x.rule == "dot" and shape.choice in x.sources]
    height = FIRST_SUM + sum(layer.size for layer in summing)
    first_choice, n_sums = network.first_nodes[shape.choice], 0
    layers = [Layer("input", height + network.layers[0].size, "input")]
    sums = []
    for layer in (network.layers[index] for index in kept[1:]):
        node, source, weight = layer.links
        nodes, reads_wide = np.arange(layer.size), bool(wide & {*layer.sources})
        if reads_wide and layer.rule == "least":
            row = LARGEST_SHARE if shape.choice in layer.sources else LEAST_DISTANCE
            links = Links(nodes, np.full(layer.size, row), weight[: layer.size])
            layers.append(replace(layer, rule="dot", sources=(0,), links=links))
            continue
        others = [index for index in layer.sources if index and index not in wide]
        reads_input = reads_wide or 0 in layer.sources
        places = np.full(network.first_nodes[-1], -1)
        read = network.nodes([0] * reads_input + others)
        places[read] = height * reads_input + np.arange(len(read))
        source = network.nodes(layer.sources)[source]
        stays = places[source] >= 0
        links = Links(node[stays], places[source[stays]], weight[stays])
        if reads_wide:
            sums.append(Links(n_sums + node[~stays], source[~stays] - first_choice, weight[~stays]))
            own = Links(nodes, FIRST_SUM + n_sums + nodes, np.ones(layer.size))
            links, n_sums = Links.joined([links, own]), n_sums + layer.size
        sources = (*[0] * reads_input, *map(kept.index, others))
        layers.append(replace(layer, sources=sources, links=links))
    return Network(tuple(layers), tuple(map(kept.index, network.outputs))), Links.joined(sums)
