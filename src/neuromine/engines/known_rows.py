"""Tell the rows that a model has had from new ones, by their fingerprint alone."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import Column
from neuromine.cases.splits import fingerprint, ranked
from neuromine.cases.values import kind_of
from neuromine.engines.preparation import Prepared
from neuromine.families.online import Settled
from neuromine.network.layers import Integers

# Fewer rows than this may equal an earlier batch by chance.
_ROWS_TO_RECOGNISE = 30


def rows_fingerprint(columns: Sequence[Column], table: pa.Table) -> str:
    return fingerprint(Settled.of(columns).used(table), len(table))


def known_rows(prepared: Prepared, prints: Iterable[str]) -> tuple[NDArray[np.bool_], list[str]]:
    """Which of an update's cases have one of these fingerprints, and those that were found.

    A batch is looked for at either end of the rows that are left, in each of their `_orders`.
    """
    table, roles = prepared.cases, prepared.roles
    assert isinstance(roles, Settled)
    known, found = np.zeros(len(table), bool), list[str]()
    sizes = {each: size for each in prints if (size := _size(each)) >= _ROWS_TO_RECOGNISE}
    orders = _orders(prepared) if sizes else []
    # The largest first, as it may hold the rest. Then the oldest, as each lays bare the next.
    wanted = sorted(sizes, key=lambda each: -sizes[each])
    while wanted:
        n_found = len(found)
        for each in wanted:
            size = sizes[each]
            left = [order[~known[order]] for order in orders if size <= len(table) - known.sum()]
            for rows in (end for order in left for end in (order[:size], order[-size:])):
                if rows_fingerprint(roles.columns, table.take(rows)) == each:
                    known[rows] = True
                    found.append(each)
                    break
        wanted = [each for each in sizes if each not in found and len(found) > n_found]
    return known, found


def _size(fingerprint: str) -> int:
    return int(fingerprint.partition(":")[0] or 0)


def _orders(prepared: Prepared) -> list[Integers]:
    """The source's own, and that of each time or numbered key: a database promises no order."""
    table = prepared.cases
    keys = {column.name for column, _ in prepared.assigned if column.role == "key"}
    orders = [np.arange(len(table))]
    for name, values in zip(table.schema.names, table.columns, strict=True):
        kind = kind_of(values.type)
        if name == prepared.order_by or kind == "moment" or (kind == "number" and name in keys):
            order = np.argsort(ranked(values), kind="stable")
            orders += [order] * (not any(np.array_equal(order, other) for other in orders))
    return orders
