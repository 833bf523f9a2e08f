"""Join trained members into one network, whose last layers give the committee's answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuromine.cases.columns import Column, NumberCoding
from neuromine.families.base import Lesson
from neuromine.network.forward import Forward
from neuromine.network.layers import Floats, Integers, Layer, Links, Network

# Sigmoid outputs learn a quantity's range as 0.1 to 0.9, clear of their flat ends.
_SIGMOID_MARGIN = 0.1
_ROWS_FOR_SPREAD = 20_000
_ROWS_TO_VARY_SPREAD = 50
_SMALLEST_VARIANCE = 1e-14


class Line(NamedTuple):
    """y = slope * x + offset."""

    slope: float = 1.0
    offset: float = 0.0


def output_line(target: Column, output: str) -> Line:
    """From a member's output node to the scaled target."""
    coding = target.coding
    if output != "sigmoid" or not isinstance(coding, NumberCoding):
        return Line()
    slope = ((coding.most - coding.least) / coding.scale or 1.0) / (1 - 2 * _SIGMOID_MARGIN)
    return Line(slope, (coding.least - coding.centre) / coding.scale - _SIGMOID_MARGIN * slope)


def assemble(
    members: Sequence[Network], testing_rows: Sequence[Integers], lesson: Lesson, output: str
) -> Network:
    """The members side by side, sharing only the input layer.

    Classes are averaged before the sigmoid or softmax, which measures better than after.
    """
    committee, stride = len(members) > 1, len(members[0].layers) - 1
    layers = [members[0].layers[0]]
    for number, member in enumerate(members):
        for index, layer in enumerate(member.layers[1:], 1):
            pooled_first = committee and output != "sigmoid" and index in member.outputs
            layers.append(
                replace(
                    layer,
                    sources=tuple(source and source + number * stride for source in layer.sources),
                    activation="identity" if pooled_first else layer.activation,
                    member=number if committee else None,
                )
            )

    def pooled(index: int, name: str, activation: str, line: Line) -> int:
        first = members[0].layers[index]
        if not committee and line == Line() and activation == "identity":
            return index
        sources = tuple(index + number * stride for number in range(len(members)))
        node = np.tile(np.arange(first.size), len(members))
        links = Links(node, np.arange(len(node)), np.full(len(node), line.slope / len(members)))
        bias = np.full(first.size, line.offset) if line.offset else None
        labels = (name,) if activation == "exp" else first.labels
        layers.append(
            Layer(name, first.size, "dot", sources, links, bias, activation, labels=labels)
        )
        return len(layers) - 1

    outputs, own = [], iter(members[0].outputs)
    for number, target in enumerate(lesson.targets):
        index, name = next(own), f"predicted {target.name}"
        first = members[0].layers[index]
        if isinstance(target.coding, NumberCoding):
            line, spread = output_line(target, output), next(own)
            honest = _spread_line(members, testing_rows, lesson, number, (index, spread), line)
            outputs.append(pooled(index, name, "identity", line))
            outputs.append(pooled(spread, f"stdev {target.name}", "exp", honest))
        elif output == "sigmoid":
            outputs.append(pooled(index, name, "share" if first.size > 1 else "identity", Line()))
        else:
            outputs.append(
                pooled(index, name, first.activations[0] if committee else "identity", Line())
            )
    return Network(tuple(layers), tuple(outputs))


def _spread_line(
    members: Sequence[Network],
    testing_rows: Sequence[Integers],
    lesson: Lesson,
    target: int,
    layers: tuple[int, int],
    line: Line,
) -> Line:
    """From the members' log spreads to an honest one.

    Members learn their spreads from rows that they have fitted, which flatters. So the line is
    the likeliest one for their errors on their testing rows, where they have any.
    """
    cases, parts = lesson.cases, []
    for member, rows in zip(members, testing_rows, strict=True):
        rows = (rows if len(rows) else np.arange(len(cases)))[: _ROWS_FOR_SPREAD // len(members)]
        mean, spread = Forward(member, cases.groups, layers)(cases.fields[:, rows])
        miss = mean * line.slope + line.offset - cases.targets[target, rows]
        parts.append(np.array([miss**2, spread, cases.weights[rows]]))
    found = np.hstack(parts)
    squares, spreads, weights = found[:, ~np.isnan(found[0])]
    if len(squares) < (1 if len(testing_rows[0]) else _ROWS_TO_VARY_SPREAD):
        return Line(0.0, 0.0)  # too few rows to claim better than the target's own spread
    centre = np.average(spreads, weights=weights)

    def fitted(slope: float) -> tuple[float, float]:
        factors: Floats = np.exp(np.clip(-2 * slope * (spreads - centre), -80, 80))
        variance = np.average((squares + _SMALLEST_VARIANCE) * factors, weights=weights)
        return float(np.log(variance)) / 2, slope

    slopes = np.linspace(0, 1.2, 13) if len(squares) >= _ROWS_TO_VARY_SPREAD else [0.0]
    typical, slope = min(map(fitted, slopes))
    return Line(float(slope), float(typical - slope * centre))
