"""The forward pass in SQL: a step for each node."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from neuromine.export.sql.activations import ACTIVATIONS, compared, exp, formula_sql
from neuromine.export.sql.dialect import ArrayDialect, Dialect
from neuromine.export.sql.inputs import Encoded
from neuromine.export.sql.steps import Steps
from neuromine.export.sql.units import Formula, Tables, tabled_layers
from neuromine.kernels.codes import WINNER_TOLERANCE
from neuromine.network.layers import COMPARING_RULES, LAYER_ACTIVATIONS, Floats, Layer, Network
from neuromine.network.rules import by_state
from neuromine.network.settling import refuse_settling

_OF_LISTS = {"dot": "list_inner_product({}, {})", "distance": "POWER(list_distance({}, {}), 2)"}
_MARK = "\0"


class Layers:
    """`nodes` names the step of each node of the network; a category's states have none, and nor
    have the units of a layer that is a table."""

    def __init__(
        self,
        network: Network,
        groups: Sequence[Floats],
        inputs: Encoded,
        dialect: Dialect,
        steps: Steps,
    ) -> None:
        refuse_settling(network, "SQL")
        self._dialect, self._steps, self._inputs, self._groups = dialect, steps, inputs, groups
        self._group_starts = len(inputs.plain) + np.cumsum([0, *map(len, groups)])
        self._segments: dict[tuple[str, bytes], tuple[str, str]] = {}
        self._lists: dict[tuple[str, ...], str] = {}
        self._matrices: dict[tuple[str, str], tuple[str, str, list[list[float]]]] = {}
        # By a layer's first node, the step that numbers its winner.
        self._winners: dict[int, str] = {}
        self.sums: dict[int, str] = {}  # for the nodes whose sum has a step of its own
        self.nodes = inputs.plain + [""] * sum(map(len, groups))
        self._network = network
        self._tables = Tables(network, groups, inputs, dialect, steps, self.nodes)
        tabled = tabled_layers(network, dialect, len(inputs.plain) + len(groups))
        for index, layer in enumerate(network.layers[1:], 1):
            if index in tabled:
                self._tables.add(index)
                self.nodes += [""] * layer.size
            else:
                self._add_layer(layer, network.nodes(layer.sources)[layer.links.source])

    def _add_layer(self, layer: Layer, sources: np.ndarray) -> None:
        order = np.lexsort((sources, layer.links.node))
        order = order[(layer.links.weight[order] != 0) | (layer.rule not in ("dot", "curve"))]
        ends = np.searchsorted(layer.links.node[order], np.arange(layer.size + 1))
        member = "" if layer.member is None else f"member {layer.member + 1}: "
        first, names = len(self.nodes) + 1, []
        for node, activation in enumerate(layer.activations):
            links = order[ends[node] : ends[node + 1]]
            pairs = list(
                zip(sources[links].tolist(), layer.links.weight[links].tolist(), strict=True)
            )
            self._steps.title = f"Layer {layer.name}"
            total, reads = self._sum(layer, node, pairs)
            if layer.gain is not None and layer.gain[node] != 1:
                total = f"{self._dialect.weight(layer.gain[node])}*({total})"
            self._steps.title = f"Layer {layer.name}"
            note = member + layer.label(node)
            if activation not in ACTIVATIONS:
                name = self._steps.add(f"sum{first + node}", total, reads, note)
                if activation not in LAYER_ACTIVATIONS:
                    own = f"n{first + node}"
                    sql, reads = formula_sql(self._dialect, self._steps, activation, own, name)
                    name = self._steps.add(own, sql, reads, note)
                names.append(name)
                continue
            formula = ACTIVATIONS[activation](self._dialect, _MARK)
            if formula.count(_MARK) > 1:
                total = self._steps.add(f"sum{first + node}", total, reads, note)
                reads, self.sums[first + node - 1] = [total], total
            names.append(
                self._steps.add(f"n{first + node}", formula.replace(_MARK, total), reads, note)
            )
        self._write_matrices()
        across = layer.activation in LAYER_ACTIVATIONS
        self.nodes += self._across(layer, first, names) if across else names

    def _sum(
        self, layer: Layer, node: int, pairs: list[tuple[int, float]]
    ) -> tuple[str, list[str]]:
        """A node's bias and what its (source, weight) pairs bring, and the steps that it reads."""
        if layer.rule == "curve":
            terms, reads = self._curve(layer, node, pairs)
        else:
            terms, reads, pairs = self._from_tables(layer, pairs)
            own = self._brought(layer.rule, pairs)
            terms, reads = terms + own[0], reads + own[1]
            terms = [self._dialect.extreme("LEAST", terms)] if layer.rule == "least" else terms
        if layer.bias is not None or not terms:
            # A step's bias is a threshold, and rounding it could put a row on the other side.
            exact = layer.activations[node] == "step"
            written = self._dialect.exact if exact else self._dialect.weight
            terms.insert(0, written(0.0 if layer.bias is None else layer.bias[node]))
        return self._dialect.total(terms) if reads else self._dialect.real(terms[0]), reads

    def _across(self, layer: Layer, first: int, parts: list[str]) -> list[str]:
        """The activations that act across a layer: winner, softmax and share."""
        dialect, steps = self._dialect, self._steps
        top = steps.add(f"top{first}", dialect.extreme("GREATEST", parts), parts)
        if layer.activation == "winner":
            bar = f"{top} - {dialect.exact(WINNER_TOLERANCE)}"
            tests = " ".join(f"WHEN {part} >= {bar} THEN {i}" for i, part in enumerate(parts, 1))
            winner = steps.add(f"first{first}", f"CASE {tests} END", [*parts, top], type="whole")
            self._winners[first - 1] = winner
            won = dialect.real("CASE {} WHEN {} THEN 1e0 ELSE 0e0 END")
            return [
                steps.add(f"n{first + i}", won.format(winner, i + 1), [winner], layer.label(i))
                for i in range(len(parts))
            ]
        if layer.activation == "softmax":
            parts = [
                steps.add(f"exp{first + i}", exp(dialect, f"{part} - {top}"), [part, top])
                for i, part in enumerate(parts)
            ]
        total = steps.add(f"total{first}", dialect.total(parts), parts)
        return [
            steps.add(f"n{first + i}", f"{part}/{total}", [part, total], layer.label(i))
            for i, part in enumerate(parts)
        ]

    def _from_tables(
        self, layer: Layer, pairs: list[tuple[int, float]]
    ) -> tuple[list[str], list[str], list[tuple[int, float]]]:
        """Terms for what whole layers bring, the steps that they read, and the other pairs."""
        dialect, terms, reads = self._dialect, list[str](), list[str]()
        for index in layer.sources:
            first, stop = self._network.first_nodes[index : index + 2].tolist()
            formula = self._tables.formulas.get(index)
            winner = formula.winner if formula else self._winners.get(first)
            look_up = winner and layer.rule == "dot"
            own = [pair for pair in pairs if first <= pair[0] < stop] if formula or look_up else []
            if not own:
                continue
            pairs = [pair for pair in pairs if not first <= pair[0] < stop]
            places, weights = np.array([source - first for source, _ in own]), np.array(own)[:, 1]
            if winner and look_up:
                by_unit = np.bincount(places, weights, stop - first)
                terms.append(dialect.real(dialect.pick(winner, by_unit.tolist())))
                reads.append(winner)
            elif layer.rule == "least" and (known := self._tables.least(index, weights)):
                terms.append(known[0])
                reads.append(known[1])
            elif formula:
                part = Formula()
                part.column(places + 1.0)
                value = f"{part.number(weights, dialect)}*{part.taking(formula, places)}"
                terms.append(part.over(dialect, "MIN" if layer.rule == "least" else "SUM", value))
                reads += part.reads
        return terms, reads, pairs

    def _brought(self, rule: str, pairs: list[tuple[int, float]]) -> tuple[list[str], list[str]]:
        dialect, rule_of_states = self._dialect, rule if rule in COMPARING_RULES else "dot"
        reads = [self.nodes[source] for source, _ in pairs if self.nodes[source]]
        weights = [weight for source, weight in pairs if self.nodes[source]]
        listed = rule in _OF_LISTS and len(reads) >= dialect.shortest_list
        if isinstance(dialect, ArrayDialect) and listed:
            reads = [self._list_of(tuple(reads))]
            if dialect.takes_layers:
                terms, reads = self._of_matrix(rule, reads[0], weights)
            else:
                terms = [_OF_LISTS[rule].format(reads[0], dialect.numbers(weights))]
        elif rule in COMPARING_RULES:
            terms = [
                compared(dialect, rule, x, dialect.constant(w, x))
                for x, w in zip(reads, weights, strict=True)
            ]
        else:
            terms = list(map(dialect.term, weights, reads))
        states = [pair for pair in pairs if not self.nodes[pair[0]]]
        in_group = (
            np.searchsorted(self._group_starts, [source for source, _ in states], "right") - 1
        )
        for group, own in groupby(zip(in_group, states, strict=True), key=lambda pair: pair[0]):
            shares, category = self._groups[group], self._inputs.categories[group]
            row = np.zeros((1, len(shares)))
            for _, (source, weight) in own:
                row[0, source - self._group_starts[group]] = weight
            [brought] = by_state(rule_of_states, row, shares)
            terms.append(dialect.pick(category.place, brought[category.states].tolist()))
            reads.append(category.place)
        return terms, reads

    def _of_matrix(
        self, rule: str, values: str, weights: list[float]
    ) -> tuple[list[str], list[str]]:
        """A node's place in a step for all that read these values. That is written last."""
        if (rule, values) not in self._matrices:
            name = f"sums{len(self.nodes) + 1}_{len(self._matrices) + 1}"
            self._matrices[rule, values] = name, self._steps.add(name, "", [values]), []
        _, step, rows = self._matrices[rule, values]
        rows.append(weights)
        return [f"{step}[{len(rows) - 1}]"], [step]

    def _write_matrices(self) -> None:
        for (rule, values), (name, _, rows) in self._matrices.items():
            assert isinstance(self._dialect, ArrayDialect)
            self._steps.add(name, self._dialect.of_layer(rule, values, rows), [values], type="list")
        self._matrices = {}

    def _list_of(self, names: tuple[str, ...]) -> str:
        assert isinstance(self._dialect, ArrayDialect)
        if names not in self._lists:
            self._steps.title = "Gather each layer's inputs"
            name, sql = f"list{len(self._lists) + 1}", self._dialect.listed(names)
            reads = [each for each in names if each.isidentifier()]  # the rest are constants
            self._lists[names] = self._steps.add(name, sql, reads, type="list")
        return self._lists[names]

    def _curve(
        self, layer: Layer, node: int, pairs: list[tuple[int, float]]
    ) -> tuple[list[str], list[str]]:
        for source, weight in pairs:
            x, y = layer.curves[node]
            segment, along = self._segment(self.nodes[source], x)
            starts, rises = (weight * y[:-1]).tolist(), (weight * np.diff(y)).tolist()
            return [self._dialect.line(segment, starts, rises, along)], [segment, along]
        return [], []

    def _segment(self, value: str, x: Floats) -> tuple[str, str]:
        """Between which knots the value lies, and how far along: once for all its curves."""
        key, dialect, steps = (value, x.tobytes()), self._dialect, self._steps
        if key not in self._segments:
            number = len(self._segments) + 1
            steps.title = "Find each number's place among its curves' knots"
            segment = self._search(f"segment{number}", value, x[1:-1])
            start, length = (
                dialect.pick(segment, v.tolist(), exact=True) for v in (x[:-1], np.diff(x))
            )
            within = dialect.clamp(value, dialect.exact(x[0]), dialect.exact(x[-1]))
            along = steps.add(f"along{number}", f"({within} - {start})/{length}", [value, segment])
            self._segments[key] = segment, along
        return self._segments[key]

    def _search(self, name: str, value: str, knots: Floats) -> str:
        """A step that holds 1 plus the number of the knots that are at or below the value."""
        dialect, steps = self._dialect, self._steps
        if not dialect.searches_in_stages or not len(knots):
            sql = dialect.segment(value, knots.tolist()) if len(knots) else "1"
            return steps.add(name, sql, [value], type="whole")
        halvings = len(knots).bit_length()
        knots = np.r_[knots, np.full(2**halvings - 1 - len(knots), np.finfo(float).max)]
        part, reads = "1", [value]
        for left in reversed(range(halvings)):
            middle = dialect.pick(part, knots[2**left - 1 :: 2 ** (left + 1)].tolist(), exact=True)
            sql = f"2*{part} - {dialect.truth(f'{value} < {middle}')}"
            part = steps.add(name + f"_{left}" * bool(left), sql, reads, type="whole")
            reads = [value, part]
        return part
