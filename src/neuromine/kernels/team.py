"""Share one short piece of work among threads, from inside a kernel.

A batch takes microseconds, too little to hand over through Python. So a leader posts a round on a
board of integers, and whoever is there claims its parts. The leader claims too, and so never
waits for a helper that has not turned up.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from neuromine.kernels.compiling import inner
from neuromine.kernels.lanes import at

# Places on the board, a cache line apart. What a round's parts need to know starts at `ORDERS`.
UNCLAIMED, UNFINISHED, DISMISSED, ORDERS = 0, 8, 16, 24
NOTHING = -1


@intrinsic
def _read(_: Any, cell: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", 8, typ=ir.IntType(64))

    return types.int64(cell), generate


@intrinsic
def _add(_: Any, cell: Any, amount: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", *values, "acq_rel")

    return types.int64(cell, types.int64), generate


@intrinsic
def _replace(_: Any, cell: Any, expected: Any, new: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*values, "acq_rel", "acquire"), 1)

    return types.boolean(cell, types.int64, types.int64), generate


@inner
def post(board: Any, parts: int) -> None:
    """Open a round. Its orders must be written first, and the last round be over."""
    _add(at(board, UNFINISHED), parts)
    _add(at(board, UNCLAIMED), parts)


@inner
def claim(board: Any, leading: bool) -> int:
    """Wait for a part. Gives NOTHING to a leader whose round is over, or a dismissed helper."""
    while True:
        left = _read(at(board, UNCLAIMED))
        if left and _replace(at(board, UNCLAIMED), left, left - 1):
            return left - 1
        if not _read(at(board, UNFINISHED)) if leading else _read(at(board, DISMISSED)):
            return NOTHING


@inner
def finish(board: Any) -> None:
    _add(at(board, UNFINISHED), -1)


@inner
def portion(count: int, unit: int, part: int, parts: int) -> tuple[int, int]:
    """Where a part of `count` things starts and stops, cutting only at multiples of `unit`."""
    units = (count + unit - 1) // unit
    return part * units // parts * unit, min(count, (part + 1) * units // parts * unit)
