"""Fit each column's coding to the training rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.columns import CYCLES, Column, NumberCoding, StateCoding
from neuromine.cases.roles import Roles, assign_roles
from neuromine.cases.values import (
    LARGEST_NUMBER,
    Values,
    as_numbers,
    distinct,
    has_value,
    state_texts,
)
from neuromine.errors import NeuromineError, listed
from neuromine.network.layers import Floats
from neuromine.threads import map_on_threads

ENCODINGS = ("auto", "zscore", "minmax", "none")
MOST_CLASSES = 1_000
MOST_STATES = 1_000

# A column with more states than this pools those with fewer rows than that.
_STATES_BEFORE_POOLING = 20
_ROWS_FOR_A_STATE, _ROWS_FOR_A_LIST = 5, 50
# Inputs are clipped this many spans of the data beyond either end of it.
_REACH = 10
_OUTLYING_SHARE = 0.005
_ROWS_TO_TELL_AN_OUTLIER, _ROWS_TO_TELL_A_STRAY = 20, 100
_SMALLEST_SPAN = 1e-290


def fit_columns(
    table: pa.Table, roles: Roles, encoding: str, threads: int | None = None
) -> tuple[Column, ...]:
    """Every column of the training rows with its role and, if it is used, its coding."""

    def coded(assigned: tuple[Column, bool]) -> Column:
        column, states = assigned
        values = table[column.name]
        if column.role == "target":
            return (
                replace(column, coding=_classes(column.name, values))
                if states
                else _quantity(column, values)
            )
        if column.role != "input":
            return column
        coding = _states(values) if states else _numbers(column, as_numbers(values), encoding)
        if coding is None:
            return replace(column, role="ignored", reason="the same in every row")
        return replace(column, coding=coding)

    columns = tuple(map_on_threads(coded, assign_roles(table, roles), threads))
    if not any(column.role == "input" for column in columns):
        reasons = [f"{c.name} ({c.reason})" for c in columns if c.role != "target"]
        left_out = f" Left out: {listed(reasons)}." if reasons else ""
        raise NeuromineError(f"There is no column to learn from.{left_out}")
    return columns


def _counted(values: Values) -> tuple[pa.Array, Counter[str | None]]:
    found, places = distinct(values)
    counts: Counter[str | None] = Counter()
    for state, count in zip(state_texts(found), np.bincount(places).tolist(), strict=True):
        counts[state] += count
    return found, counts


def _classes(name: str, values: Values) -> StateCoding:
    """Classes in the order of their values, as scikit-learn has them."""
    found, counts = _counted(values.filter(has_value(values)))
    if len(counts) > MOST_CLASSES:
        raise NeuromineError(
            f'The target "{name}" has {len(counts):,} classes; the limit is {MOST_CLASSES:,}. '
            "Is it a key, or a quantity written as text?"
        )
    if len(counts) < 2:
        raise NeuromineError(
            f'The target "{name}" has only one class ({listed(counts) or "NULL"}) in the '
            "training rows, so there is nothing to tell apart."
        )
    states = tuple(dict.fromkeys(state_texts(found.take(pc.sort_indices(found)))))
    return StateCoding(states, tuple(counts[state] for state in states))


def _null_last(state: str | None) -> tuple[bool, str]:
    return state is None, state or ""


def _states(values: Values) -> StateCoding | None:
    _, counts = _counted(values)
    if len(counts) < 2:
        return None
    ranked = sorted(counts, key=lambda state: (-counts[state], _null_last(state)))
    kept = ranked
    if len(ranked) > _STATES_BEFORE_POOLING:
        common = sum(counts[state] >= _ROWS_FOR_A_STATE for state in ranked)
        repeated = sum(counts[state] > 1 for state in ranked[:_STATES_BEFORE_POOLING])
        kept = ranked[: min(MOST_STATES, max(1, repeated, common))]
    pooled = ranked[len(kept) :]
    states = tuple(sorted(kept, key=_null_last))
    # Values that mostly occur once are names or free text. They are rows, and stay out of a model.
    private = sum(counts[state] == 1 for state in pooled) > max(_ROWS_FOR_A_LIST, len(ranked) / 2)
    return StateCoding(
        states,
        tuple(counts[state] for state in states),
        other_count=sum(counts[state] for state in pooled),
        rare=() if private else tuple(sorted(pooled[:MOST_STATES], key=_null_last)),
    )


def _finite(numbers: Floats) -> Floats:
    if numbers.min() > -LARGEST_NUMBER and numbers.max() < LARGEST_NUMBER:
        return numbers
    return np.clip(numbers[np.isfinite(numbers)], -LARGEST_NUMBER, LARGEST_NUMBER)


def _quantity(column: Column, values: Values) -> Column:
    numbers = _finite(as_numbers(values))
    if not len(numbers):
        raise NeuromineError(f'The target "{column.name}" has no value in the training rows.')
    least, most, sound = float(numbers.min()), float(numbers.max()), _without_strays(numbers)
    low, high = float(sound.min()), float(sound.max())
    clipped = np.clip(numbers, low, high)
    mean, reason = float(clipped.mean()), column.reason
    if len(sound) < len(numbers):
        reason = (
            f"{len(numbers) - len(sound)} far outside {low:g} to {high:g} counted as those limits"
        )
    coding = NumberCoding(mean, _deviation(clipped), low, high, mean, least, most)
    return replace(column, coding=coding, reason=reason)


def _without_strays(numbers: Floats) -> Floats:
    """Without the very few that lie ten times further out than all the rest, as 9999 might.

    A long tail has no such gap and is kept whole, since cutting it would lower the mean.
    """
    if len(numbers) < _ROWS_TO_TELL_A_STRAY:
        return numbers
    distances = np.abs(numbers - np.median(numbers))
    furthest = np.sort(distances)[-(3 + len(numbers) // 1000) :]
    gaps = np.flatnonzero((furthest[1:] > _REACH * furthest[:-1]) & (furthest[:-1] > 0))
    return numbers[distances <= furthest[gaps[0]]] if len(gaps) else numbers


def tamed(targets: Sequence[Column], answers: Floats) -> Floats:
    """Encoded targets to learn from, with each quantity's strays pulled in."""
    for target, row in zip(targets, answers, strict=True):
        if isinstance(coding := target.coding, NumberCoding):
            np.clip(
                row,
                *((end - coding.centre) / coding.scale for end in (coding.low, coding.high)),
                out=row,
            )
    return answers


def _deviation(numbers: Floats) -> float:
    """The standard deviation, or 1 if there is none. Tiny numbers would square to zero."""
    span = float(np.ptp(numbers))
    return span * float((numbers / span).std()) if span > _SMALLEST_SPAN else 1.0


def _numbers(column: Column, numbers: Floats, encoding: str) -> NumberCoding | None:
    finite = _finite(numbers)
    missing = len(finite) < len(numbers) and bool(np.isnan(numbers).any())
    least, most = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    if least == most and len(finite) in (0, len(numbers)):
        return None
    bottom, top, fill = least, most, float(finite.mean())
    if encoding == "auto":
        # One wild value would otherwise set the scale, and flatten all the others.
        ordered = np.sort(finite)
        fill = float(ordered[len(ordered) // 2])
        outlying = max(1, int(len(ordered) * _OUTLYING_SHARE))
        if len(ordered) >= _ROWS_TO_TELL_AN_OUTLIER and ordered[outlying] < ordered[-1 - outlying]:
            bottom, top = float(ordered[outlying]), float(ordered[-1 - outlying])
    reach = _REACH * ((top - bottom) or 1.0)
    low, high = bottom - reach, top + reach

    if encoding == "none" and column.kind != "moment":
        centre, scale = 0.0, 1.0
    elif encoding == "minmax":
        centre, scale = least, most - least
    else:
        clipped = np.clip(finite, low, high)
        centre, scale = float(clipped.mean()), _deviation(clipped)
    coding = NumberCoding(centre, scale or 1.0, low, high, fill, least, most, missing)
    if column.kind == "time":
        return replace(coding, cycles=("day",))
    if column.kind == "moment":
        # New rows are usually later than the old ones: that is neither a surprise to flag, nor
        # a reason to carry a trend far.
        span = top - bottom
        return replace(
            coding,
            cycles=_cycles(finite, span),
            low=bottom - span,
            high=top + span,
            least=least - span,
            most=most + span,
        )
    return coding


def _cycles(days: Floats, span: float) -> tuple[str, ...]:
    """The cycles that the moments go round at least twice, in steps fine enough to show them."""
    step = np.median(np.diff(np.unique(days))) if span else 0.0
    whole_days = (days % 1 == days[0] % 1).all()
    return tuple(
        name
        for name, period in CYCLES.items()
        if span >= 1.9 * period and (not whole_days if name == "day" else step < 0.9 * period)
    )
