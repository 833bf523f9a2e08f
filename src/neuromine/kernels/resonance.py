"""Adaptive resonance, a row at a time, with vectors that run along the categories.

It is in float64, since one different choice changes all those that follow. Weights are stored as
(blocks, features, `BLOCK` categories), and are zero for a category that does not exist yet.
"""

from typing import Any

import numpy as np

from neuromine.kernels.compiling import inner, kernel
from neuromine.kernels.lanes import (
    WIDTH,
    Pointer,
    at,
    filled,
    if_positive,
    lane,
    load,
    maximum,
    minimum,
    store,
)

BLOCK = 4 * WIDTH
NONE = -1
# Choices this close are a tie, which the oldest category wins, however the sums were rounded.
TIE = 1e-12
_ROUNDING = 1e-11


@inner
def _code(
    row: Pointer, width: int, tops: Any, n_dense: int, coded: Pointer, active: Pointer
) -> tuple[int, int]:
    """I = (a, tops - a), or with no tops a alone. Lists the complements of the states that are on,
    then what else is not zero, but for the complements of those that are off. Returns how many
    there are of the first, and in all."""
    n_on = 0
    for k in range(len(tops)):
        coded[width + k] = tops[k] - row[k]
    for k in range(n_dense, len(tops)):
        active[n_on] = width + k
        n_on += row[k] > 0
    n_active = n_on
    for k in range(width):
        coded[k], active[n_active] = row[k], k
        n_active += row[k] > 0
    for k in range(width, width + min(n_dense, len(tops))):
        active[n_active] = k
        n_active += coded[k] > 0
    return n_on, n_active


@inner
def _overlaps(
    coded: Pointer,
    active: Pointer,
    n_on: int,
    n_active: int,
    weights: Any,
    bases: Pointer,
    count: int,
    out: Pointer,
) -> None:
    """out[j] = |I ∧ w_j|. A state that is off brings all of its complement's weight. So `bases`
    has the sum of those, and only the few states that are on need a correction."""
    for first in range(0, count, BLOCK):
        block = at(weights, first * weights.shape[1])
        a, b = load(bases, first), load(bases, first + WIDTH)
        c, d = load(bases, first + 2 * WIDTH), load(bases, first + 3 * WIDTH)
        for place in range(n_on):
            w = at(block, active[place] * BLOCK)
            a, b = a - load(w, 0), b - load(w, WIDTH)
            c, d = c - load(w, 2 * WIDTH), d - load(w, 3 * WIDTH)
        for place in range(n_active):
            x, w = coded[active[place]], at(block, active[place] * BLOCK)
            a, b = a + minimum(x, load(w, 0)), b + minimum(x, load(w, WIDTH))
            c, d = c + minimum(x, load(w, 2 * WIDTH)), d + minimum(x, load(w, 3 * WIDTH))
        store(out, first, a)
        store(out, first + WIDTH, b)
        store(out, first + 2 * WIDTH, c)
        store(out, first + 3 * WIDTH, d)


@inner
def _choose(overlaps: Pointer, gains: Pointer, count: int, bar: float, peaks: Pointer) -> int:
    """Of the categories whose overlap reaches `bar`, the one with the highest overlap * gain."""
    best = barred = filled(load(overlaps, 0), -1.0)
    for first in range(0, count, BLOCK):
        peak = barred
        for j in range(first, first + BLOCK, WIDTH):
            overlap = load(overlaps, j)
            peak = maximum(peak, if_positive(bar - overlap, barred, overlap * load(gains, j)))
        store(peaks, first // BLOCK * WIDTH, peak)
        best = maximum(best, peak)
    top = lane(best, 0)
    for i in range(1, WIDTH):
        top = max(top, lane(best, i))
    for place in range(0 if top < 0 else -(-count // BLOCK) * WIDTH):
        if peaks[place] >= top - TIE:
            first = place // WIDTH * BLOCK
            for j in range(first, min(first + BLOCK, count)):
                if overlaps[j] >= bar and overlaps[j] * gains[j] >= top - TIE:
                    return j
    return NONE


@inner
def _learn(coded: Pointer, w: Pointer, depth: int, rate: float) -> float:
    """w = rate * (I ∧ w) + (1 - rate) * w, and its new |w|."""
    size = 0.0
    for k in range(depth):
        if coded[k] < w[k * BLOCK]:
            w[k * BLOCK] = rate * coded[k] + (1 - rate) * w[k * BLOCK]
        size += w[k * BLOCK]
    return size


@kernel
def present(
    rows: Any,
    tops: Any,
    n_dense: int,
    order: Any,
    answers: Any,
    weights: Any,
    bases: Any,
    gains: Any,
    meanings: Any,
    count: int,
    room: int,
    vigilance: float,
    choice: float,
    rate: float,
    tracking: float,
    work: Any,
    active: Any,
    guesses: Any,
    labels: Any,
) -> tuple[int, int]:
    """Show the rows in `order` until one needs more than `room` categories, or none is left.

    Returns how many were shown, and the new `count`. A category's gain is 1 / (choice + |w|).
    If its meaning is not the row's answer, vigilance rises to its match plus `tracking`.
    `guesses` gets each row's first choice, and `labels` the category that learned it.
    At a `rate` of zero nothing is learned, and there are only guesses.
    """
    width, depth = rows.shape[1], weights.shape[1]
    overlaps, peaks, coded = at(work, 0), at(work, len(gains)), at(work, 2 * len(gains))
    total = 0.0
    for k in range(len(tops)):
        total += tops[k]
    for shown in range(len(order)):
        row = order[shown]
        n_on, n_active = _code(at(rows, row * width), width, tops, n_dense, coded, at(active, 0))
        _overlaps(coded, at(active, 0), n_on, n_active, weights, at(bases, 0), count, overlaps)
        size = total if len(tops) else np.float64(n_active)
        # A template of bits must keep at least one.
        bar = max(vigilance * size, 0.0 if len(tops) else 0.5) - _ROUNDING
        j = guesses[row] = _choose(overlaps, at(gains, 0), count, bar, peaks)
        if rate == 0 or size == 0:
            continue
        while j != NONE and meanings[j] != answers[row]:
            bar, overlaps[j] = max(bar, overlaps[j] + tracking * size), -1.0
            j = _choose(overlaps, at(gains, 0), count, bar, peaks)
        if j == NONE and count >= room:
            return shown, count
        is_new = j == NONE
        if is_new:
            j, meanings[count] = count, answers[row]
            count += 1
        w = at(weights, (j - j % BLOCK) * depth + j % BLOCK)
        for k in range(depth if is_new else 0):
            w[k * BLOCK] = coded[k]
        gains[j], labels[row] = 1 / (choice + _learn(coded, w, depth, rate)), j
        base = 0.0
        for k in range(width + n_dense, depth):
            base += w[k * BLOCK]
        bases[j] = base
    return len(order), count
