"""The encoder in PMML: from the source's columns to a derived field for each input."""

import math
from typing import Any
from xml.etree.ElementTree import Element

from neuromine.cases.columns import CYCLES, Column, NumberCoding, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.export.fields import Names, known_values
from neuromine.export.pmml.elements import apply, element, field, look_up, typed


class Inputs:
    """`fields` names the derived field of each of the network's inputs.

    `declared` has each column's DataField, and `surprises` the test for its flag.
    """

    def __init__(self, encoder: Encoder, names: Names) -> None:
        self._names = names
        self.derived: list[Element] = []
        self.declared: dict[str, Element] = {}
        self.surprises: dict[str, Element] = {}
        raw = [column.name for column, _ in encoder.numbers]
        inputs = [self._scaled(*number) for number in encoder.numbers]
        for number, cycle in encoder.cycles:
            finite = apply("lessThan", apply("abs", field(raw[number], math.inf)), math.inf)
            angle = apply("*", field(raw[number]), 2 * math.pi / CYCLES[cycle])
            inputs += [apply("if", finite, apply(wave, angle), 0.0) for wave in ("sin", "cos")]
        missing = (apply("isMissing", field(raw[i])) for i in encoder.missing_flags)
        inputs += [apply("if", test, 1.0, 0.0) for test in missing]
        for (column, coding), shares in zip(encoder.categories, encoder.groups, strict=True):
            inputs += self._states(column, coding, shares.tolist())
        self.fields = [
            self._derive(f"input {number}", expression, displayName=label)
            for number, (expression, label) in enumerate(
                zip(inputs, encoder.labels, strict=True), 1
            )
        ]

    def _derive(self, name: str, expression: Element, **attributes: Any) -> str:
        name = self._names.new(name)
        self.derived.append(typed("DerivedField", expression, name=name, **attributes))
        return name

    def _scaled(self, column: Column, coding: NumberCoding) -> Element:
        self.declared[column.name] = typed("DataField", name=column.name)
        x = field(self._derive(f"{column.name} filled", field(column.name, coding.fill)))
        outside = apply("lessThan", x, coding.least), apply("greaterThan", x, coding.most)
        null = [] if coding.missing else [apply("isMissing", field(column.name))]
        self.surprises[column.name] = apply("or", *outside, *null)
        clipped = apply("min", apply("max", x, coding.low), coding.high)
        return apply("/", apply("-", clipped, coding.centre), coding.scale)

    def _states(self, column: Column, coding: StateCoding, shares: list[float]) -> list[Element]:
        known, null = known_values(column, coding)
        if column.kind == "boolean":
            known = {bool(value): place for value, place in known.items()}
        self.declared[column.name] = typed(
            "DataField", name=column.name, type=type(next(iter(known))), optype="categorical"
        )
        other = len(coding.states)
        found = look_up(column.name, known, mapMissingTo=null, defaultValue=other + 1)
        place = self._derive(f"{column.name} state", found, type=int, optype="continuous")
        self.surprises[column.name] = apply("greaterThan", field(place), other)
        is_other = apply("greaterOrEqual", field(place), other)
        # With no input of its own, any other value is the average of the states.
        if_other = [0.0] * other + [1.0] if coding.other_count else shares
        return [
            apply("if", is_other, share, element("NormDiscrete", field=place, value=state))
            for state, share in enumerate(if_other)
        ]
