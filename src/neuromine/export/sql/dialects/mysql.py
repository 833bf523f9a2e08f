"""Where MySQL and MariaDB depart from `Dialect`, and why."""

import datetime
from collections.abc import Mapping, Sequence

from neuromine.export.sql.dialect import UNITS, is_time
from neuromine.export.sql.shapes import SOURCE, Engine, Plan, chain, final_select
from neuromine.network.layers import Floats


class MySQL(Engine):
    name, title, double = "mysql", "MySQL and MariaDB", "DOUBLE"
    # The last is MariaDB's default max_allowed_packet.
    most_columns, most_stages, most_bytes = 2_500, 60, 16 * 2**20
    integer = "SIGNED"

    def quoted(self, *parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def state(self, value: str) -> str:
        # Hexadecimal means the same in any sql_mode and any client's character set.
        plain = value.isascii() and value.isprintable() and "\\" not in value
        return super().text(value) if plain else f"X'{value.encode().hex()}'"

    def text(self, value: str) -> str:
        return f"_utf8mb4 {self.state(value)}"

    def moment_label(self, value: datetime.date | datetime.time) -> str:
        if isinstance(value, datetime.datetime):
            utc = value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value
            return f"CAST('{utc}' AS DATETIME(6))"
        return f"{type(value).__name__.upper()} '{value}'"

    def exact_number(self, column: str, type: str) -> str:
        # Cast at once to a double, the highest bit of a BIT(64) would be taken for a sign.
        return f"CAST({column} AS UNSIGNED)" if type == "uint64" else column

    def truth(self, column: str) -> str:
        return f"({column} + 0)"

    def seconds(self, column: str, type: str) -> str:
        if "tz=" in type:  # a TIMESTAMP, which anything else would read in the session's zone
            return self.real(f"UNIX_TIMESTAMP({column})")
        if is_time(type) or type.startswith("duration"):
            return self.real(f"TIME_TO_SEC({column})")
        return f"(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {column})/1e6)"

    def exact_text(self, column: str, type: str) -> str:
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY)"

    def rows(self, columns: Mapping[str, Floats]) -> str:
        listed = ", ".join(f"{name} DOUBLE PATH '$[{i}]'" for i, name in enumerate(columns))
        table = f"JSON_TABLE({self.json_rows(columns)}, '$[*]' COLUMNS ({listed})) AS nm_json"
        return f"(SELECT * FROM {table} LIMIT {2**64 - 1}) AS {UNITS}"

    def joined(self, texts: Sequence[str]) -> str:
        return f"CONCAT({', '.join(texts)})"

    def segment(self, value: str, knots: Sequence[float]) -> str:
        return f"1 + INTERVAL({value}, {', '.join(map(self.exact, knots))})"

    def select(self, plan: Plan, source: str) -> str:
        """There is no lateral join, so each stage names the source's columns.

        HAVING stops a stage from being merged into the next. Unlike LIMIT it lets filters through.
        """
        columns = [self.quoted(name) for name in plan.source_names]
        stages = chain(
            plan,
            f"{source} AS {SOURCE}",
            lambda stage: columns + plan.stages[stage].carried,
            "HAVING TRUE",
        )
        return stages + final_select(self, plan, ", ".join(columns)) + "FROM nm_last"
