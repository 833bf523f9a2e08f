"""Where DuckDB departs from `Dialect`, and why."""

from collections.abc import Sequence

from neuromine.export.sql.dialect import UNITS, ArrayDialect
from neuromine.export.sql.shapes import SOURCE, Engine, Plan, chain, final_select, nest


class DuckDB(ArrayDialect, Engine):
    name, title, double = "duckdb", "DuckDB", "DOUBLE"
    # It plans a long sum very slowly, and a product of lists at once.
    shortest_list = 6
    searches_in_stages = has_tanh = recurs = takes_matrices = True
    most_stages, most_units = 200, 1_500
    most_narrow_units = 150  # past these, a table of them runs as quickly and plans ten times so

    def seconds(self, column: str, type: str) -> str:
        # Its planner has the range of date_part wrong for TIMESTAMP_S, _MS and _NS, and acts on it.
        return f"epoch({column})"

    def place(self, key: str, choices: Sequence[str], otherwise: int) -> str:
        return f"COALESCE(list_position([{', '.join(choices)}], {key}), {otherwise})"

    @staticmethod
    def for_all_threads(source: str) -> str:
        """A thread takes 122,880 rows of a table at a time, but only 2,048 of a materialised one.

        DuckDB really materialises only what is read twice.
        """
        return (
            f"WITH nm_rows AS MATERIALIZED (SELECT * FROM {source})\n"
            "    SELECT * FROM nm_rows WHERE (SELECT count(*) FROM nm_rows) > 0"
        )

    def select(self, plan: Plan, source: str) -> str:
        return self._staged(plan, f"({self.for_all_threads(source)})")

    def view(self, plan: Plan, source: str, name: str) -> str:
        """A filter passes a subquery over units only from directly above. So then every stage goes
        inside one lateral join."""
        if not any(UNITS in step.sql for stage in plan.stages for step in stage.steps):
            return self._staged(plan, source)
        return (
            f"SELECT {SOURCE}.*, nm_scores.*\nFROM {source} AS {SOURCE}, LATERAL (\n"
            f"{final_select(self, plan, '')}FROM {nest(plan)}) AS nm_scores"
        )

    def _staged(self, plan: Plan, source: str) -> str:
        def all_but(stage: int, kept: Sequence[str]) -> str:
            earlier = plan.stages[stage - 1]
            done = [
                n for n in (*earlier.carried, *(s.name for s in earlier.steps)) if n not in kept
            ]
            return f"* EXCLUDE ({', '.join(done)})" if done else "*"

        def kept(stage: int) -> list[str]:
            return [all_but(stage, plan.stages[stage].carried) if stage else "*"]

        return (
            chain(plan, f"{source} AS {SOURCE}", kept, "")
            + final_select(self, plan, all_but(len(plan.stages), ()))
            + "FROM nm_last"
        )
