"""The encoder in PMML: from the source's columns to a derived field for each input."""

import math
from typing import Any
from xml.etree.ElementTree import Element

from neuromine.cases.columns import (
    BucketCoding,
    Column,
    CycleCoding,
    ExistenceCoding,
    NumberCoding,
    StateCoding,
)
from neuromine.cases.encoder import LARGEST_PHASE, Encoder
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
        inputs = [self._scaled(*number) for number in encoder.numbers]
        for column, period, _ in encoder.waves:
            inputs += self._wave(column, period)
        missing = (apply("isMissing", field(column.name)) for column in encoder.missing_flags)
        inputs += [apply("if", test, 1.0, 0.0) for test in missing]
        for column, coding in encoder.scales:
            place = self._place(column, coding)
            tables = (
                dict(enumerate([*p.tolist(), float(p[-1])])) for p in coding.points().values()
            )
            inputs += [look_up(place, table) for table in tables]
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
        if coding.log_shift is not None:
            clipped = apply("ln", apply("+", clipped, coding.log_shift))
        return apply("/", apply("-", clipped, coding.centre), coding.scale)

    def _wave(self, column: Column, period: float) -> list[Element]:
        finite = apply("lessThan", apply("abs", field(column.name, math.inf)), LARGEST_PHASE)
        if isinstance(column.coding, CycleCoding):
            self.declared[column.name] = typed("DataField", name=column.name)
            x = field(column.name, 0.0 if column.coding.missing else math.inf)
            self.surprises[column.name] = apply("greaterOrEqual", apply("abs", x), LARGEST_PHASE)
        angle = apply("*", field(column.name), 2 * math.pi / period)
        return [apply("if", finite, apply(wave, angle), 0.0) for wave in ("sin", "cos")]

    def _place(self, column: Column, coding: StateCoding) -> str:
        """A field with the state's number. Past the last it is any other, and then a new one."""
        name, other, null = column.name, len(coding.states), apply("isMissing", field(column.name))
        surprises = []
        if isinstance(coding, BucketCoding):
            self.declared[name] = typed("DataField", name=name)
            x = field(self._derive(f"{name} filled", field(name, coding.least)))
            passed = (apply("if", apply("greaterOrEqual", x, edge), 1, 0) for edge in coding.edges)
            found = apply(
                "if", null, other + 1 - 2 * (None in coding.states), apply("sum", 0, *passed)
            )
            surprises = [apply("lessThan", x, coding.least), apply("greaterThan", x, coding.most)]
        elif isinstance(coding, ExistenceCoding):
            plain = str if column.kind == "text" else bool if column.kind == "boolean" else float
            self.declared[name] = typed("DataField", name=name, type=plain)
            found = apply("if", null, 0, 1)
        else:
            known, null_place = known_values(column, coding)
            if column.kind == "boolean":
                known = {bool(value): place for value, place in known.items()}
            self.declared[name] = typed(
                "DataField", name=name, type=type(next(iter(known))), optype="categorical"
            )
            found = look_up(name, known, mapMissingTo=null_place, defaultValue=other + 1)
        place = self._derive(f"{name} state", found, type=int, optype="continuous")
        new = apply("greaterThan", field(place), other)
        self.surprises[name] = apply("or", new, *surprises) if surprises else new
        return place

    def _states(self, column: Column, coding: StateCoding, shares: list[float]) -> list[Element]:
        place, other = self._place(column, coding), len(coding.states)
        is_other = apply("greaterOrEqual", field(place), other)
        # With no input of its own, any other value is the average of the states.
        if_other = [0.0] * other + [1.0] if coding.other_count else shares
        return [
            apply("if", is_other, share, element("NormDiscrete", field=place, value=state))
            for state, share in enumerate(if_other)
        ]
