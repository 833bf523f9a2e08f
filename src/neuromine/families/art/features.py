"""The layer that turns inputs into what ART compares: numbers from 0 to 1, or bits."""

import numpy as np
from numpy.typing import NDArray

from neuromine.cases.columns import NumberCoding
from neuromine.cases.encoder import Encoder
from neuromine.families.art.categories import Rows
from neuromine.families.lesson import Lesson
from neuromine.families.prototypes import dense_inputs
from neuromine.network.layers import Floats, Layer, Links

_OUTLYING_SHARE, _ROWS_RANKED = 0.005, 50_000
_LEAST_TOP = 0.001
_ROUNDING_OF_STREAMS = 1e-6  # whose cases are kept in float32
# A new value gives each state's input a share, which is never this much.
_STATE_IS_ON = 1 - 1e-9


def complement_layer(lesson: Lesson, seen: NDArray[np.bool_], trims: bool, name: str) -> Layer:
    """(a, top - a) for the `seen` columns, where a runs from 0 to its top over the training rows.

    A relu clips the bottom of each, and min(w, x) then clips the top. With `trims` the outermost
    values are clipped too, so that one wild value does not flatten the rest.
    """
    encoder = lesson.encoder
    low, high = np.zeros(len(encoder.labels)), np.ones(len(encoder.labels))
    for place, values in enumerate(lesson.cases.fields[: encoder.n_plain]):
        if place < len(encoder.numbers):
            low[place], high[place] = _ends(values, encoder.numbers[place][1], trims)
        elif encoder.labels[place].endswith((" sin", " cos")):
            low[place] = -1.0
    inputs = np.flatnonzero(seen[encoder.owners])
    tops = _tops(encoder)[inputs]
    slope = tops / (high - low)[inputs]
    bias, labels = -low[inputs] * slope, [encoder.labels[place] for place in inputs]
    links = Links(np.arange(2 * len(inputs)), np.tile(inputs, 2), np.r_[slope, -slope])
    return Layer(
        name, 2 * len(inputs), "dot", (0,), links, np.r_[bias, tops - bias], "relu",
        labels=(*labels, *(f"complement of {label}" for label in labels)),
    )  # fmt: skip


def _tops(encoder: Encoder) -> Floats:
    """1 for a number. A column's other inputs share 1, its states as they share the rows.

    Otherwise a category's many rare states would count for more than all the other columns.
    """
    owners = encoder.owners[len(encoder.numbers) : encoder.n_plain]
    others = 1 / np.bincount(owners)[owners]
    states = (np.maximum(shares, _LEAST_TOP) for shares in encoder.groups)
    return np.concatenate([np.ones(len(encoder.numbers)), others, *states])


def tops_of(layer: Layer) -> Floats:
    assert layer.bias is not None
    return np.empty(0) if layer.activation == "step" else layer.bias.reshape(2, -1).sum(0).round(12)


def _ends(values: Floats, coding: NumberCoding, trims: bool) -> tuple[float, float]:
    least, most = values.min(), values.max()
    if (coding.centre, coding.scale) == (0, 1) and least >= 0 and most <= 1:
        return 0.0, 1.0
    if trims:
        ranked = np.sort(values[:: 1 + len(values) // _ROWS_RANKED])
        outlying = max(int(len(ranked) * _OUTLYING_SHARE), int(len(ranked) >= 100))
        if ranked[outlying] < ranked[-1 - outlying]:
            return ranked[outlying], ranked[-1 - outlying]
    return (least, most) if most - least > 1e-9 else (least - 1, most + 1)


def bit_layer(lesson: Lesson) -> Layer:
    """A bit for each Boolean, each number that is 0 or 1, and each state of a category.

    Any other number has two: above its median, and below.
    """
    encoder = lesson.encoder
    bits: list[tuple[int, float, float, str]] = []  # input, sign, threshold, label
    for place, label in enumerate(encoder.labels):
        column = encoder.columns[encoder.owners[place]]
        if place < len(encoder.numbers):
            values, coding = lesson.cases.fields[place], encoder.numbers[place][1]
            if _is_binary(values, coding, _ROUNDING_OF_STREAMS if lesson.stream else 0):
                bits.append((place, 1, (0.5 - coding.centre) / coding.scale, label))
                continue
            middle = _middle_gap(values)
        elif place < encoder.n_plain and label.endswith((" sin", " cos")):
            middle = 1e-6
        elif label.endswith(" rank") and place < encoder.n_plain:
            middle = _middle_gap(lesson.cases.fields[place])
        else:
            if not (column.kind == "boolean" and label.lower() == f"{column.name.lower()} = false"):
                bits.append((place, 1, _STATE_IS_ON, label))
            continue
        bits += [(place, 1, middle, f"{label} high"), (place, -1, middle, f"{label} low")]
    inputs, signs, thresholds, labels = zip(*bits, strict=True)
    links = Links(np.arange(len(bits)), np.array(inputs), np.array(signs))
    bias = -np.multiply(signs, thresholds)
    return Layer("bits", len(bits), "dot", (0,), links, bias, "step", labels=labels)


def _is_binary(values: Floats, coding: NumberCoding, rounding: float) -> bool:
    if coding.log_shift is not None or coding.least < 0 or coding.most > 1:
        return False
    known = (np.array([0.0, 1.0, *[coding.fill] * coding.missing]) - coding.centre) / coding.scale
    slack = 1e-9 + rounding * np.abs(known).max()
    return bool((np.abs(values[:, None] - known).min(axis=1) < slack).all())


def _middle_gap(values: Floats) -> float:
    """Halfway between the two neighbouring values that split the rows most evenly."""
    found, counts = np.unique(values, return_counts=True)
    if len(found) == 1:
        return float(found[0]) + 1e-6
    place = np.abs(np.cumsum(counts)[:-1] - len(values) / 2).argmin()
    return float(found[place : place + 2].mean())


def feature_rows(layer: Layer, lesson: Lesson) -> Rows:
    """The layer's values as (cases, nodes), without the complements."""
    assert layer.bias is not None
    binary = layer.activation == "step"
    nodes = np.argsort(layer.links.node)[: layer.size if binary else layer.size // 2]
    rows, inputs = dense_inputs(lesson, np.float64), layer.links.source[nodes]
    if not np.array_equal(inputs, np.arange(rows.shape[1])):
        rows = rows.take(inputs, axis=1)
    rows *= layer.links.weight[nodes]
    rows += layer.bias[: len(nodes)]
    tops = tops_of(layer)
    values = np.greater(rows, 0, out=rows) if binary else rows.clip(0, tops, out=rows)
    return Rows(values, tops, int((inputs < lesson.encoder.n_plain).sum()))
