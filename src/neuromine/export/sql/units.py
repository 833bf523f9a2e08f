"""Layers of too many units for a column each. Such a layer is a table with a row per unit.

Its value is one formula over that table's columns and the case's steps, and whatever reads it adds
that formula up in a subquery. So the SQL grows with the weights, but its columns do not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from neuromine.export.sql.activations import ACTIVATIONS, compared, exp
from neuromine.export.sql.dialect import Dialect
from neuromine.export.sql.inputs import Category, Encoded
from neuromine.export.sql.steps import Steps
from neuromine.kernels.codes import WINNER_TOLERANCE
from neuromine.network.layers import COMPARING_RULES, Floats, Integers, Network
from neuromine.network.rules import BRINGS, MOST_ROUNDS, by_state, in_rounds
from neuromine.network.screened import find_shape
from neuromine.network.state_features import state_features

_MOST_OVERLAPS = 1_000  # there is no product of lists for these, and a long sum plans slowly
_FEW_FIELDS = 16
_COLUMN = re.compile(r"\bnm_u(\d+)\b")


@dataclass
class Formula:
    """In `sql` the first of the `columns` is nm_u0. With a `winner`, it is 1 at that unit."""

    sql: str = ""
    columns: list[Floats] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    winner: str = ""

    def column(self, values: Floats) -> str:
        """The name of these values: one for each unit, or a row for each."""
        for number, own in enumerate(self.columns):
            if np.array_equal(own, values):
                return f"nm_u{number}"
        self.columns.append(values)
        return f"nm_u{len(self.columns) - 1}"

    def number(self, values: Floats, dialect: Dialect) -> str:
        """As `column`, or a constant if they are all alike."""
        return self.column(values) if np.ptp(values) else f"({dialect.exact(values[0])})"

    def taking(self, other: "Formula", units: Integers) -> str:
        """Another's value at these of its units, in this one's columns."""
        names = [self.column(values[units]) for values in other.columns]
        self.reads += other.reads
        return "(" + _COLUMN.sub(lambda found: names[int(found[1])], other.sql) + ")"

    def over(self, dialect: Dialect, function: str, value: str) -> str:
        """A subquery that applies SUM, MIN or MAX to `value`."""
        used = sorted({int(number) for number in _COLUMN.findall(value)}) or [0]
        return dialect.aggregate(function, value, {f"nm_u{n}": self.columns[n] for n in used})


def tabled_layers(network: Network, dialect: Dialect, n_fields: int) -> set[int]:
    """Wide layers of prototypes, and those that go on from them unit by unit."""
    refused, most = {0, *network.outputs}, float(dialect.most_units)
    most = min(most, dialect.most_narrow_units) if n_fields <= _FEW_FIELDS else most
    units = sum(layer.size for layer in network.layers if layer.rule in COMPARING_RULES)
    while True:
        tabled: set[int] = set()
        for index, layer in enumerate(network.layers):
            fed = tabled.intersection(layer.sources)
            if index in refused or len(set(layer.activations)) > 1:
                continue
            if layer.rule in COMPARING_RULES and not fed:
                many = layer.rule == "overlap" and layer.n_weights > _MOST_OVERLAPS
                tabled |= {index} if many or (units > most and layer.size > 1) else set()
            elif (
                layer.rule == "dot"
                and fed == set(layer.sources)
                and fed
                and _is_unitwise(network, index)
            ):
                tabled.add(index)
        unreadable = {
            source
            for layer in network.layers
            if layer.rule in COMPARING_RULES
            for source in tabled.intersection(layer.sources)
        }
        if not unreadable:
            return tabled
        refused |= unreadable


def _is_unitwise(network: Network, index: int) -> bool:
    layer = network.layers[index]
    return layer.size > MOST_ROUNDS and np.bincount(layer.links.node).max() <= MOST_ROUNDS


class Tables:
    """The formulas of the tabled layers so far. `nodes` names the steps of the other layers."""

    def __init__(
        self,
        network: Network,
        groups: Sequence[Floats],
        inputs: Encoded,
        dialect: Dialect,
        steps: Steps,
        nodes: Sequence[str],
    ) -> None:
        self._network, self._dialect, self._steps, self._nodes = network, dialect, steps, nodes
        starts = len(inputs.plain) + np.cumsum([0, *map(len, groups)])
        categories = zip(groups, inputs.categories, strict=False)
        self._categories = dict(zip(starts.tolist(), categories, strict=False))
        self._groups, self._inputs = groups, inputs
        self.formulas: dict[int, Formula] = {}
        self._shape = find_shape(network)
        self._tops: dict[int, str] = {}
        self._totals: dict[int, str] = {}

    def add(self, index: int) -> None:
        dialect, layer = self._dialect, self._network.layers[index]
        formula = self.formulas[index] = Formula()
        terms = [*(self._unitwise if layer.rule == "dot" else self._prototypes)(index, formula)]
        if layer.bias is not None:
            terms.append(formula.number(layer.bias, dialect))
        formula.sql = dialect.total(terms)
        if layer.gain is not None and (layer.gain != 1).any():
            formula.sql = f"{formula.number(layer.gain, dialect)}*({formula.sql})"
        if layer.activations[0] in ACTIVATIONS:
            formula.sql = ACTIVATIONS[layer.activations[0]](dialect, formula.sql)
        else:
            self._across(index, formula)

    def least(self, index: int, weights: Floats) -> tuple[str, str] | None:
        """The least of a layer's units times their weights, and the step that it is read from, if
        that spares a pass over the units."""
        shape, dialect = self._shape, self._dialect
        if len(weights) < self._network.layers[index].size or np.ptp(weights):
            return None
        if weights[0] < 0 and (total := self._totals.get(index)):  # the largest share is 1/total
            return f"({dialect.exact(weights[0])})/{total}", total
        is_scaled = shape and index == shape.distances != shape.choice and weights[0] > 0
        if shape and is_scaled and (top := self._tops.get(shape.choice)):
            return f"({dialect.exact(weights[0] / shape.slope)})*{top}", top
        return None

    def _prototypes(self, index: int, formula: Formula) -> Iterator[str]:
        layer, matrix = self._network.layers[index], self._network.matrix(index)
        sources = self._network.nodes(layer.sources).tolist()
        columns = {sources[c]: c for c in np.flatnonzero(np.bincount(layer.links.source))}
        # One look-up stands for all the features of a category, which may be hundreds.
        for each in layer.sources:
            for group, nodes, values in state_features(self._network, self._groups, each):
                if (linked := np.isin(nodes, [*columns])).any():
                    weights = matrix[:, [*map(columns.pop, nodes[linked])]]
                    sums = [BRINGS[layer.rule](weights, x).sum(axis=1) for x in values[:, linked]]
                    yield self._looked_up(formula, self._inputs.categories[group], sums)
        for column in columns.values():
            if value := self._nodes[sources[column]]:
                formula.reads.append(value)
                yield compared(self._dialect, layer.rule, value, formula.column(matrix[:, column]))
            elif sources[column] in self._categories:
                shares, category = self._categories[sources[column]]
                brought = by_state(layer.rule, matrix[:, column : column + len(shares)], shares)
                yield self._looked_up(formula, category, [*brought.T])

    def _looked_up(self, formula: Formula, category: Category, brought: Sequence[Floats]) -> str:
        """What the row's state brings to each unit."""
        formula.reads.append(category.place)
        choices = [brought[state] for state in category.states]
        if self._dialect.takes_matrices:
            return f"{formula.column(np.column_stack(choices))}[{category.place}]"
        return self._dialect.choose(category.place, [*map(formula.column, choices)])

    def _unitwise(self, index: int, formula: Formula) -> Iterator[str]:
        """Each node reads a few units of tabled layers."""
        layer, start = self._network.layers[index], 0
        node, source, weight = layer.links
        for each in layer.sources:
            own = (start <= source) & (source < start + self._network.layers[each].size)
            for units, weights in in_rounds(
                layer.size, node[own], source[own] - start, weight[own]
            ):
                value = formula.taking(self.formulas[each], units)
                yield f"{formula.number(weights, self._dialect)}*{value}"
            start += self._network.layers[each].size

    def _across(self, index: int, formula: Formula) -> None:
        dialect, steps, layer = self._dialect, self._steps, self._network.layers[index]
        value, numbers = f"({formula.sql})", np.arange(1.0, layer.size + 1)
        unit, first = formula.column(numbers), self._network.first_nodes[index] + 1
        steps.title = f"Layer {layer.name}"
        if layer.activation != "share":
            top = steps.add(f"top{first}", formula.over(dialect, "MAX", value), formula.reads)
            formula.reads.append(top)
            self._tops[index] = top
        if layer.activation == "winner":
            near = f"CASE WHEN {value} >= {top} - {dialect.exact(WINNER_TOLERANCE)} THEN {unit} END"
            sql = f"CAST({formula.over(dialect, 'MIN', near)} AS {dialect.integer})"
            formula.winner = steps.add(f"first{first}", sql, formula.reads, type="whole")
            formula.columns, formula.reads = [numbers], [formula.winner]
            formula.sql = f"CASE WHEN nm_u0 = {formula.winner} THEN 1e0 ELSE 0e0 END"
            return
        value = exp(dialect, f"{value} - {top}") if layer.activation == "softmax" else value
        total = steps.add(f"total{first}", formula.over(dialect, "SUM", value), formula.reads)
        if layer.activation == "softmax":
            self._totals[index] = total
        formula.sql, formula.reads = f"{value}/{total}", [*formula.reads, total]
