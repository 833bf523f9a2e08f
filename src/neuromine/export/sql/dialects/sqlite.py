"""Where SQLite departs from `Dialect`, and why."""

import datetime
from collections.abc import Mapping, Sequence

from neuromine.export.sql.dialect import UNITS, is_time
from neuromine.export.sql.shapes import SOURCE, Engine, Plan, chain, final_select
from neuromine.network.layers import Floats


class SQLite(Engine):
    name, title, double = "sqlite", "SQLite", "REAL"
    most_columns, most_stages = 2_000, 100
    replace_view, reads_text, infinity = None, True, "9e999"

    def moment_label(self, value: datetime.date | datetime.time) -> str:
        return self.text(str(value))

    def number(self, column: str, type: str) -> str:
        # Text equals its own cast only if all of it is a number.
        readable = f"CAST({column} AS NUMERIC) = {column}"
        return self._strictly(column, readable, self.real(column), "a number")

    def seconds(self, column: str, type: str) -> str:
        origin = "'00:00'" if is_time(type) else "'1970-01-01'"
        seconds = f"ROUND((julianday({column}) - julianday({origin}))*86400000)/1000e0"
        return self._strictly(column, f"julianday({column}) NOT NULL", seconds, "in ISO form")

    def _strictly(self, column: str, readable: str, value: str, wanted: str) -> str:
        """Any column may hold text. Blank is NULL, and other text must not pass for 0 or NULL.

        A bad JSON path is the one way for a SELECT to raise an error in words of its own.
        """
        complaint = f"json_extract('0', {column} || ' is not {wanted}')"
        return f"CASE WHEN {readable} THEN {value} WHEN trim({column}) <> '' THEN {complaint} END"

    def exact_text(self, column: str, type: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def extreme(self, function: str, values: Sequence[str]) -> str:
        return super().extreme({"GREATEST": "MAX", "LEAST": "MIN"}[function], values)

    def term(self, weight: float, value: str) -> str:
        return f"{value}*{self.constant(weight, value)}"

    def line(self, place: str, starts: Sequence[float], rises: Sequence[float], along: str) -> str:
        pairs = zip(starts, rises, strict=True)
        lines = [f"{self.constant(a, along)} + {self.term(b, along)}" for a, b in pairs]
        return self.choose(place, lines)

    def constant(self, number: float, beside: str) -> str:
        # It compares each bare constant with all those before it, which takes minutes.
        return f"ifnull({self.weight(number)}, {beside})"

    def rows(self, columns: Mapping[str, Floats]) -> str:
        listed = (
            f"json_extract(value, '$[{i}]') + 0e0 AS {name}" for i, name in enumerate(columns)
        )
        units = f"SELECT {', '.join(listed)} FROM json_each({self.json_rows(columns)})"
        return f"(WITH {UNITS} AS MATERIALIZED ({units}) SELECT * FROM {UNITS})"

    def select(self, plan: Plan, source: str) -> str:
        """A subquery for each row. It may give one value, so that is JSON with all the answers."""
        texts = {step.name for stage in plan.stages for step in stage.steps if step.type == "text"}
        values = [
            f"json_quote({name})" if name in texts else f"ifnull({name}, 'null')"
            for name in plan.final_steps
        ]
        separated = [part for value in values for part in ("','", value)][1:]
        array = self.joined(["'[['", *separated, "']]'"])
        stages = chain(plan, "", lambda stage: plan.stages[stage].carried, "LIMIT -1 OFFSET 0")

        def value(step: str) -> str:
            return f"json_extract(nm_answer.value, '$[{plan.final_steps.index(step)}]')"

        return (
            final_select(self, plan, f"{SOURCE}.*", value)
            + f"FROM {source} AS {SOURCE}, json_each((\n"
            + f"{stages}SELECT {array} FROM nm_last)) AS nm_answer"
        )
