"""Layers that look their answer up: categories and piecewise-linear curves.

A category's table has a row per state and up to eight nodes. A curve table has a row per knot:
the heights of up to four curves there, then their rises to the next knot. A case's position is
the number of the knot at or below it, plus the fraction of the way to the next.
"""

from typing import Any

from neuromine.kernels.codes import CURVE, CURVES_PER_TABLE, LEARNS, TABLE_WIDTH
from neuromine.kernels.compiling import inner, kernel
from neuromine.kernels.lanes import (
    WIDTH,
    Pointer,
    at,
    filled,
    floor,
    fma,
    gather,
    load,
    load_half,
    scatter_add,
    store,
)


@inner
def add_lookup(
    out: Pointer, size: int, table: Pointer, states: Pointer, stride: int, count: int
) -> None:
    for case in range(0, count, WIDTH):
        columns = gather(table, TABLE_WIDTH, at(states, case))
        for node in range(TABLE_WIDTH):
            if node < size:
                place = node * stride + case
                store(out, place, load(out, place) + columns[node])


@inner
def lookup_gradient(
    table: Pointer, deltas: Pointer, size: int, states: Pointer, stride: int, count: int
) -> None:
    # Spare columns repeat the last node. No connection uses them, so they are never read.
    last = (size - 1) * stride
    for case in range(0, count, WIDTH):
        d = at(deltas, case)
        columns = (
            load(d, 0),
            load(d, min(stride, last)),
            load(d, min(2 * stride, last)),
            load(d, min(3 * stride, last)),
            load(d, min(4 * stride, last)),
            load(d, min(5 * stride, last)),
            load(d, min(6 * stride, last)),
            load(d, last),
        )
        scatter_add(table, TABLE_WIDTH, at(states, case), columns)


@inner
def add_curves(
    out: Pointer, size: int, table: Pointer, positions: Pointer, stride: int, count: int
) -> None:
    for case in range(0, count, WIDTH):
        columns = gather(table, TABLE_WIDTH, at(positions, case))
        position = load(positions, case)
        fraction = position - floor(position)
        for node in range(CURVES_PER_TABLE):
            if node < size:
                height = fma(fraction, columns[node + CURVES_PER_TABLE], columns[node])
                store(out, node * stride + case, load(out, node * stride + case) + height)


@inner
def curve_gradient(
    table: Pointer, deltas: Pointer, size: int, positions: Pointer, stride: int, count: int
) -> None:
    last = (size - 1) * stride
    for case in range(0, count, WIDTH):
        position = load(positions, case)
        f = position - floor(position)
        a, b = load(deltas, case), load(deltas, case + min(stride, last))
        c, d = load(deltas, case + min(2 * stride, last)), load(deltas, case + last)
        scatter_add(
            table, TABLE_WIDTH, at(positions, case), (a, b, c, d, a * f, b * f, c * f, d * f)
        )


@kernel
def tabulate(instructions: Any, weights: Any, shapes: Any) -> None:
    """Make each curve table from its trained steps.

    height[t] = step[0] * shape[t] + Σ_{0<u≤t} step[u] - Σ_{u>0} step[u] * above[u]

    `shape` is the curve that training began with and `above[u]` the share of cases past knot u,
    so a step moves everything beyond it and leaves the mean alone. Both lie in `shapes`, at the
    table's own offset.
    """
    for i in range(len(instructions)):
        op = instructions[i]
        if op.kind != CURVE or not op.flags & LEARNS:
            continue
        table, steps, shape = at(weights, op.weights), at(weights, op.extra), at(shapes, op.weights)
        scale = load_half(steps, 0)
        level = filled(scale, 0.0)
        for t in range(1, op.depth):
            above = load_half(shape, t * TABLE_WIDTH + CURVES_PER_TABLE)
            level = level - load_half(steps, t * CURVES_PER_TABLE) * above
        height = fma(scale, load_half(shape, 0), level)
        for t in range(1, op.depth):
            level = level + load_half(steps, t * CURVES_PER_TABLE)
            following = fma(scale, load_half(shape, t * TABLE_WIDTH), level)
            store(table, (t - 1) * TABLE_WIDTH, height)
            store(table, t * TABLE_WIDTH - CURVES_PER_TABLE, following - height)
            height = following
        store(table, (op.depth - 1) * TABLE_WIDTH, height)


@inner
def steps_gradient(steps: Pointer, table: Pointer, shape: Pointer, knots: int) -> None:
    """The reverse of `tabulate`: from a table's gradient to its steps'."""
    beyond = scale = filled(load_half(table, 0), 0.0)
    for t in range(knots - 1, -1, -1):
        height = load_half(table, t * TABLE_WIDTH)
        if t < knots - 1:
            height = height - load_half(table, t * TABLE_WIDTH + CURVES_PER_TABLE)
        if t > 0:
            height = height + load_half(table, t * TABLE_WIDTH - CURVES_PER_TABLE)
        scale = fma(height, load_half(shape, t * TABLE_WIDTH), scale)
        beyond = beyond + height
        store(steps, t * CURVES_PER_TABLE, beyond)
    for t in range(1, knots):
        above = load_half(shape, t * TABLE_WIDTH + CURVES_PER_TABLE)
        store(steps, t * CURVES_PER_TABLE, load_half(steps, t * CURVES_PER_TABLE) - beyond * above)
    store(steps, 0, scale)
