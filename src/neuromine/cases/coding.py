"""Fit each column's coding to the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import (
    CYCLES,
    Coding,
    Column,
    CycleCoding,
    Nested,
    NumberCoding,
    StateCoding,
)
from neuromine.cases.roles import Assigned
from neuromine.cases.states import classes, input_states
from neuromine.cases.uses import Use, period_of
from neuromine.cases.values import (
    LARGEST_NUMBER,
    Values,
    as_numbers,
    distinct,
    has_value,
)
from neuromine.errors import NeuromineError, listed
from neuromine.network.layers import Floats
from neuromine.threads import map_on_threads

ENCODINGS = ("auto", "zscore", "minmax", "none")

# Inputs are clipped this many spans of the data beyond either end of it.
_REACH = 10
_OUTLYING_SHARE = 0.005
_ROWS_TO_TELL_AN_OUTLIER, _ROWS_TO_TELL_A_STRAY = 20, 100
_PERIODS = (7, 12, 24, 60, 360, 366)
_SMALLEST_SPAN = 1e-290


def fit_columns(
    table: pa.Table,
    assigned: Sequence[Assigned],
    encoding: str,
    threads: int | None = None,
    most_states: int | None = None,
) -> tuple[Column, ...]:
    """Every column of the training rows with its role and, if it is used, its coding.

    With `most_states`, a category keeps that many of its commonest values, however rare they are.
    """
    several = sum(column.role == "target" for column, _ in assigned) > 1

    def coded(each: Assigned) -> list[Column]:
        column, use = each
        values = table[column.name]
        if column.role != "target":
            return [_input(column, values, use, encoding, most_states) if each.is_used else column]
        target = _target(column, values, use, most_states)
        if use.role != "predict" or not several or target.role != "target":
            return [target]
        also = _input(replace(column, role="input", reason=""), values, use, encoding, most_states)
        return [also, target] if also.coding else [target]

    columns = tuple(chain.from_iterable(map_on_threads(coded, assigned, threads)))
    for role, lack in (("input", "column to learn from"), ("target", "target to learn")):
        wanted = role == "input" or any(each.column.role == role for each in assigned)
        if wanted and not any(column.role == role for column in columns):
            reasons = [f"{c.name} ({c.reason})" for c in columns if not c.coding]
            left_out = f" Left out: {listed(reasons)}." if reasons else ""
            raise NeuromineError(f"There is no {lack}.{left_out}")
    return columns


def _input(
    column: Column, values: Values, use: Use, encoding: str, most_states: int | None
) -> Column:
    coding: Coding | None
    if use.content == "continuous" and use.coding != "thermometer":
        coding = _numbers(column, as_numbers(values), use.coding or encoding)
    elif (
        use.content == "cyclical"
        and column.kind != "text"
        and len(use.order) < 2
        and not use.coding
    ):
        coding = _cycle(column, as_numbers(values), use)
    else:
        coding = input_states(column, values, use, most_states)
    if coding is None:
        return replace(column, role="ignored", reason="the same in every row")
    if isinstance(column.origin, Nested) and isinstance(coding, NumberCoding):
        rounding = 1e-12 * max(-coding.least, coding.most)  # each engine sums in its own order
        coding = replace(coding, least=coding.least - rounding, most=coding.most + rounding)
    return replace(column, coding=coding)


def _target(column: Column, values: Values, use: Use, most_states: int | None) -> Column:
    known = has_value(values)
    if column.origin and len(distinct(values.filter(known))[0]) < 2:
        # One item among many must not stop the rest.
        return replace(column, role="ignored", reason="the same in every training row")
    if use.content == "continuous":
        return _quantity(column, values)
    return replace(column, coding=classes(column, values, use, most_states))


def _cycle(column: Column, numbers: Floats, use: Use) -> CycleCoding | None:
    """Unless it is told, the period of whole numbers is their span, if that is a familiar one."""
    finite, period = _finite(numbers), period_of(column.name, use)
    if not len(finite) or (len(finite) == len(numbers) and finite.min() == finite.max()):
        return None
    span = float(np.ptp(finite)) + 1
    if period is None and column.kind == "number" and (span not in _PERIODS or (finite % 1).any()):
        raise NeuromineError(f'Give the period of "{column.name}", as in cyclical(360).')
    usual = {"moment": CYCLES["year"], "time": CYCLES["day"]}.get(column.kind)
    return CycleCoding(period or usual or span, len(finite) < len(numbers))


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
    """Encoded targets to learn from: strays are pulled in, and a class that was cut is unknown."""
    for target, row in zip(targets, answers, strict=True):
        if isinstance(target.coding, StateCoding):
            row[row == len(target.coding.states)] = np.nan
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
    if encoding == "log":
        return _logarithms(finite, missing)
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


def _logarithms(finite: Floats, missing: bool) -> NumberCoding:
    """ln(x) if all are positive. Else the least moves to the first step above it: ln(1 + count)."""
    least, most, shift = float(finite.min()), float(finite.max()), 0.0
    low = least / _REACH
    if low < _SMALLEST_SPAN:
        step = finite[finite > least].min(initial=np.inf) - least if most > least else 1.0
        low, shift = least, float(max(step, 1e-9 * max(-least, most), _SMALLEST_SPAN)) - least
    logarithms = np.log(finite + shift)
    return NumberCoding(
        float(logarithms.mean()), _deviation(logarithms), low, most + _REACH * (most + shift),
        float(np.median(finite)), least, most, missing, log_shift=shift,
    )  # fmt: skip


def _cycles(days: Floats, span: float) -> tuple[str, ...]:
    """The cycles that the moments go round at least twice, in steps fine enough to show them."""
    step = np.median(np.diff(np.unique(days))) if span else 0.0
    whole_days = (days % 1 == days[0] % 1).all()
    return tuple(
        name
        for name, period in CYCLES.items()
        if span >= 1.9 * period and (not whole_days if name == "day" else step < 0.9 * period)
    )
