"""Where PostgreSQL departs from `Dialect`, and why."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from neuromine.export.sql.dialect import UNITS, ArrayDialect, comment, is_time
from neuromine.export.sql.shapes import SOURCE, Engine, Plan, chain, final_select
from neuromine.network.layers import Floats

# The moments and intervals that Python can hold. Any other is NULL, whether it is read or scored.
IN_CALENDAR = "{0} >= '0001-01-01 00:00+00' AND {0} < '10000-01-01 00:00+00'"
SHORT_ENOUGH = "ABS(date_part('epoch', {0})) < 9e12"


def dollar_quoted(body: str) -> str:
    """PostgreSQL's text that needs no escapes, between marks that it does not hold."""
    tag = "$nm$"
    while tag in body:
        tag = tag[:-1] + "_$"
    return f"{tag}\n{body}\n{tag}"


def _limited(select: str) -> str:
    opening, closing = "SELECT * FROM (", ") AS nm_all LIMIT (SELECT CAST(NULL AS BIGINT))"
    return f"{opening * 6}\n{select}\n" + "\n".join([closing] * 6)


class PostgreSQL(ArrayDialect, Engine):
    name, title = "postgresql", "PostgreSQL"
    most_columns, most_stages, longest_name = 1_664, 100, 63
    has_tanh = recurs = takes_matrices = True
    fence = " OFFSET 0"

    def by_number(self, rows: str, number: str, columns: Sequence[str]) -> str:
        """As arrays. With a join, each step of a recursion would read every row again."""
        arrays = ", ".join(f"array_agg({name}) AS {name}" for name in columns)
        return f"SELECT {arrays} FROM (SELECT * FROM {rows} ORDER BY {number}) AS nm_sorted"

    def with_rows(self, states: str, kept: str, number: str) -> str:
        return states

    def of_row(self, kept: str, column: str, number: str) -> str:
        return f"(SELECT {column} FROM {kept})[{number}]"

    def text(self, value: str) -> str:
        # An E string means the same whatever standard_conforming_strings says.
        return (
            "E" + super().text(value).replace("\\", "\\\\")
            if "\\" in value
            else super().text(value)
        )

    def exact_number(self, column: str, type: str) -> str:
        """Neither money nor an oid can be cast to a double, or compared with a fraction."""
        if type.startswith("decimal"):
            return f"NULLIF(CAST({column} AS NUMERIC), 'NaN')"
        return f"CAST({column} AS BIGINT)" if type == "uint32" else column

    def number(self, column: str, type: str) -> str:
        value = self.exact_number(column, type)
        if not type.startswith("decimal"):
            return self.real(value)
        # Beyond a double's range the cast raises an error, where Python gives infinity or 0.
        return (
            f"CASE WHEN ABS({value}) > {sys.float_info.max} THEN SIGN({value})*{self.infinity} "
            f"WHEN ABS({value}) < 2.5e-324 THEN 0 ELSE {self.real(value)} END"
        )

    def seconds(self, column: str, type: str) -> str:
        seconds = super().seconds(column, type)
        if is_time(type):
            # This is UTC if there is a zone, and 24:00 comes round to 00:00.
            return f"({seconds} - 86400*FLOOR({seconds}/86400))"
        held = SHORT_ENOUGH if type.startswith("duration") else IN_CALENDAR
        return f"CASE WHEN {held.format(column)} THEN {seconds} END"

    def exact_text(self, column: str, type: str) -> str:
        # An address alone is cast to other text than it is shown as.
        address = f"{column} IS NOT NULL AND pg_typeof({column}) = CAST('inet' AS regtype)"
        return super().exact_text(
            f"CASE WHEN {address} THEN concat({column}) ELSE CAST({column} AS TEXT) END", type
        )

    def hexadecimal(self, column: str) -> str:
        return f"UPPER(encode({column}, 'hex'))"

    def array(self, numbers: str) -> str:
        return f"'{{{numbers}}}'::float8[]"

    def rows(self, columns: Mapping[str, Floats]) -> str:
        # In FROM, the arrays are unpacked once and not for each row.
        arrays = ", ".join(self.numbers(own.tolist()) for own in columns.values())
        return f"unnest({arrays}) AS {UNITS} ({', '.join(columns)})"

    def matrix(self, rows: Sequence[str]) -> str:
        return self.array("{" + "},{".join(rows) + "}")

    def aggregate(self, function: str, value: str, columns: Mapping[str, Floats]) -> str:
        """unnest would flatten a matrix, so that is read in place, by the unit's number."""
        vectors = {name: own for name, own in columns.items() if own.ndim == 1}
        for name, own in columns.items():
            if own.ndim == 2:
                value = value.replace(f"{name}[", f"({self.constants(own)})[nm_unit::int][")
                vectors["nm_unit"] = np.arange(1.0, len(own) + 1)
        return super().aggregate(function, value, vectors)

    def segment(self, value: str, knots: Sequence[float]) -> str:
        return f"1 + width_bucket({value}, {self.numbers(knots, exact=True)})"

    def select(self, plan: Plan, source: str) -> str:
        """The JIT compiler would take minutes over the weights, and cannot be interrupted.

        It starts when a plan looks costly, and the planner takes a LIMIT that it cannot read to
        cost a tenth. Six of those keep 500 million rows below the threshold with no SET. Seen
        through them, workers would not be worth starting; so a join to one row and two more
        OFFSETs make the planner settle on a parallel plan first.
        """

        def kept(stage: int) -> list[str]:
            return ["nm_row", *plan.stages[stage].carried] if stage else [f"{SOURCE} AS nm_row"]

        # Quoted, the 0 is known early enough for the planner to see that it skips no row.
        select = chain(plan, f"{source} AS {SOURCE}", kept, "OFFSET '0'")
        select += final_select(self, plan, "(nm_row).*") + "FROM nm_last"
        note = comment("Each OFFSET stops inlining, and the LIMITs stop the JIT. No row is lost.")
        select = (
            f"SELECT nm_all.* FROM (SELECT * FROM (\n{select}\n"
            "OFFSET 0) AS nm_all OFFSET 0) AS nm_all, generate_series(1, 1) AS nm_once"
        )
        return f"{note}\n{_limited(select)}"

    def thought_small(self, rows: str) -> str:
        """A sort or a recursion is paid for before the first row, so no LIMIT outside hides it."""
        return f"({_limited(f'SELECT * FROM {rows} AS {SOURCE}')})"

    def routine(self, plan: Plan, name: str, replace: bool) -> list[str]:
        """A LIMIT stops filters too, so a view calls this for each row, out of the JIT's reach."""
        types = {"real": "float8", "whole": "integer", "exact": "numeric", "text": "text"}
        steps = {step.name: step for stage in plan.stages for step in stage.steps}
        lines = ["DECLARE", *(f"  {s.name} {types[s.type]};" for s in steps.values()), "BEGIN"]
        for step in steps.values():
            lines += [f"  {comment(step.note)}"] * bool(step.note) + [
                f"  {step.name} := {step.sql};"
            ]
        # The answers' names do not depend on the network, so one version can replace another.
        answers = list(enumerate(plan.final_steps, 1))
        body = "\n".join([*lines, *(f"  answer{i} := {step};" for i, step in answers), "END"])
        returned = ", ".join(f"OUT answer{i} {types[steps[step].type]}" for i, step in answers)
        return [
            f"CREATE {'OR REPLACE ' * replace}FUNCTION {name}({SOURCE} record, {returned})\n"
            f"LANGUAGE plpgsql STABLE PARALLEL SAFE COST 5000 AS {dollar_quoted(body)}",
            f"COMMENT ON FUNCTION {name}(record) IS {self.text(f'neuromine model {plan.label}')}",
        ]

    def clearing(self, name: str) -> list[str]:
        return [f"DROP VIEW IF EXISTS {name}", f"DROP FUNCTION IF EXISTS {name}(record)"]

    def view(self, plan: Plan, source: str, name: str) -> str:
        def value(step: str) -> str:
            return f"nm_answer.answer{plan.final_steps.index(step) + 1}"

        # The function knows columns by name. In a subquery, they keep it if the table's change.
        return final_select(self, plan, f"{SOURCE}.*", value) + (
            f"FROM {source} AS {SOURCE}, LATERAL (SELECT {', '.join(plan.read)}) AS nm_case,\n"
            f"  LATERAL {name}(nm_case.*) AS nm_answer"
        )
