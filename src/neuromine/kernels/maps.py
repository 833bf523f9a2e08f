"""Kohonen's rules, in float32."""

from typing import Any

import numpy as np

from neuromine.kernels.compiling import inner, kernel
from neuromine.kernels.lanes import (
    WIDTH,
    Pointer,
    at,
    exp,
    filled,
    fma,
    if_positive,
    lane,
    load,
    minimum,
    prefetch,
    store,
)

# Units are stored in blocks of (inputs, UNITS_PER_BLOCK), so that a step reads memory in order.
UNITS_PER_BLOCK = 4 * WIDTH
# Beyond this many radii h is about 0.002 or less, and a unit is left where it is.
REACH = 3.5


@inner
def _four(memory: Pointer) -> Any:
    return load(memory, 0), load(memory, WIDTH), load(memory, 2 * WIDTH), load(memory, 3 * WIDTH)


@inner
def _store_four(memory: Pointer, a: Any, b: Any, c: Any, d: Any) -> None:
    store(memory, 0, a)
    store(memory, WIDTH, b)
    store(memory, 2 * WIDTH, c)
    store(memory, 3 * WIDTH, d)


@inner
def _measure(block: Pointer, depth: int, case: Pointer, out: Pointer) -> None:
    """The squared distances from a case to a block."""
    a = b = c = d = filled(load(out, 0), 0.0)
    for k in range(depth):
        (p, q, r, s), x = _four(at(block, k * UNITS_PER_BLOCK)), case[k]
        p, q, r, s = x - p, x - q, x - r, x - s
        a, b, c, d = fma(p, p, a), fma(q, q, b), fma(r, r, c), fma(s, s, d)
    _store_four(out, a, b, c, d)


@inner
def _move_and_measure(
    block: Pointer, depth: int, case: Pointer, pulls: Pointer, following: Pointer, out: Pointer
) -> None:
    """w += pull * (case - w), and the squared distances from the following case to the result."""
    a = b = c = d = filled(load(out, 0), 0.0)
    e, f, g, h = _four(pulls)
    for k in range(depth):
        own, x, y = at(block, k * UNITS_PER_BLOCK), case[k], following[k]
        p, q, r, s = _four(own)
        p, q, r, s = fma(e, x - p, p), fma(f, x - q, q), fma(g, x - r, r), fma(h, x - s, s)
        _store_four(own, p, q, r, s)
        p, q, r, s = p - y, q - y, r - y, s - y
        a, b, c, d = fma(p, p, a), fma(q, q, b), fma(r, r, c), fma(s, s, d)
    _store_four(out, a, b, c, d)


@inner
def _least(a: Any, b: Any, c: Any, d: Any) -> Any:
    v = minimum(minimum(a, b), minimum(c, d))
    low = min(min(lane(v, 0), lane(v, 1)), min(lane(v, 2), lane(v, 3)))
    return min(low, min(min(lane(v, 4), lane(v, 5)), min(lane(v, 6), lane(v, 7))))


@inner
def _winner(distances: Pointer, numbers: Pointer, width: int) -> int:
    """`first_least` with no branch to mispredict: find the least, then the first that has it."""
    a, b, c, d = _four(distances)
    for u in range(UNITS_PER_BLOCK, width, UNITS_PER_BLOCK):
        p, q, r, s = _four(at(distances, u))
        a, b, c, d = minimum(a, p), minimum(b, q), minimum(c, r), minimum(d, s)
    least = _least(a, b, c, d)
    a = b = c = d = filled(a, np.float32(width - 1))
    for u in range(width - UNITS_PER_BLOCK, -1, -UNITS_PER_BLOCK):
        (p, q, r, s), (i, j, k, m) = _four(at(distances, u)), _four(at(numbers, u))
        a, b = if_positive(p - least, a, i), if_positive(q - least, b, j)
        c, d = if_positive(r - least, c, k), if_positive(s - least, d, m)
    return int(_least(a, b, c, d))


@kernel
def present_cases(
    cases: Any, order: Any, radii: Any, rates: Any, blocks: Any, places: Any, work: Any
) -> float:
    """For each case in `order`, w += rate * h * (x - w). Returns the sum of the winners' distances.

    `places` is (3, padded units): across, down, which never falls, and each unit's number.
    `work` has two such rows.
    """
    depth, width = cases.shape[1], places.shape[1]
    across, down, distances, pulls = at(places, 0), at(places, width), at(work, 0), at(work, width)
    for u in range(0, width, UNITS_PER_BLOCK):
        _measure(at(blocks, u * depth), depth, at(cases, order[0] * depth), at(distances, u))
    total = 0.0
    for step in range(len(order)):
        case = at(cases, order[step] * depth)
        following = at(cases, order[min(step + 1, len(order) - 1)] * depth)
        prefetch(at(cases, 0), order[min(step + 3, len(order) - 1)] * depth)
        prefetch(at(cases, depth - 1), order[min(step + 3, len(order) - 1)] * depth)
        winner = _winner(distances, at(places, 2 * width), width)
        total += np.sqrt(distances[winner])
        x, y, reach = across[winner], down[winner], REACH * radii[step]
        first, last = 0, width
        while down[first + UNITS_PER_BLOCK - 1] < y - reach:
            first += UNITS_PER_BLOCK
        while down[last - UNITS_PER_BLOCK] > y + reach:
            last -= UNITS_PER_BLOCK
        steepness, rate = np.float32(-0.5) / (radii[step] * radii[step]), rates[step]
        for u in range(first, last, WIDTH):
            p, q = load(across, u) - x, load(down, u) - y
            store(pulls, u, exp(fma(p, p, q * q) * steepness) * rate)
        for u in range(0, width, UNITS_PER_BLOCK):
            block, out = at(blocks, u * depth), at(distances, u)
            if first <= u < last:
                _move_and_measure(block, depth, case, at(pulls, u), following, out)
            else:
                _measure(block, depth, following, out)
    return total
