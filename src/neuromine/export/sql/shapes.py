"""The ways to arrange stages in one SELECT, such that an engine works out each column once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from neuromine.export.sql.dialect import Dialect, comment
from neuromine.export.sql.steps import Stage

SOURCE = "nm_source"


class Result(NamedTuple):
    """A prediction column: `before`, then a step, then `after`."""

    step: str
    before: str = ""
    after: str = ""
    name: str = ""


class Plan(NamedTuple):
    stages: list[Stage]
    results: list[Result]
    source_names: list[str]
    read: Sequence[str] = ()  # the SQL of each source column that the steps may read
    label: str = ""

    @property
    def final_steps(self) -> list[str]:
        return list(dict.fromkeys(result.step for result in self.results))


def column_list(stage: Stage, kept: Sequence[str]) -> str:
    """The columns of a stage: what it hands on, then a line for each step."""
    lines = [(", ".join(kept), "")] * bool(kept)
    lines += [(f"{step.sql} AS {step.name}", step.note) for step in stage.steps]
    ends = [","] * (len(lines) - 1) + [""]
    return "".join(
        f"    {comment(note)}\n" * bool(note) + f"    {sql}{end}\n"
        for (sql, note), end in zip(lines, ends, strict=True)
    )


def chain(
    plan: Plan,
    origin: str,
    kept: Callable[[int], Sequence[str]],
    fence: str,
    earlier: Sequence[str] = (),
) -> str:
    """A WITH clause whose last member is `nm_last`. `kept` gives what stage i hands on."""
    members = [*earlier]
    for number, stage in enumerate(plan.stages, 1):
        name = "nm_last" if number == len(plan.stages) else f"nm_stage{number}"
        tail = " ".join(part for part in (origin and f"FROM {origin}", fence) if part)
        members.append(
            f"{comment(stage.title)}\n{name} AS (\n"
            f"  SELECT\n{column_list(stage, kept(number - 1))}  {tail})"
        )
        origin = name
    return "WITH\n" + ",\n".join(members) + "\n"


def nest(plan: Plan) -> str:
    """The stages as subqueries of each other, to follow FROM inside a lateral join."""
    origin = "(SELECT 1) AS nm_stage0"
    for number, stage in enumerate(plan.stages, 1):
        columns = column_list(stage, stage.carried)
        origin = (
            f"(\n{comment(stage.title)}\n  SELECT\n{columns}  FROM {origin}) AS nm_stage{number}"
        )
    return origin


def final_select(
    dialect: Dialect, plan: Plan, source_columns: str, value: Callable[[str], str] = str
) -> str:
    results = (
        f"{result.before}{value(result.step)}{result.after} AS {dialect.quoted(result.name)}"
        for result in plan.results
    )
    return "SELECT\n  " + ",\n  ".join(filter(None, [source_columns, *results])) + "\n"


class Engine(Dialect):
    """A dialect, and the shape in which its engine runs a plan."""

    replace_view: str | None = "CREATE OR REPLACE VIEW"
    recurs = False  # whether it runs a recurrent network, by a recursive query
    fence = ""  # what keeps a subquery's columns from being inlined where they are read

    def thought_small(self, rows: str) -> str:
        """The same rows, for an engine that does harm to a query that it takes to be costly."""
        return rows

    def by_number(self, rows: str, number: str, columns: Sequence[str]) -> str:
        """A SELECT that keeps `rows`, which count from 1, for `with_rows` and `of_row` to read."""
        return f"SELECT * FROM {rows}"

    def with_rows(self, states: str, kept: str, number: str) -> str:
        return f"{states} JOIN {kept} ON {kept}.{number} = {states}.{number}"

    def of_row(self, kept: str, column: str, number: str) -> str:
        return f"{kept}.{column}"

    def select(self, plan: Plan, source: str) -> str:
        raise TypeError(f"{type(self).__name__} is not an engine.")

    def first_rows(self, source: str, count: int) -> str:
        return f"(SELECT * FROM {source} AS {SOURCE} LIMIT {count})"

    def routine(self, plan: Plan, name: str, replace: bool) -> list[str]:
        """Statements that make whatever the view of this name will call."""
        return []

    def clearing(self, name: str) -> list[str]:
        """Statements that make room for a view whose columns differ from the old one's."""
        return []

    def view(self, plan: Plan, source: str, name: str) -> str:
        """A SELECT that lets a filter on the source's columns through to the source."""
        return self.select(plan, source)
