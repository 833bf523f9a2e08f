"""The forward and backward passes over a list of instructions.

`values`, `slopes` and `deltas` hold a node per row and a case per column. The same forward pass
trains in float32 and scores in float64.
"""

from typing import Any

import numpy as np

from neuromine.kernels.activations import activate, normalise
from neuromine.kernels.codes import (
    BIAS,
    CURVE,
    DOT,
    DROPS,
    GAIN,
    LEARNS,
    LOOKUP,
    NO_WEIGHTS,
    PASSES_BACK,
    SHARE,
    SOFTMAX,
)
from neuromine.kernels.compiling import inner, kernel
from neuromine.kernels.hashing import mix
from neuromine.kernels.lanes import WIDTH, at, filled, gather, lane, load, store, totals
from neuromine.kernels.products import add_correlation, add_product
from neuromine.kernels.tables import add_curves, add_lookup, curve_gradient, lookup_gradient

Pointer = Any

# Cases are worked on in whole cache lines of float32.
CASES_PER_LINE = 16
# `masks` holds a row's length of ones, then this many places where a dropout mask may start.
MASK_STARTS = 4096


@inner
def load_cases(
    feed: Any, rows: Pointer, count: int, chosen: Pointer, values: Pointer, stride: int
) -> int:
    """Turn `count` rows of `feed` into columns of `values`. Returns the count with padding."""
    padded = (count + CASES_PER_LINE - 1) // CASES_PER_LINE * CASES_PER_LINE
    for case in range(padded):
        chosen[case] = rows[min(case, count - 1)]
    width = feed.shape[1]
    for case in range(0, padded, WIDTH):
        for first in range(0, width, WIDTH):
            columns = gather(at(feed, first), width, at(chosen, case))
            for j in range(WIDTH):
                store(values, (first + j) * stride + case, columns[j])
    return padded


@inner
def forward(
    instructions: Any,
    weights: Pointer,
    values: Pointer,
    slopes: Pointer,
    stride: int,
    count: int,
    masks: Pointer,
    dropout_seed: int,
) -> None:
    """Fill `values`. A `dropout_seed` of zero drops nothing."""
    for i in range(len(instructions)):
        op = instructions[i]
        out, source = at(values, op.row * stride), at(values, op.source * stride)
        w = at(weights, op.weights)
        if op.kind == DOT:
            add_product(out, op.size, w, op.depth, np.int64(1), source, op.depth, stride, count)
        elif op.kind == LOOKUP:
            add_lookup(out, op.size, w, source, stride, count)
        elif op.kind == CURVE:
            add_curves(out, op.size, w, source, stride, count)
        elif op.kind == BIAS:
            for node in range(op.size):
                bias = filled(load(out, 0), 0.0 if op.weights == NO_WEIGHTS else w[node])
                for place in range(node * stride, node * stride + count, WIDTH):
                    store(out, place, bias)
        elif op.kind == GAIN:
            _scale(out, op.size, w, stride, count)
        elif op.kind in (SOFTMAX, SHARE):
            normalise(out, op.size, stride, count, op.kind == SOFTMAX)
        else:
            for row in range(op.row, op.row + op.size):
                start = 0
                if dropout_seed and op.flags & DROPS:
                    start = stride + (mix(dropout_seed + row) & (MASK_STARTS - 1))
                place = row * stride
                activate(op.kind, at(values, place), at(slopes, place), at(masks, start), count)


@inner
def _scale(rows: Pointer, size: int, gains: Pointer, stride: int, count: int) -> None:
    for node in range(size):
        for place in range(node * stride, node * stride + count, WIDTH):
            store(rows, place, load(rows, place) * gains[node])


@inner
def backward(
    instructions: Any,
    weights: Pointer,
    gradient: Pointer,
    values: Pointer,
    slopes: Pointer,
    deltas: Pointer,
    stride: int,
    count: int,
) -> None:
    """Carry the output `deltas` back through the network, adding to `gradient`."""
    for i in range(len(instructions) - 1, -1, -1):
        op = instructions[i]
        delta, source = at(deltas, op.row * stride), at(values, op.source * stride)
        w, g = at(weights, op.weights), at(gradient, op.weights)
        if op.flags & LEARNS:
            if op.kind == DOT:
                add_correlation(g, delta, op.size, source, op.depth, stride, count)
            elif op.kind == LOOKUP:
                lookup_gradient(g, delta, op.size, source, stride, count)
            elif op.kind == CURVE:
                curve_gradient(g, delta, op.size, source, stride, count)
            else:
                for node in range(op.size):
                    even = odd = filled(load(delta, 0), 0.0)
                    for place in range(node * stride, node * stride + count, 2 * WIDTH):
                        even, odd = even + load(delta, place), odd + load(delta, place + WIDTH)
                    both = even + odd
                    g[node] += lane(totals(both, both, both, both), 0)
        if op.flags & PASSES_BACK:
            if op.kind == DOT:
                earlier = at(deltas, op.source * stride)
                add_product(
                    earlier, op.depth, w, np.int64(1), op.depth, delta, op.size, stride, count
                )
            elif op.kind == GAIN:
                _scale(delta, op.size, w, stride, count)
            else:
                for row in range(op.row, op.row + op.size):
                    for place in range(row * stride, row * stride + count, WIDTH):
                        store(deltas, place, load(deltas, place) * load(slopes, place))


@kernel
def score(
    instructions: Any,
    weights: Any,
    feed: Any,
    work: Any,
    ones: Any,
    indices: Any,
    wanted: Any,
    out: Any,
) -> None:
    """out[j, case] = the value of row `wanted[j]`, for each case of `feed`.

    `work` holds the values and the slopes; `indices` is two rows of scratch, a chunk long.
    """
    stride, chunk = work.shape[2], indices.shape[1]
    values, slopes = at(work, 0), at(work, work.shape[1] * stride)
    no_dropout = np.int64(0)
    for start in range(0, len(feed), chunk):
        count = min(chunk, len(feed) - start)
        for case in range(count):
            indices[0, case] = start + case
        padded = load_cases(feed, at(indices, 0), count, at(indices, chunk), values, stride)
        forward(
            instructions, at(weights, 0), values, slopes, stride, padded, at(ones, 0), no_dropout
        )
        for j in range(len(wanted)):
            source, target = at(values, wanted[j] * stride), at(out, j * out.shape[1] + start)
            for case in range(count):
                target[case] = source[case]
