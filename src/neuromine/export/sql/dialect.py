"""Standard SQL for everything that scoring needs. `dialects` has each engine's departures."""

import datetime
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar

from neuromine.errors import NeuromineError, printable
from neuromine.network.layers import Floats

# Engines recurse over a sum, and overflow their stacks at some hundreds of terms.
_LONGEST_RUN = 60
_LONGEST_SCAN = 8
UNITS = "nm_units"  # the alias of a table of constants


def in_groups(terms: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """`join` of the terms, nested so that it never gets many at once."""
    while len(terms) > _LONGEST_RUN:
        groups = (terms[i : i + _LONGEST_RUN] for i in range(0, len(terms), _LONGEST_RUN))
        terms = [f"({join(group)})" if len(group) > 1 else group[0] for group in groups]
    return join(terms) if len(terms) > 1 else terms[0]


def comment(text: str) -> str:
    """A line comment that a user's text can neither end nor turn into a client's variable."""
    text = re.sub(r"\$(?=[({])", "$ ", re.sub(r"\s", " ", printable(text)))
    # On Spark, a backslash at its end would carry it on to the next line.
    return "-- " + text + "." * text.endswith("\\")


def is_time(type: str) -> bool:
    return type.startswith(("time32", "time64"))


class Dialect:
    name: ClassVar[str]
    title: ClassVar[str]
    double = "DOUBLE PRECISION"
    has_nan = has_tanh = False
    logarithm = "LN"
    has_ranges = True  # whether a window's RANGE may end so far before the row
    infinity = ""  # where a column can hold one
    reads_text = False  # whether a text column may stand for numbers or dates
    longest_name = math.inf  # in bytes, where longer ones are silently cut
    # Sums of this many terms or more are written as a product of two lists.
    shortest_list = math.inf
    # Whether to find a value among knots by a look-up per halving, for want of a quick function.
    searches_in_stages = False
    # What an engine cannot take: columns in a SELECT, SELECTs in a chain, bytes in a statement,
    # and names and constants in one list of columns.
    most_columns = most_stages = most_bytes = most_terms = math.inf

    most_units = 700  # prototypes, if each is to have a column
    most_narrow_units = math.inf  # the same, where they are compared with few columns
    # Whether `aggregate` takes a matrix for a column. A row of it is read as `name[place]`.
    takes_matrices = False
    integer = "INTEGER"

    def quoted(self, *parts: str) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in parts)

    def column(self, alias: str, name: str) -> str:
        return f"{alias}.{self.quoted(name)}"

    def exact(self, value: float) -> str:
        """A float to its last bit. The exponent stops engines from reading it as a decimal."""
        text = repr(float(value))
        return text if "e" in text else text.removesuffix(".0") + "e0"

    def weight(self, value: float) -> str:
        """A float to twelve digits, which is five more than training gave it."""
        text = f"{value:.12g}"
        return text if "e" in text else text + "e0"

    def text(self, value: str) -> str:
        if "\0" in value:
            raise NeuromineError(f"SQL cannot hold {value!r}, which has a NUL character in it.")
        return "'" + value.replace("'", "''") + "'"

    def label(self, value: Any) -> str:
        """A class, in its own type."""
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, float):
            return self.real(self.exact(value))
        if isinstance(value, int | Decimal):
            return f"{value:f}" if isinstance(value, Decimal) else str(value)
        if isinstance(value, datetime.date | datetime.time):
            return self.moment_label(value)
        return self.text(value)

    def moment_label(self, value: datetime.date | datetime.time) -> str:
        zone = " WITH TIME ZONE" * bool(getattr(value, "tzinfo", None))
        type = (
            "TIMESTAMP"
            if isinstance(value, datetime.datetime)
            else value.__class__.__name__.upper()
        )
        return f"CAST('{value}' AS {type}{zone})"

    # Reading the source's columns.

    def real(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def exact_number(self, column: str, type: str) -> str:
        """A column of numbers, with every digit, in a type that compares with any literal."""
        return column

    def number(self, column: str, type: str) -> str:
        return self.real(self.exact_number(column, type))

    def truth(self, column: str) -> str:
        """A Boolean as 0 or 1."""
        return f"CAST({column} AS INTEGER)"

    def seconds(self, column: str, type: str) -> str:
        """A moment's seconds since 1970, a time's since midnight, or a duration's."""
        return f"date_part('epoch', {column})"

    def exact_text(self, column: str, type: str) -> str:
        """Text that equals `state` of the same text and of no other, whatever its collation."""
        return f'CAST({column} AS VARCHAR) COLLATE "C"'

    def state(self, value: str) -> str:
        return self.text(value)

    def hexadecimal(self, column: str) -> str:
        return f"HEX({column})"

    # Arithmetic.

    def extreme(self, function: str, values: Sequence[str]) -> str:
        """GREATEST or LEAST of values that are never NULL."""
        return in_groups(values, lambda some: f"{function}({', '.join(some)})")

    def clamp(self, value: str, low: str, high: str) -> str:
        return self.extreme("LEAST", [self.extreme("GREATEST", [value, low]), high])

    def term(self, weight: float, value: str) -> str:
        return f"{self.weight(weight)}*{value}"

    def constant(self, number: float, beside: str) -> str:
        """A weight that is not a factor, in an expression that reads the column `beside`."""
        return f"({self.weight(number)})"

    def total(self, terms: Sequence[str]) -> str:
        return in_groups(terms, " + ".join).replace("+ -", "- ")

    def joined(self, texts: Sequence[str]) -> str:
        return in_groups(texts, " || ".join)

    def after_two_characters(self, text: str) -> str:
        return f"SUBSTR({text}, 3)"

    # Tables of constants.

    def rows(self, columns: Mapping[str, Floats]) -> str:
        """What can follow FROM to give these columns."""
        raise TypeError(f"{type(self).__name__} is not an engine.")

    def json_rows(self, columns: Mapping[str, Floats]) -> str:
        """Engines read one long text far more quickly than as many constants."""
        rows = (
            ",".join(f"{n:.12g}" for n in row)
            for row in zip(*(c.tolist() for c in columns.values()), strict=True)
        )
        return "'[[" + "],[".join(rows) + "]]'"

    def aggregate(self, function: str, value: str, columns: Mapping[str, Floats]) -> str:
        """`value` may read the columns, and the row outside."""
        return f"(SELECT {function}({value}) FROM {self.rows(columns)})"

    # Look-ups. Places count from 1.

    def place(self, key: str, choices: Sequence[str], otherwise: int) -> str:
        """Which of the literals `key` equals."""
        branches = " ".join(f"WHEN {choice} THEN {i}" for i, choice in enumerate(choices, 1))
        return f"CASE {key} {branches} ELSE {otherwise} END"

    def segment(self, value: str, knots: Sequence[float]) -> str:
        """1 plus the number of the rising knots that are at or below the value."""

        def search(low: int, high: int) -> str:
            if high - low <= _LONGEST_SCAN:
                tests = (
                    f"WHEN {value} < {self.exact(knots[i])} THEN {i + 1}" for i in range(low, high)
                )
                return f"CASE {' '.join(tests)} ELSE {high + 1} END"
            middle = (low + high) // 2
            halves = f"THEN {search(low, middle)} ELSE {search(middle + 1, high)}"
            return f"CASE WHEN {value} < {self.exact(knots[middle])} {halves} END"

        return search(0, len(knots))

    def choose(self, place: str, choices: Sequence[str]) -> str:
        def search(low: int, high: int) -> str:
            if high - low <= _LONGEST_SCAN:
                branches = " ".join(f"WHEN {i + 1} THEN {choices[i]}" for i in range(low, high))
                return f"CASE {place} {branches} END"
            middle = (low + high) // 2
            halves = f"THEN {search(low, middle)} ELSE {search(middle, high)}"
            return f"CASE WHEN {place} <= {middle} {halves} END"

        return search(0, len(choices))

    def pick(self, place: str, numbers: Sequence[float], *, exact: bool = False) -> str:
        return self.choose(place, [*map(self.exact if exact else self.weight, numbers)])

    def line(self, place: str, starts: Sequence[float], rises: Sequence[float], along: str) -> str:
        """starts[place] + rises[place] * along."""
        pairs = zip(starts, rises, strict=True)
        return self.choose(
            place, [f"{self.weight(a)} + {self.weight(b)}*{along}" for a, b in pairs]
        )


class ArrayDialect(Dialect):
    """An engine with arrays, where a look-up is a subscript."""

    has_nan, infinity = True, "CAST('Infinity' AS DOUBLE PRECISION)"
    takes_layers = False  # whether it has `of_layer`

    def array(self, numbers: str) -> str:
        return f"'[{numbers}]'::DOUBLE[]"

    def listed(self, values: Sequence[str]) -> str:
        return f"[{', '.join(values)}]"

    def of_layer(self, rule: str, values: str, weights: Sequence[Sequence[float]]) -> str:
        """An array, from 0, of what the links of each `dot` or `distance` node add up to."""
        raise TypeError(f"{type(self).__name__} takes a node at a time.")

    def numbers(self, numbers: Sequence[float], *, exact: bool = False) -> str:
        return self.array(",".join(repr(float(n)) if exact else f"{n:.12g}" for n in numbers))

    def matrix(self, rows: Sequence[str]) -> str:
        return self.array("[" + "],[".join(rows) + "]") + "[]"

    def constants(self, values: Floats) -> str:
        """A vector or a matrix."""
        if values.ndim == 1:
            return self.numbers(values.tolist())
        return self.matrix([",".join(f"{n:.12g}" for n in row) for row in values.tolist()])

    def rows(self, columns: Mapping[str, Floats]) -> str:
        listed = (f"unnest({self.constants(own)}) AS {name}" for name, own in columns.items())
        return f"(SELECT {', '.join(listed)}) AS {UNITS}"

    def pick(self, place: str, numbers: Sequence[float], *, exact: bool = False) -> str:
        return f"({self.numbers(numbers, exact=exact)})[{place}]"

    def line(self, place: str, starts: Sequence[float], rises: Sequence[float], along: str) -> str:
        return f"{self.pick(place, starts)} + {self.pick(place, rises)}*{along}"
