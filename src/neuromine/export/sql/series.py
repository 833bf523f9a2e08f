"""Lags, phases and slots in SQL: rounds of window functions over the source."""

from collections.abc import Callable, Mapping

from neuromine.cases.columns import Column, Lag, Phase, Slot, Timeline
from neuromine.cases.values import LARGEST_NUMBER
from neuromine.export.sql.dialect import Dialect
from neuromine.export.sql.reading import Given, number_sql
from neuromine.export.sql.shapes import SOURCE


class InSeries:
    """`rounds` are columns to add to the source; each round reads those before it.

    `comparable` gives a column as it is to be sorted and told apart.
    """

    def __init__(
        self,
        timeline: Timeline,
        dialect: Dialect,
        columns: Mapping[str, Column],
        given: Mapping[str, Given],
        comparable: Callable[[str], str],
    ) -> None:
        self._timeline, self._dialect = timeline, dialect
        self._columns, self._given = columns, given
        self.rounds: list[dict[str, str]] = []
        self._names: dict[str, str] = {}
        time = self._known(timeline.order_by, comparable(timeline.order_by))
        self.timeless = f"CASE WHEN {time} IS NULL THEN 1 ELSE 0 END"
        self.series = ", ".join([self.timeless, *map(comparable, timeline.per)])
        if timeline.step:
            start, step = dialect.exact(timeline.start), dialect.exact(timeline.step)
            time = self._known(timeline.order_by, self._number(timeline.order_by))
            tick = f"CAST(FLOOR(({time} - ({start}))/{step} + 0.5e0) AS {dialect.integer})"
        else:
            row = f"ROW_NUMBER() OVER (PARTITION BY {self.series} ORDER BY {time}) - 1"
            tick = f"CASE WHEN {time} IS NOT NULL THEN {row} END"
        self.tick = self.add(0, tick)
        self.window = f"PARTITION BY {self.series} ORDER BY {self.tick}"

    def add(self, round: int, sql: str) -> str:
        if sql not in self._names:
            self._names[sql] = f"nm_past{len(self._names) + 1}"
            self.rounds += [{} for _ in range(round + 1 - len(self.rounds))]
            self.rounds[round][self._names[sql]] = sql
        return f"{SOURCE}.{self._names[sql]}"

    def column(self, origin: Lag | Phase | Slot) -> Given:
        dialect = self._dialect
        if isinstance(origin, Slot):
            # Engines differ on the sign of a remainder.
            slots, tick = origin.slots, f"{self.tick} + {origin.first}"
            return Given(
                f"((({tick}) % {slots} + {slots}) % {slots} + {origin.lowest})",
                "number",
                "int64",
            )
        if isinstance(origin, Phase):
            time = self._known(origin.order_by, self._number(origin.order_by))
            period = dialect.exact(origin.period)
            return Given(f"({time} - {period}*FLOOR({time}/{period}))", "number", "double")
        given = self._given[origin.column]
        if origin.form == "value" and origin.power == 1 and not origin.least_size:
            return given._replace(
                sql=self._ago(self._known(origin.column, given.sql), origin.steps)
            )
        value = self._number(origin.column)
        if origin.power != 1:
            least = dialect.extreme("GREATEST", [value, dialect.exact(origin.floor)])
            value = f"{'SQRT' if origin.power else dialect.logarithm}({least})"
        value = self._known(origin.column, value)
        first = 0
        if origin.power == 0:  # as in `Panel.as_of`
            lacks_one = f"{self._known(origin.column, self._number(origin.column))} <= 0"
            instead = f"COALESCE({self._ago(value, 1)}, {value})"
            value, first = f"CASE WHEN {lacks_one} THEN {instead} ELSE {value} END", 4
        then, before = (self._ago(value, steps, first) for steps in (origin.steps, origin.reach))
        sql = f"({then} - {before})" if origin.form == "change" else then
        if origin.least_size:
            earlier = f"{self.window} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
            mean = self.add(1, f"AVG(ABS({self.add(0, value)})) OVER ({earlier})")
            least = dialect.exact(origin.least_size)
            larger = f"{self.tick} IS NOT NULL AND {mean} > {least}"
            size = f"CASE WHEN {larger} THEN {mean} ELSE {least} END"
            sql = size if origin.form == "size" else f"({sql}/{size})"
        return Given(sql, "number", "double")

    def _number(self, name: str) -> str:
        return number_sql(self._dialect, self._columns[name], self._given[name])

    def _known(self, name: str, value: str) -> str:
        """NULL where the column has none, as NaN and infinity are none."""
        if self._columns[name].kind != "number":
            return value
        largest = self._dialect.exact(LARGEST_NUMBER)
        return f"CASE WHEN ABS({self._number(name)}) <= {largest} THEN {value} END"

    def _ago(self, value: str, steps: int, first: int = 0) -> str:
        """Few engines can IGNORE NULLS, so a value is first carried over the rows that lack one."""
        value, tick, window = self.add(first, value), self.tick, self.window
        run = self.add(first + 1, f"COUNT({value}) OVER ({window} ROWS UNBOUNDED PRECEDING)")
        last = self.add(
            first + 2,
            f"FIRST_VALUE({value}) OVER (PARTITION BY {self.series}, {run} ORDER BY {tick})",
        )
        if not self._timeline.step:
            found = f"LAG({last}, {steps}) OVER ({window})"
        elif self._dialect.has_ranges:
            frame = f"RANGE BETWEEN UNBOUNDED PRECEDING AND {steps} PRECEDING"
            found = f"LAST_VALUE({last}) OVER ({window} {frame})"
        else:
            nearer = (
                self.add(1, f"{tick} - LAG({tick}, {k}) OVER ({window})") for k in range(1, steps)
            )
            passed = [f"CASE WHEN {gap} < {steps} THEN 1 ELSE 0 END" for gap in nearer]
            found = f"LAG({last}, {self._dialect.total(['1', *passed])}) OVER ({window})"
        return self.add(first + 3, f"CASE WHEN {tick} IS NOT NULL THEN {found} END")

    def around(self, relation: str) -> str:
        for columns in filter(None, self.rounds):
            added = "".join(f",\n  {sql} AS {name}" for name, sql in columns.items())
            relation = f"(SELECT {SOURCE}.*{added}\nFROM {relation} AS {SOURCE})"
        return relation
