"""Where SQL Server departs from `Dialect`, and why."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Any

from neuromine.export.sql.dialect import UNITS, comment, in_groups, is_time
from neuromine.export.sql.shapes import SOURCE, Engine, Plan, column_list, final_select
from neuromine.network.layers import Floats

# Even a binary collation ignores trailing spaces, so something must follow them. It sorts before
# any other character, which leaves texts in the order that the other engines give them.
_END = "NCHAR(1)"
_SHORT_TEXT = 2_000  # a sum of short texts is cut at 4,000 UTF-16 units


class TransactSQL(Engine):
    name, title, double = "tsql", "SQL Server", "FLOAT"
    has_ranges = False
    most_columns, most_terms = 4_096, 65_535
    replace_view, logarithm = "CREATE OR ALTER VIEW", "LOG"

    def first_rows(self, source: str, count: int) -> str:
        return f"(SELECT TOP ({count}) * FROM {source} AS {SOURCE})"

    def quoted(self, *parts: str) -> str:
        return ".".join("[" + part.replace("]", "]]") + "]" for part in parts)

    def text(self, value: str) -> str:
        # Clients act on $( and on a line that says GO, and the server drops a \ at a line's end.
        parts = [
            f"NCHAR({ord(part)})" if part in ("\r", "\n", "$") else "N" + Engine.text(self, part)
            for part in re.split(r"([\r\n]|\$(?=\())", value)
        ]
        if len(parts) > 1 and len(value) >= _SHORT_TEXT:
            return f"({self.joined(parts)})"
        return parts[0] if len(parts) == 1 else f"({' + '.join(parts)})"

    def label(self, value: Any) -> str:
        return f"CAST({value:d} AS BIT)" if isinstance(value, bool) else super().label(value)

    def moment_label(self, value: datetime.date | datetime.time) -> str:
        if isinstance(value, datetime.datetime):
            type = "DATETIMEOFFSET" if value.tzinfo else "DATETIME2"
            return f"CAST('{value.isoformat()}' AS {type})"
        return super().moment_label(value)

    def seconds(self, column: str, type: str) -> str:
        origin = "CAST('00:00' AS TIME)" if is_time(type) else "'19700101'"
        return f"(DATEDIFF_BIG(MICROSECOND, {origin}, {column})/1e6)"

    def exact_text(self, column: str, type: str) -> str:
        text = f"CAST({column} AS NVARCHAR(MAX))"
        text = f"LOWER({text})" if "uuid" in type else text
        return f"({text} + {_END}) COLLATE Latin1_General_BIN2"

    def state(self, value: str) -> str:
        parts = [self.text(value), _END]
        return f"({self.joined(parts) if len(value) >= _SHORT_TEXT else ' + '.join(parts)})"

    def hexadecimal(self, column: str) -> str:
        return f"CONVERT(VARCHAR(MAX), {column}, 2)"

    def extreme(self, function: str, values: Sequence[str]) -> str:
        """GREATEST and LEAST came only in 2022."""
        if len(values) == 2:
            a, b = values
            return (
                f"CASE WHEN {a} {'>' if function == 'GREATEST' else '<'} {b} THEN {a} ELSE {b} END"
            )
        rows = ", ".join(f"({value})" for value in values)
        aggregate = "MAX" if function == "GREATEST" else "MIN"
        return f"(SELECT {aggregate}(v) FROM (VALUES {rows}) AS nm_all(v))"

    def clamp(self, value: str, low: str, high: str) -> str:
        ends = f"WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high}"
        return f"CASE {ends} ELSE {value} END"

    def joined(self, texts: Sequence[str]) -> str:
        return in_groups(["CAST(N'' AS NVARCHAR(MAX))", *texts], " + ".join)

    def rows(self, columns: Mapping[str, Floats]) -> str:
        listed = ", ".join(f"{name} FLOAT '$[{i}]'" for i, name in enumerate(columns))
        return f"OPENJSON({self.json_rows(columns)}) WITH ({listed}) AS {UNITS}"

    def aggregate(self, function: str, value: str, columns: Mapping[str, Floats]) -> str:
        # An aggregate may not mix its own columns with the outer row's.
        values = f"(SELECT {value} AS v FROM {self.rows(columns)}) AS nm_values"
        return f"(SELECT {function}(v) FROM {values})"

    def after_two_characters(self, text: str) -> str:
        return f"SUBSTRING({text}, 3, 2147483647)"

    def select(self, plan: Plan, source: str) -> str:
        applied = "".join(
            f"\n{comment(stage.title)}\nCROSS APPLY (\n"
            f"  SELECT TOP (1)\n{column_list(stage, ())}) AS nm_stage{number}"
            for number, stage in enumerate(plan.stages, 1)
        )
        return final_select(self, plan, f"{SOURCE}.*") + f"FROM {source} AS {SOURCE}{applied}"
