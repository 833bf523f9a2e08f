"""Matrix products on blocks that fit the cache.

Values are stored a node per row and a case per column, so vectors run along the cases and a
layer of any width fills them. Unlike BLAS these loops copy nothing first, which is most of the
cost of a narrow product, and their order of summation never depends on a thread count.
"""

from typing import Any

from neuromine.kernels.compiling import inner
from neuromine.kernels.lanes import (
    WIDTH,
    Pointer,
    at,
    filled,
    fma,
    lane,
    line_length,
    load,
    load_half,
    load_line,
    store,
    totals,
)

# This many rows of values stay in the first-level cache while all the deltas go by.
_PANEL = 16


@inner
def pitch(depth: int) -> int:
    """The distance between rows of weights. At a multiple of 32, a column of them would fall
    into a few of the cache's sets and evict itself."""
    return depth if depth % 32 else depth + WIDTH


@inner
def add_product(
    out: Pointer,
    size: int,
    weights: Pointer,
    transposed: bool,
    values: Pointer,
    depth: int,
    stride: int,
    count: int,
    sets: bool,
    starts: Pointer,
) -> None:
    """out[i, :] += Σ_k weights[i, k] * values[k, :], six rows at a time; or by weights[k, i].

    If it `sets`, row i begins as `starts[i]` and what `out` held is never read.
    """
    line = line_length(out)
    out_step, in_step = (1, pitch(size)) if transposed else (pitch(depth), 1)
    first = 0
    while size - first > 2:
        # A short last tile repeats its final row, which then gets the same sum twice.
        r1, r2, r3 = first + 1, first + 2, min(first + 3, size - 1)
        r4, r5 = min(first + 4, size - 1), min(first + 5, size - 1)
        w0, w1 = at(weights, first * out_step), at(weights, r1 * out_step)
        w2, w3 = at(weights, r2 * out_step), at(weights, r3 * out_step)
        w4, w5 = at(weights, r4 * out_step), at(weights, r5 * out_step)
        for case in range(0, count, line):
            z, x = at(out, case), at(values, case)
            if sets:
                a = load_line(x, 0)
                z0, z1, z2 = filled(a, starts[first]), filled(a, starts[r1]), filled(a, starts[r2])
                z3, z4, z5 = filled(a, starts[r3]), filled(a, starts[r4]), filled(a, starts[r5])
            else:
                z0, z1 = load_line(z, first * stride), load_line(z, r1 * stride)
                z2, z3 = load_line(z, r2 * stride), load_line(z, r3 * stride)
                z4, z5 = load_line(z, r4 * stride), load_line(z, r5 * stride)
            for k in range(depth):
                a, j = load_line(x, k * stride), k * in_step
                z0, z1, z2 = fma(w0[j], a, z0), fma(w1[j], a, z1), fma(w2[j], a, z2)
                z3, z4, z5 = fma(w3[j], a, z3), fma(w4[j], a, z4), fma(w5[j], a, z5)
            store(z, first * stride, z0)
            store(z, r1 * stride, z1)
            store(z, r2 * stride, z2)
            store(z, r3 * stride, z3)
            store(z, r4 * stride, z4)
            store(z, r5 * stride, z5)
        first += 6
    for row in range(first, size):
        z = at(out, row * stride)
        for case in range(0, count if sets else 0, line):
            store(z, case, filled(load_line(z, case), starts[row]))
        for k in range(depth):
            weight, x = weights[row * out_step + k * in_step], at(values, k * stride)
            for case in range(0, count, line):
                store(z, case, fma(weight, load_line(x, case), load_line(z, case)))


@inner
def _add_sums(out: Pointer, sums: Any, count: int) -> None:
    if count >= 4:
        store(out, 0, load_half(out, 0) + sums)
    else:
        for i in range(count):
            out[i] += lane(sums, i)


@inner
def add_correlation(
    out: Pointer, deltas: Pointer, size: int, values: Pointer, depth: int, stride: int, count: int
) -> None:
    """out[i, k] += Σ_case deltas[i, case] * values[k, case], in tiles of 3 by 4."""
    zero = filled(load(deltas, 0), 0.0)
    tiles, step = (size + 2) // 3, pitch(depth)
    for turn in range(tiles * ((depth + _PANEL - 1) // _PANEL)):
        panel, i = turn // tiles * _PANEL, turn % tiles * 3
        d0 = at(deltas, i * stride)
        d1 = at(deltas, min(i + 1, size - 1) * stride)
        d2 = at(deltas, min(i + 2, size - 1) * stride)
        for k in range(panel, min(depth, panel + _PANEL), 4):
            x0, x1 = at(values, k * stride), at(values, min(k + 1, depth - 1) * stride)
            x2 = at(values, min(k + 2, depth - 1) * stride)
            x3 = at(values, min(k + 3, depth - 1) * stride)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = zero
            for case in range(0, count, WIDTH):
                a, b, c = load(d0, case), load(d1, case), load(d2, case)
                x = load(x0, case)
                a0, b0, c0 = fma(a, x, a0), fma(b, x, b0), fma(c, x, c0)
                x = load(x1, case)
                a1, b1, c1 = fma(a, x, a1), fma(b, x, b1), fma(c, x, c1)
                x = load(x2, case)
                a2, b2, c2 = fma(a, x, a2), fma(b, x, b2), fma(c, x, c2)
                x = load(x3, case)
                a3, b3, c3 = fma(a, x, a3), fma(b, x, b3), fma(c, x, c3)
            _add_sums(at(out, i * step + k), totals(a0, a1, a2, a3), depth - k)
            if i + 1 < size:
                _add_sums(at(out, (i + 1) * step + k), totals(b0, b1, b2, b3), depth - k)
            if i + 2 < size:
                _add_sums(at(out, (i + 2) * step + k), totals(c0, c1, c2, c3), depth - k)
