"""The encoder in ONNX: from the source's columns to the network's inputs."""

import math

from neuromine.cases.columns import CYCLES, Column, NumberCoding, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.export.fields import is_text, known_values
from neuromine.export.onnx.graph import Graph

_UNITS = {
    "moment": "Days since 1970-01-01 00:00 UTC",
    "time": "The share of the day that has passed",
    "boolean": "1 for true, 0 for false",
}


class Inputs:
    """`plain` is (cases, plain inputs). `places` has each category's state number, and
    `surprises` each column's flag, as (cases,)."""

    def __init__(self, graph: Graph, encoder: Encoder) -> None:
        self._graph, self.encoder = graph, encoder
        self.surprises: dict[str, str] = {}
        known = {column.name: known_values(column, coding) for column, coding in encoder.categories}
        # ONNX has no NULL among strings, so one that is no column's value stands for it.
        self._null = "<NULL>"
        while any(self._null in values for values, _ in known.values()):
            self._null = f"<{self._null}>"
        graph.metadata["null_text"] = self._null
        texts = {name for name, (values, _) in known.items() if is_text(values)}
        self._given = {c.name: self._declared(c, c.name in texts) for c in encoder.columns}
        raw = [self._given[column.name] for column, _ in encoder.numbers]
        plain = [self._scaled(*number) for number in encoder.numbers]
        for number, cycle in encoder.cycles:
            finite = graph("Less", graph("Abs", raw[number]), math.inf)
            angle = graph("Mul", raw[number], 2 * math.pi / CYCLES[cycle])
            plain += [graph("Where", finite, graph(wave, angle), 0.0) for wave in ("Sin", "Cos")]
        plain += [graph("Where", graph("IsNaN", raw[i]), 1.0, 0.0) for i in encoder.missing_flags]
        self.plain = graph.side_by_side([graph("Unsqueeze", x, [1]) for x in plain]) if raw else ""
        self.places = [self._place(c, coding, *known[c.name]) for c, coding in encoder.categories]

    def _declared(self, column: Column, text: bool) -> str:
        if text:
            return self._graph.input(column.name, str, f"A category; {self._null} is NULL.")
        unit = "Seconds" if column.type.startswith("duration") else _UNITS.get(column.kind)
        return self._graph.input(column.name, float, f"{unit or 'A number'}; NaN is NULL.")

    def _scaled(self, column: Column, coding: NumberCoding) -> str:
        graph, x = self._graph, self._given[column.name]
        null = graph("IsNaN", x)
        x = graph("Where", null, float(coding.fill), x)
        outside = graph("Less", x, float(coding.least)), graph("Greater", x, float(coding.most))
        surprise = graph("Or", *outside)
        self.surprises[column.name] = surprise if coding.missing else graph("Or", surprise, null)
        x = graph("Clip", x, float(coding.low), float(coding.high))
        return graph("Div", graph("Sub", x, float(coding.centre)), float(coding.scale))

    def _place(self, column: Column, coding: StateCoding, known: dict, null: int) -> str:
        graph, other = self._graph, len(coding.states)
        places = known | {self._null if is_text(known) else math.nan: null}
        found = graph.look_up(self._given[column.name], places, default=other + 1)
        self.surprises[column.name] = graph("Greater", found, other)
        return graph("Min", found, other)
