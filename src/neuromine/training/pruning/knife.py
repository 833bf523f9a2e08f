"""What each of a network's weights is worth, by one of four measures, and how to do without it."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from neuromine.network.energy import energy, node_values
from neuromine.network.layers import Floats, Integers, Links, Network
from neuromine.training.jacobian import gauss_newton, gauss_newton_diagonal
from neuromine.training.objective import Cases, Head, Objective
from neuromine.training.pruning.surgeon import Block
from neuromine.training.pruning.sweeping import Mask, sources_of, swept

METHODS = ("magnitude", "energy", "damage", "surgeon")
MOST_WEIGHTS = 250_000
_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 4_096, 512, 20_000_000
# Past this many weights the surgeon takes each node by itself, and this many of them at a time.
_WHOLE_MATRIX = 400
_DAMPING, _TEXTBOOK_DAMPING = 1e-3, 1e-6


class Knife:
    """Cuts links out of the `dot` layers that are not `frozen`, judging on the first `cases`.

    Weights are numbered as in `Network.connections`. Unless its column goes, an output keeps its
    strongest path from the inputs. With `textbook`, which is for a cut that no training follows, a
    bias may be cut too (it becomes zero, and stays so), and only the surgeon moves other weights.
    """

    def __init__(
        self,
        network: Network,
        heads: Sequence[Head],
        cases: Cases,
        method: str,
        *,
        frozen: Collection[int] = (),
        textbook: bool = False,
    ) -> None:
        self._network, self._heads, self._method, self._frozen = network, heads, method, frozen
        self._textbook = textbook
        answers = sum(network.layers[head.layer].size for head in heads)
        room = min(4 * _MOST_ROWS // answers, _MOST_VALUES // network.first_nodes[-1])
        rows = slice(min(_MOST_ROWS, max(_FEWEST_ROWS, room)))
        self._cases = cases.take(rows)
        self._end, self._start, self._weights = network.connections()
        self._layer = np.searchsorted(network.first_nodes, self._end) - 1
        layers = list(enumerate(network.layers))
        dots = [i for i, layer in layers if layer.rule == "dot" and i not in frozen]
        is_bias = self._start == 0
        self._movable = np.isin(self._layer, dots) & ~(textbook & is_bias & (self._weights == 0))
        self._gone = np.zeros(len(self._weights), bool)
        read_by_frozen = (source for i in frozen for source in network.layers[i].sources)
        self._whole = {*network.outputs, *frozen, *read_by_frozen} - {0}
        self._open = self._movable & (textbook | ~is_bias) & ~self._strongest_paths()

    @cached_property
    def costs(self) -> Floats:
        """What removing each weight alone would cost, in the method's own terms."""
        squares = self._weights**2
        if self._method == "energy":
            gains = [np.ones(x.size) if x.gain is None else x.gain for x in self._network.layers]
            own = squares * np.r_[0, self._energy[1]][self._start] ** 2
            own *= np.concatenate(gains)[self._end - 1] ** 2
            shares = own / np.maximum(np.bincount(self._layer, own), 1e-300)[self._layer]
            return np.where(self._start, shares, np.inf)
        if self._method == "damage":
            return self._diagonal * squares / 2
        for block in self._blocks:
            squares[block.places] = block.costs(self._weights)
        return squares

    def group_costs(self, labels: Integers, count: int) -> Floats:
        """Of cutting all the links that have each label."""
        costs = np.bincount(labels + 1, self.costs, count + 1)[1:].astype(float)
        if self._blocks:
            costs = np.sum([b.joint_costs(self._weights, labels, count) for b in self._blocks], 0)
        return costs

    def by_column(self, owners: Integers) -> Integers:
        """Labels for the links by which each column, or its curves and scores, meets the others.

        `owners` gives each input's column.
        """
        network, first = self._network, self._network.first_nodes
        owner = np.r_[owners, np.full(first[-1] - len(owners), -1)]
        for index, layer in enumerate(network.layers):
            if layer.bias is None and index not in self._whole:
                owner[first[index] + layer.links.node] = owner[sources_of(network, index)]
        return np.where(owner[self._end - 1] < 0, np.r_[-1, owner][self._start], -1)

    def by_node(self, hidden: Collection[int]) -> Integers:
        """Labels for the links that leave each node of these layers: its number, from 0."""
        nodes = np.setdiff1d(self._network.nodes(hidden), self._start[~self._open] - 1)
        return np.where(np.isin(self._start - 1, nodes), self._start - 1, -1)

    def cut(self, chosen: Mask) -> None:
        """But for the surgeon, a bias takes over what each link brought on average."""
        self._gone |= chosen
        for block in self._blocks:
            for which in np.flatnonzero(chosen[block.places]):
                block.remove(self._weights, int(which))
        if not (self._blocks or self._textbook):
            means = np.r_[0, self._energy[0]][self._start]
            brought = np.bincount(self._end, self._weights * means * chosen)[self._end]
            self._weights += brought * (self._movable & (self._start == 0))
        self._weights[chosen] = 0.0

    def cut_to(self, size: int) -> None:
        """In small steps, since a link may take nodes with it, and all their other links."""
        while (excess := self.network().n_weights - size) > 0 and self.cut_weakest(1 + excess // 3):
            pass

    def cut_weakest(self, count: int) -> list[int]:
        """Returns the numbers of those that went."""
        if not self._blocks:
            candidates = np.flatnonzero(self._open & ~self._gone & np.isfinite(self.costs))
            weakest = candidates[np.argsort(self.costs[candidates], kind="stable")[:count]]
            self.cut(np.isin(np.arange(len(self._gone)), weakest))
            return list(weakest.tolist())

        def cheapest(number: int) -> tuple[float, int, int]:
            places, costs = self._blocks[number].places, self._blocks[number].costs(self._weights)
            costs[self._gone[places] | ~self._open[places]] = np.inf
            which = int(costs.argmin())
            return costs[which], number, which

        # One at a time: of two weights that could each stand in for the other, one must stay.
        queue, removed = sorted(map(cheapest, range(len(self._blocks)))), list[int]()
        while len(removed) < count and queue[0][0] < np.inf:
            _, number, which = queue[0]
            self._blocks[number].remove(self._weights, which)
            removed.append(int(self._blocks[number].places[which]))
            self._gone[removed[-1]] = True
            heapq.heapreplace(queue, cheapest(number))
        return removed

    def network(self) -> Network:
        """What is left. An emptied layer keeps its place: see `swept`."""
        layers = []
        for index, layer in enumerate(self._network.layers):
            own, n_links = self._layer == index, len(layer.links.weight)
            weights, kept = self._weights[own], ~self._gone[own][:n_links]
            links = Links(layer.links.node[kept], layer.links.source[kept], weights[:n_links][kept])
            lost = self._gone[own][n_links:].any() and not weights[n_links:].any()
            bias = None if layer.bias is None or lost else weights[n_links:]
            layers.append(replace(layer, links=links, bias=bias))
        return swept(replace(self._network, layers=tuple(layers)), self._cases.groups, self._whole)

    def _strongest_paths(self) -> Mask:
        paths, linked = np.zeros(len(self._weights), bool), self._start > 0
        strengths = np.where(linked, self.costs, 0)
        strengths *= np.bincount(self._start, strengths)[self._start]  # and from a strong node
        for index in self._whole.difference(self._frozen):
            entering = np.flatnonzero(linked & (self._layer == index))
            while len(entering):
                strongest = entering[strengths[entering].argmax()]
                paths[strongest] = True
                entering = np.flatnonzero(linked & (self._end == self._start[strongest]))
        return paths

    @cached_property
    def _values(self) -> Floats:
        return node_values(self._network, self._cases.fields, self._cases.groups)

    @cached_property
    def _energy(self) -> tuple[Floats, Floats]:
        found = energy(self._network, self._values, self._cases.weights)
        return found.mean, found.spread

    @cached_property
    def _objective(self) -> Objective:
        curves = [i for i, layer in enumerate(self._network.layers) if layer.rule == "curve"]
        return Objective(self._network, self._heads, self._cases, frozen={*self._frozen, *curves})

    @cached_property
    def _diagonal(self) -> Floats:
        objective, rows = self._objective, np.arange(len(self._cases))
        diagonal = gauss_newton_diagonal(objective, objective.initial_weights(), rows)
        return np.where(self._movable, diagonal[np.concatenate(objective.program.slots)], 0.0)

    @cached_property
    def _blocks(self) -> list[Block]:
        """The surgeon's; the other methods have none."""
        if self._method != "surgeon":
            return []
        places = np.flatnonzero(self._movable)
        inner = self._network.layers[1:]
        inner = tuple(x for i, x in enumerate(inner, 1) if i not in self._whole and x.n_weights)
        # A node such as a relu can be scaled up as its outgoing weight is scaled down. Across
        # layers, the surgeon would take that for a way to remove the weight at no cost.
        bounded = all({*layer.activations} <= {"sigmoid", "tanh"} for layer in inner)
        if len(places) > _WHOLE_MATRIX or not bounded:
            return list(self._blocks_by_node())
        objective, rows = self._objective, np.arange(len(self._cases))
        slots = np.concatenate(objective.program.slots)[places]
        matrix = gauss_newton(objective, objective.initial_weights(), rows, slots)
        return [Block(places, matrix, _TEXTBOOK_DAMPING if self._textbook else _DAMPING)]

    def _blocks_by_node(self) -> Iterator[Block]:
        """The diagonal is exact, and a node's weights are as correlated as what they read."""
        values = np.vstack([np.ones(len(self._cases)), self._values]) * np.sqrt(self._cases.weights)
        values /= np.maximum(np.linalg.norm(values, axis=1), 1e-100)[:, None]
        for index in np.unique(self._layer[self._movable]):
            in_layer = np.flatnonzero(self._movable & (self._layer == index))
            read = np.unique(self._start[in_layer])
            together = values[read] @ values[read].T if len(read) <= 4 * _WHOLE_MATRIX else None
            for node in np.unique(self._end[in_layer]):
                own = in_layer[self._end[in_layer] == node]
                for places in np.array_split(own, -(-len(own) // _WHOLE_MATRIX)):
                    starts, scales = self._start[places], np.sqrt(self._diagonal[places])
                    if together is None:
                        likeness = values[starts] @ values[starts].T
                    else:
                        likeness = together[np.ix_(*[np.searchsorted(read, starts)] * 2)]
                    yield Block(places, likeness * np.outer(scales, scales), _DAMPING)
