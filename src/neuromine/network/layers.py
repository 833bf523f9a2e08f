"""A network is immutable data: an ordered list of layers, whichever family trained it.

A node's value is activation(gain * (bias + Σ what its connections bring)). Under the `dot` rule
a connection brings weight * source; under `curve`, weight * curve(source); under `distance`,
(source - weight)²; and under `overlap`, the lesser of the two. Under `least` the node takes the
least weight * source in place of the sum. A `settle` layer is a `dot` whose last source is itself.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuromine.errors import NeuromineError, suggestion
from neuromine.network.formulas import parsed

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Every node of such a layer reads the same sources, and its weights are a prototype.
COMPARING_RULES = ("distance", "overlap")
RULES = ("input", "dot", "curve", "least", "settle", *COMPARING_RULES)
NODE_ACTIVATIONS = ("identity", "relu", "silu", "tanh", "sigmoid", "exp")
# Nothing learns through these. `step` is 1 above zero, and else 0.
FLAT_ACTIVATIONS = ("step", "sqrt", "square", "reciprocal")
# These act across a whole layer. `share` divides each node by the layer's total. `winner` is 1 at
# the first node within 1e-9 of the highest, and else 0.
LAYER_ACTIVATIONS = ("softmax", "share", "winner")
# Any other activation is a formula of x.
ACTIVATIONS = (*NODE_ACTIVATIONS, *FLAT_ACTIVATIONS, *LAYER_ACTIVATIONS)


def _fixed(values: ArrayLike, dtype: type) -> NDArray:
    array: NDArray = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array


class Curve(NamedTuple):
    """A piecewise-linear function through the knots (x, y), level beyond the outer ones."""

    x: Floats
    y: Floats


class Links(NamedTuple):
    """The connections that exist. `source` counts through the layer's sources, end to end."""

    node: Integers
    source: Integers
    weight: Floats

    @classmethod
    def of(cls, matrix: ArrayLike, mask: ArrayLike | None = None) -> "Links":
        """From a (nodes, sources) matrix and, if not all connections exist, a mask like it."""
        weights = np.asarray(matrix, dtype=np.float64)
        node, source = np.nonzero(
            np.ones(weights.shape, bool) if mask is None else np.asarray(mask)
        )
        return cls(node, source, weights[node, source])

    @classmethod
    def none(cls) -> "Links":
        return cls.of(np.empty((0, 0)))

    @classmethod
    def joined(cls, parts: Iterable["Links"]) -> "Links":
        return cls(*map(np.concatenate, zip(cls.none(), *parts, strict=True)))

    def fixed(self) -> "Links":
        """A copy that cannot be changed."""
        node, source, weight = self
        return Links(_fixed(node, np.int64), _fixed(source, np.int64), _fixed(weight, np.float64))


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """Nodes that share a rule and read the same earlier layers."""

    name: str
    size: int
    rule: str = "dot"
    sources: tuple[int, ...] = ()
    links: Links = field(default_factory=Links.none)
    bias: Floats | None = None
    activation: str | tuple[str, ...] = "identity"  # one for the layer, or one per node
    gain: Floats | None = None
    curves: tuple[Curve, ...] = ()
    labels: tuple[str, ...] = ()
    member: int | None = None  # which member of a committee it belongs to

    def __post_init__(self) -> None:
        object.__setattr__(self, "links", Links(*self.links).fixed())
        for name in ("bias", "gain"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _fixed(getattr(self, name), np.float64))

    @property
    def activations(self) -> tuple[str, ...]:
        """The activation of each node."""
        return (
            (self.activation,) * self.size if isinstance(self.activation, str) else self.activation
        )

    @property
    def n_weights(self) -> int:
        return len(self.links.weight) + (0 if self.bias is None else self.size)

    def label(self, node: int) -> str:
        return self.labels[node] if self.labels else f"{self.name} {node + 1}"

    def __repr__(self) -> str:
        if self.rule == "input":
            return f"Input({self.size})"
        activation = "" if self.activation == "identity" else f", {self.activation!r}"
        return f"{self.rule.title()}({self.size}{activation}, sources={list(self.sources)})"


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Layers in the order of evaluation. The first is the input; `outputs` names the answers.

    `feedback` makes the first inputs *context units*. Each starts at zero, then takes Σ weight *
    the value that a source had one step ago. Both ends count through the whole network, from 0.
    """

    layers: tuple[Layer, ...]
    outputs: tuple[int, ...]
    feedback: Links = field(default_factory=Links.none)

    def __post_init__(self) -> None:
        for index, layer in enumerate(self.layers):
            problem = self._problem(index, layer)
            if problem:
                raise NeuromineError(f'Layer {index} ("{layer.name}") {problem}')
        if not self.outputs or not set(self.outputs) <= set(range(1, len(self.layers))):
            raise NeuromineError(f"The output layers {list(self.outputs)} are not in the network.")
        object.__setattr__(self, "feedback", self.feedback.fixed())
        node, source, weight = self.feedback
        reached = (source >= self.layers[0].size) | np.isin(source, node)
        within = (node >= 0) & (node < len(self.context)) & (source < self.first_nodes[-1])
        if not (reached & within & np.isfinite(weight)).all():
            raise NeuromineError("A weight into an input must be feedback to one of the first.")

    @cached_property
    def context(self) -> Integers:
        """The inputs that are context units."""
        return np.unique(self.feedback.node)

    def _problem(self, index: int, layer: Layer) -> str | None:
        if layer.rule not in RULES:
            return f'has the unknown rule "{layer.rule}".{suggestion(layer.rule, RULES)}'
        if (layer.rule == "input") != (index == 0):
            return "is out of place: the first layer, and no other, is the input."
        settles = layer.rule == "settle"
        if settles and layer.sources[-1:] != (index,):
            return "settles, so its last source must be itself."
        if not all(0 <= source < index for source in layer.sources[: -1 if settles else None]):
            return "reads a layer that does not come before it."
        across = LAYER_ACTIVATIONS if isinstance(layer.activation, str) else ()
        known = NODE_ACTIVATIONS + FLAT_ACTIVATIONS + across
        for activation in set(layer.activations) - set(known):
            if activation.isidentifier() and activation != "x":
                return f'cannot have the activation "{activation}".{suggestion(activation, known)}'
            try:
                parsed(activation)
            except NeuromineError as error:
                return f"has an activation that is no formula. {error}"
        per_node = [layer.bias, layer.gain, layer.activations, layer.labels or None]
        if layer.size < 1 or any(part is not None and len(part) != layer.size for part in per_node):
            return "needs one bias, gain, activation and label per node."
        node, source, weight = layer.links
        width = sum(self.layers[source].size for source in layer.sources)
        if ((node < 0) | (node >= layer.size) | (source < 0) | (source >= width)).any():
            return "has a connection to a node that it cannot reach."
        numbers = [weight, layer.bias, layer.gain, *(part for c in layer.curves for part in c)]
        if not np.isfinite(np.concatenate([part for part in numbers if part is not None])).all():
            return "has a weight that is not a finite number."
        if layer.rule in COMPARING_RULES and (
            not len(node) or len(node) != layer.size * len(np.flatnonzero(np.bincount(source)))
        ):
            return "needs a weight from each of its sources to every node."
        if layer.rule == "least" and (
            0 in layer.sources or len(layer.sources) > 1 or len(node) != width * layer.size
        ):
            return "must read the whole of one layer, other than the input."
        if layer.rule == "curve":
            if layer.sources != (0,) or len(layer.curves) != layer.size:
                return "must read the input layer, with one curve per node."
            if len(np.unique(node)) != len(node):
                return "has a curve with more than one input."
            if any(
                len(x) < 2 or len(x) != len(y) or (x[1:] <= x[:-1]).any() for x, y in layer.curves
            ):
                return "has a curve whose knots are not two or more, in rising order."
        return None

    @cached_property
    def first_nodes(self) -> Integers:
        """Each layer's first node, counting from 0 through the network; then the node count."""
        return np.cumsum([0, *(layer.size for layer in self.layers)])

    def nodes(self, layers: Iterable[int]) -> Integers:
        """The network-wide numbers of these layers' nodes."""
        first = self.first_nodes
        return np.concatenate([first[:0], *(np.arange(first[i], first[i + 1]) for i in layers)])

    def matrix(self, index: int) -> Floats:
        """A layer's weights as (nodes, sources), with zero where there is no connection."""
        layer = self.layers[index]
        matrix = np.zeros((layer.size, len(self.nodes(layer.sources))))
        matrix[layer.links.node, layer.links.source] = layer.links.weight
        return matrix

    def connections(self, layers: Sequence[int] | None = None) -> Links:
        """Every weight of these layers, or of all, between nodes numbered from 1.

        A bias is a connection from node 0. Each layer gives its links, then its biases; the
        input's are the feedback.
        """
        node, source, weight = self.feedback
        parts = [Links(node + 1, source + 1, weight)] * (layers is None or 0 in layers)
        for index in range(len(self.layers)) if layers is None else layers:
            layer, own = self.layers[index], self.nodes([index]) + 1
            sources = self.nodes(layer.sources) + 1
            node, source, weight = layer.links
            parts.append(Links(own[node], sources[source], weight))
            if layer.bias is not None:
                parts.append(Links(own, np.zeros_like(own), layer.bias))
        return Links.joined(parts)

    @property
    def n_weights(self) -> int:
        """Connections and biases. The knots of curves are counted by `n_knots`."""
        return sum(layer.n_weights for layer in self.layers) + len(self.feedback.weight)

    @property
    def n_knots(self) -> int:
        return sum(len(curve.x) for layer in self.layers for curve in layer.curves)

    def __repr__(self) -> str:
        context = [f"Context({len(self.context)})"] * bool(len(self.context))
        return f"Network({', '.join([*map(repr, self.layers), *context])})"
