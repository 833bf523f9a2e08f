"""Fill a table's unknown cells, by any model whose network has a layer named `COMPLETION`.

That layer has a node for each of the `Units` of families/bits.py, in their order, and need not be
an output. If its activation is the identity, the nodes are log-odds. Otherwise they run from 0 to
1, and each column's are divided by their total. Only the nodes of unknown cells are read.

If the network also has a `RECONSTRUCTION`, a layer of log-odds for the same units, the unknown
cells first take its probabilities, over and over, until they agree with each other.

A category gets its likeliest state. A number gets the median of its ranges' probabilities.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import BucketCoding, Column, NumberCoding, StateCoding
from neuromine.cases.tables import dense, find_column
from neuromine.cases.values import Values, is_null, states_as
from neuromine.errors import NeuromineError, listed
from neuromine.families.bits import Bitwise, Group, Units
from neuromine.families.cells import from_numbers, quantiles, with_cells
from neuromine.families.mean_field import RECONSTRUCTION, MeanField, softmax, with_off
from neuromine.families.registry import ALGORITHMS
from neuromine.model import Model
from neuromine.network.forward import Forward
from neuromine.network.layers import Floats, Integers
from neuromine.threads import map_on_threads

COMPLETION = "completion"
# A filled number's `low` and `high` should hold the truth this often.
COVERAGE = 0.8
_NODES_PER_BLOCK = 2**19


class Filled(NamedTuple):
    """A column's unknown cells. A category has a `probability`; a number, `low` and `high`."""

    column: Column
    rows: Integers
    values: pa.Array
    probability: Floats | None = None
    low: pa.Array | None = None
    high: pa.Array | None = None


def completion_layer(model: Model, label: str = "This model") -> int:
    names = [layer.name for layer in model.network.layers]
    if COMPLETION not in names:
        able = [name for name, each in ALGORITHMS.items() if issubclass(each.family, Bitwise)]
        raise NeuromineError(
            f"{label} cannot complete rows. Train one with no --target, and one of these as its "
            f"--algorithm: {listed(able)}."
        )
    return names.index(COMPLETION)


def filled_cells(model: Model, bound: Sequence[Values], threads: int | None = None) -> list[Filled]:
    """For each of the source's own columns that has a NULL. `bound` is from `encoder.bind`."""
    index, encoder = completion_layer(model), model.encoder
    units, read = Units(encoder), _reader(model, index)
    log_odds = model.network.layers[index].activation == "identity"
    nulls = {c.name: is_null(v) for c, v in zip(encoder.flagged_columns, bound, strict=True)}
    groups = [
        group
        for group in units.groups
        if group.unknown is not None and not group.column.origin and nulls[group.column.name].any()
    ]
    if not groups:
        return []
    wanting = np.flatnonzero(np.any([nulls[group.column.name] for group in groups], axis=0))
    size = max(64, _NODES_PER_BLOCK // max(layer.size for layer in model.network.layers))

    def fill_block(rows: Integers) -> Iterator[Filled]:
        nodes = read(encoder.fields([values.take(rows) for values in bound])[0])
        for group in groups:
            own = nulls[group.column.name][rows]
            yield decoded(group, rows[own], nodes[group.units][:, own].T, log_odds)

    blocks = [wanting[start : start + size] for start in range(0, len(wanting), size)]
    parts = map_on_threads(lambda rows: list(fill_block(rows)), blocks, threads)
    return [_joined(own) for own in zip(*parts, strict=True)]


def _reader(model: Model, index: int) -> Callable[[Floats], Floats]:
    """From the encoder's fields to that layer's nodes."""
    if all(layer.name != RECONSTRUCTION for layer in model.network.layers):
        return Forward(model.network, model.encoder.groups, [index])
    settle = MeanField(model.network, Units(model.encoder), index)
    return lambda fields: settle(settle.units.values(fields, np.float64).T)


def decoded(group: Group, rows: Integers, nodes: Floats, log_odds: bool) -> Filled:
    """The cells that a group's (cases, nodes) stand for."""
    if log_odds:
        return _decoded(group.column, rows, softmax(with_off(nodes.T)).T)
    shares = with_off(nodes.T, 1.0).clip(1e-12)
    return _decoded(group.column, rows, (shares / shares.sum(axis=0)).T)


def _decoded(column: Column, rows: Integers, chances: Floats) -> Filled:
    coding, cases = column.coding, np.arange(len(rows))
    if isinstance(coding, BucketCoding):
        shares = (0.5, (1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
        middle, low, high = (from_numbers(quantiles(column, chances, s), column) for s in shares)
        return Filled(column, rows, middle, None, low, high)
    if isinstance(coding, NumberCoding):
        if coding.fill not in (coding.least, coding.most):  # any value between the two will do
            means = chances @ [coding.least, coding.most]
            return Filled(column, rows, from_numbers(means.round(4), column))
        states = from_numbers(np.array([coding.least, coding.most]), column)
    else:
        assert isinstance(coding, StateCoding)
        states = states_as(coding.states[:-1], column.type)
    best = chances[:, : len(states)].argmax(axis=1)  # never the unit that pools rare values
    return Filled(column, rows, states.take(best), chances[cases, best])


def _joined(parts: Sequence[Filled]) -> Filled:
    def join(own: Sequence[Any]) -> Any:
        return pa.concat_arrays(own) if isinstance(own[0], pa.Array) else np.concatenate(own)

    _, *fields = zip(*parts, strict=True)
    return Filled(parts[0].column, *(None if own[0] is None else join(own) for own in fields))  # type: ignore[arg-type]


def with_filled(table: pa.Table, filled: Sequence[Filled]) -> pa.Table:
    """`table` with those cells in place, in each column's own type and spelling."""
    for column, rows, values, *_ in filled:
        place = table.schema.names.index(find_column(column.name, table.schema.names))
        whole = with_cells(table.column(place), rows, values, column)
        table = table.set_column(place, table.field(place).with_type(whole.type), whole)
    return table


class Completer:
    """Gives an estimator `complete`."""

    def complete(self: Any, X: Any) -> Any:
        """A copy of X, of the same kind, with its NaN and NULL cells filled."""
        table = self._named_table(X)
        filled = filled_cells(self.model_, self.model_.encoder.bind(table), self.threads)
        return put_back(X, table, filled)


def put_back(X: Any, table: pa.Table, filled: Sequence[Filled]) -> Any:
    """A copy of X, which `table` was made from, with these cells in place."""
    X, whole = dense(X), with_filled(table, filled)
    names = table.schema.names
    places = [names.index(find_column(each.column.name, names)) for each in filled]
    if hasattr(X, "iloc"):
        return _into_pandas(X.copy(), whole, places, filled)
    if hasattr(X, "with_columns"):  # Polars
        own = type(X)(whole.select(places).rename_columns([X.columns[i] for i in places]))
        return X.with_columns(own.cast({name: X.schema[name] for name in own.columns}))
    if isinstance(X, pa.Table | dict):
        whole = whole.rename_columns([str(name) for name in getattr(X, "column_names", X)])
        return whole if isinstance(X, pa.Table) else whole.to_pydict()
    is_array = hasattr(X, "dtype")
    is_text = is_array and X.dtype.kind == "U"  # whose width would cut a longer value short
    array = np.array(X, dtype=None if is_array and not is_text else object)
    for place, each in zip(places, filled, strict=True):
        array[each.rows, place] = whole.column(place).take(each.rows).to_pylist()
    return array.astype(str) if is_text else array if is_array else array.tolist()


def _into_pandas(frame: Any, whole: pa.Table, places: list[int], filled: Sequence[Filled]) -> Any:
    for place, each in zip(places, filled, strict=True):
        series, values = frame.iloc[:, place].copy(), whole.column(place).take(each.rows)
        cells = values.to_pylist()
        if series.dtype.name == "category":
            series = series.cat.add_categories(sorted(set(cells) - set(series.cat.categories)))
        elif series.isna().all() and series.dtype.kind == "f" and each.column.kind != "number":
            series = series.astype(object)  # pandas calls an empty column one of floats
        series.iloc[each.rows] = cells
        frame.isetitem(place, series)
    return frame
