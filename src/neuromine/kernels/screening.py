"""A softmax or a winner over many prototypes, in float64, at nearly the cost of float32.

Every pair of a case and a prototype is measured roughly, by a product in float32. Only the blocks
of eight prototypes that then come near enough to matter are measured again, exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from neuromine.kernels.codes import EXP_LIMIT
from neuromine.kernels.compiling import inner, kernel
from neuromine.kernels.distances import (
    CASES_PER_TILE,
    TILE_STRIDE,
    UNITS_PER_TILE,
    load_tile,
    tile_distances,
)
from neuromine.kernels.lanes import (
    WIDTH,
    Pointer,
    at,
    exp,
    filled,
    fma,
    lane,
    load,
    minimum,
    store,
    totals,
)

# The rows of the result. The sums follow.
LEAST_DISTANCE, LARGEST_SHARE, FIRST_SUM = range(3)


class Prototypes(NamedTuple):
    """In blocks of eight. A block brings `weights[e]` to the sum `nodes[e]`, for each `e` from
    its own place in `starts` to the next block's."""

    doubled: NDArray  # with `lengths`, what `tile_distances` takes
    lengths: NDArray
    exact: NDArray  # (blocks, rows, 8): the numbers' weights, the biases, what each state brings
    n_numbers: int
    width: int  # of a case: its numbers, then for each category its state's row in `exact`
    starts: NDArray
    nodes: NDArray
    weights: NDArray
    floors: NDArray  # each row's total, if every prototype were as far as exp can tell
    rate: float  # shares go as exp(-rate * distance); 0 for a winner
    reach: float  # how much further than the nearest a prototype can be, and matter


class Scratch(NamedTuple):
    work: NDArray  # float32 (work_rows, TILE_STRIDE)
    minima: NDArray  # float32 (blocks, CASES_PER_TILE): each block's least rough distance
    sums: NDArray  # float64 (rows of the result, CASES_PER_TILE, 8)


@intrinsic
def _not_above(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane. NaN, as from an overflow, is not above anything."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("<=", *values), ir.IntType(a.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), generate


@inner
def _screen(
    units: Any, tile: Pointer, depth: int, scores: Pointer, minima: Pointer, best: Pointer
) -> None:
    for case in range(CASES_PER_TILE):
        best[case] = np.inf
    for first in range(0, len(units.lengths), UNITS_PER_TILE):
        count = min(UNITS_PER_TILE, len(units.lengths) - first)
        tile_distances(tile, depth, units.doubled, units.lengths, first, count, scores)
        for unit in range(0, count, WIDTH):
            own = at(scores, unit * TILE_STRIDE)
            out = at(minima, (first + unit) // WIDTH * CASES_PER_TILE)
            for case in range(0, CASES_PER_TILE, WIDTH):
                least = load(own, case)
                for i in range(1, WIDTH):
                    least = minimum(least, load(own, i * TILE_STRIDE + case))
                store(out, case, least)
                store(best, case, minimum(least, load(best, case)))


@inner
def _near_cases(minima: Pointer, block: int, bars: Pointer) -> int:
    """A bit for each of the tile's cases."""
    own, near = at(minima, block * CASES_PER_TILE), 0
    for case in range(0, CASES_PER_TILE, WIDTH):
        near |= _not_above(load(own, case), load(bars, case)) << case
    return near


@inner
def _distances(case: Pointer, own: Pointer, depth: int, width: int) -> Any:
    """To the block whose part of `exact` is `own`."""
    even = load(own, depth * WIDTH)
    odd = filled(even, 0.0)
    for k in range(0, depth - 1, 2):
        a, b = load(own, k * WIDTH) - case[k], load(own, (k + 1) * WIDTH) - case[k + 1]
        even, odd = fma(a, a, even), fma(b, b, odd)
    if depth & 1:
        a = load(own, (depth - 1) * WIDTH) - case[depth - 1]
        odd = fma(a, a, odd)
    for k in range(depth, width):
        odd = odd + load(own, int(case[k]) * WIDTH)
    return even + odd


@inner
def _row(sums: Pointer, row: int) -> Pointer:
    return at(sums, row * CASES_PER_TILE * WIDTH)


@inner
def _find_least(
    units: Any, cases: Pointer, wanted: int, minima: Pointer, bars: Pointer, least: Pointer
) -> None:
    """Put each case's least distance in all eight of its lanes."""
    depth, width, size = units.n_numbers, units.width, units.exact.shape[1] * WIDTH
    exact = at(units.exact, 0)
    for place in range(CASES_PER_TILE * WIDTH):
        least[place] = np.inf
    for block in range(len(units.exact)):
        near = _near_cases(minima, block, bars) & wanted
        while near:
            case = trailing_zeros(near)
            near &= near - 1
            found = _distances(at(cases, case * width), at(exact, block * size), depth, width)
            store(least, case * WIDTH, minimum(found, load(least, case * WIDTH)))
    for place in range(0, CASES_PER_TILE * WIDTH, WIDTH):
        lowest = least[place]
        for i in range(1, WIDTH):
            lowest = min(lowest, least[place + i])
        store(least, place, filled(load(least, 0), lowest))


@inner
def _add_shares(
    units: Any, cases: Pointer, wanted: int, minima: Pointer, bars: Pointer, sums: Pointer
) -> None:
    """exp is level beyond its limit, so each share adds only what it has above that level."""
    depth, width, size = units.n_numbers, units.width, units.exact.shape[1] * WIDTH
    exact, weights = at(units.exact, 0), at(units.weights, 0)
    least, total = _row(sums, LEAST_DISTANCE), _row(sums, LARGEST_SHARE)
    level = exp(filled(load(least, 0), -EXP_LIMIT))
    for block in range(len(units.exact)):
        near = _near_cases(minima, block, bars) & wanted
        while near:
            case = trailing_zeros(near)
            near &= near - 1
            found = _distances(at(cases, case * width), at(exact, block * size), depth, width)
            place = case * WIDTH
            shares = exp((load(least, place) - found) * units.rate) - level
            store(total, place, load(total, place) + shares)
            for entry in range(units.starts[block], units.starts[block + 1]):
                own = _row(sums, FIRST_SUM + units.nodes[entry])
                store(own, place, fma(shares, load(weights, entry * WIDTH), load(own, place)))


@inner
def _add_winners(
    units: Any, cases: Pointer, wanted: int, minima: Pointer, bars: Pointer, sums: Pointer
) -> None:
    depth, width, size = units.n_numbers, units.width, units.exact.shape[1] * WIDTH
    exact = at(units.exact, 0)
    least, total = _row(sums, LEAST_DISTANCE), _row(sums, LARGEST_SHARE)
    for block in range(len(units.exact)):
        near = _near_cases(minima, block, bars) & wanted
        while near:
            case = trailing_zeros(near)
            near &= near - 1
            found = _distances(at(cases, case * width), at(exact, block * size), depth, width)
            place = case * WIDTH
            tied = _not_above(found, load(least, place) + units.reach)
            if tied:
                wanted &= ~(1 << case)
                total[place], winner = 1.0, trailing_zeros(tied)
                for entry in range(units.starts[block], units.starts[block + 1]):
                    own = _row(sums, FIRST_SUM + units.nodes[entry])
                    own[place] = units.weights[entry, winner]


@inner
def _total(row: Pointer, case: int) -> float:
    parts = load(row, case * WIDTH)
    return lane(totals(parts, parts, parts, parts), 0)


@kernel
def sum_nearest(units: Any, cases: Any, rough: Any, doubts: Any, scratch: Any, out: Any) -> None:
    """out[:, case] = the least distance, the largest share, and each sum of weighted shares.

    `rough` is the cases in float32, with an input for each state, and `doubts` twice the most by
    which their distances can err.
    """
    depth, minima, sums = rough.shape[1], at(scratch.minima, 0), at(scratch.sums, 0)
    tile, bars = at(scratch.work, 0), at(scratch.work, (depth + 1) * TILE_STRIDE)
    for start in range(0, len(cases), CASES_PER_TILE):
        count, own = min(CASES_PER_TILE, len(cases) - start), at(cases, start * units.width)
        wanted = -1 if count == CASES_PER_TILE else (1 << count) - 1
        load_tile(rough, start, tile)
        _screen(units, tile, depth, at(bars, 2 * TILE_STRIDE), minima, bars)
        for case in range(count):
            bars[case] += doubts[start + case]
        for place in range(scratch.sums.size):
            sums[place] = 0.0
        _find_least(units, own, wanted, minima, bars, _row(sums, LEAST_DISTANCE))
        for case in range(count):
            bars[case] += units.reach
        if units.rate:
            _add_shares(units, own, wanted, minima, bars, sums)
        else:
            _add_winners(units, own, wanted, minima, bars, sums)
        for case in range(count):
            share = 1.0 / (_total(_row(sums, LARGEST_SHARE), case) + units.floors[LARGEST_SHARE])
            out[LEAST_DISTANCE, start + case] = sums[case * WIDTH]
            out[LARGEST_SHARE, start + case] = share
            for row in range(FIRST_SUM, len(out)):
                out[row, start + case] = share * (_total(_row(sums, row), case) + units.floors[row])
