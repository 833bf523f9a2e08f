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
from neuromine.network.layers import Floats, Integers, Layer, Links, Network
from neuromine.network.layout import aligned_zeros, rounded_up
from neuromine.network.rules import by_state

_FEWEST_UNITS = 64
_CHOICES = ("softmax", "winner")
# Weights times cases: at worst a tenth of a second, so that Ctrl-C is heard.
_WORK_PER_CALL = 4e8
_MOST_CASES_PER_CALL = 1_024
# With more, it is quicker to look every pair's categories up than to screen them.
_MOST_INPUTS_PER_FIELD = 5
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
        rough_lengths = np.full(size, np.inf, np.float32)
        with np.errstate(over="ignore"):
            doubled[: units.size, :depth], rough_lengths[: units.size] = (
                -2 * centred,
                lengths + bias,
            )
        n_plain = network.layers[0].size - sum(map(len, groups))
        n_numbers = int(np.searchsorted(self._read, n_plain))
        tables = _by_states(weights[:, n_numbers:], self._read[n_numbers:] - n_plain, groups)
        self._fields = np.r_[self._read[:n_numbers], n_plain + np.array([*tables], int)]
        heights = np.cumsum([n_numbers + 1, *(table.shape[1] for table in tables.values())])
        self._offsets = np.r_[np.zeros(n_numbers), heights[:-1]]
        exact = np.zeros((size, heights[-1]))
        exact[: units.size] = np.column_stack([weights[:, :n_numbers], bias, *tables.values()])
        exact[units.size :, n_numbers] = np.inf
        blocks = aligned_zeros((size // WIDTH, heights[-1], WIDTH), np.float64)
        blocks[:] = exact.reshape(-1, WIDTH, heights[-1]).transpose(0, 2, 1)

        is_soft = network.layers[shape.choice].activation == "softmax"
        totals = np.bincount(FIRST_SUM + sums.node, sums.weight, self._height).astype(np.float64)
        totals[LARGEST_SHARE] = units.size
        self._units = Prototypes(
            doubled,
            rough_lengths,
            blocks,
            n_numbers,
            len(self._fields),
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
            part = fields[:, start : start + self._step]
            cases = np.add(part[self._fields].T, self._offsets, order="C")
            own = np.empty((self._height, len(cases)))
            sum_nearest(self._units, cases, *self._rough(part), scratch, own)
            out[:, start : start + self._step] = own
        return out

    def _rough(self, fields: Floats) -> tuple[NDArray, Floats]:
        """The cases in float32, and twice the most by which that can misjudge a distance.

        Each of a product's terms is rounded once, and its operands once more.
        """
        if len(self._read) > _MOST_INPUTS_PER_FIELD * len(self._fields):
            return np.empty((fields.shape[1], 0), np.float32), np.full(fields.shape[1], np.inf)
        cases = every_input(fields, self._groups)
        cases = cases if len(self._read) == cases.shape[1] else cases.take(self._read, axis=1)
        centred = cases - self._centre
        with np.errstate(over="ignore"):
            lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
            sizes = self._longest * (self._longest + 2 * lengths) + self._most_bias
            doubts = sizes * (cases.shape[1] + 8) * np.finfo(np.float32).eps + _SMALLEST_SINGLE
            doubts[np.maximum(sizes, lengths) > _LARGEST_SINGLE] = np.inf
            return centred.astype(np.float32), doubts


def _by_states(weights: Floats, read: Integers, groups: Sequence[Floats]) -> dict[int, Floats]:
    """For each category that is read, what it adds to the distances: (units, states + 1).

    `read` numbers the columns of `weights` among all the categories' states.
    """
    tables, first = {}, 0
    for group, shares in enumerate(groups):
        columns = np.flatnonzero((first <= read) & (read < first + len(shares)))
        if len(columns):
            own, states = weights[:, columns], read[columns] - first
            table = np.tile(np.einsum("ij,ij->i", own, own)[:, None], len(shares) + 1)
            table[:, [*states, -1]] = by_state("distance", own, shares[states])
            tables[group] = table
        first += len(shares)
    return tables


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
