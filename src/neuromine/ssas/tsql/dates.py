"""T-SQL's date functions. sqlglot's own count elapsed time, where DATEDIFF counts boundaries."""

import re

from sqlglot import exp
from sqlglot.errors import UnsupportedError
from sqlglot.tokens import Token, TokenType

from neuromine.ssas.tsql.forms import Writer

_MARK = "T-SQL "  # before a name, it hides a function from sqlglot
_WITH_UNIT = {"DATEDIFF", "DATEDIFF_BIG", "DATEADD", "DATEPART", "DATENAME"}
_PARTS = {"YEAR", "MONTH", "DAY"}
_UNITS = {
    spelling: spellings.split()[0]
    for spellings in (
        "year yy yyyy", "quarter qq q", "month mm m", "dayofyear dy y", "day dd d", "week wk ww",
        "weekday dw w", "hour hh", "minute mi n", "second ss s",
    )
    for spelling in spellings.split()
}  # fmt: skip
_DAY = 86_400
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SECONDS = {"week": 7 * _DAY, "hour": 3600, "minute": 60, "second": 1}  # any other unit is a day
_ORIGIN = 719_163 * _DAY  # from the Sunday before year 1 to 1970: counts stay positive
_SPELLINGS = (
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
    r"(?P<m>\d\d?)[-/.](?P<d>\d\d?)[-/.](?P<y>\d{4}|\d\d)",
)
_NAMES = {
    "month": "January February March April May June July August September October November "
    "December",
    "weekday": "Sunday Monday Tuesday Wednesday Thursday Friday Saturday",
}


def mark_date_functions(tokens: list[Token]) -> None:
    """Have them parsed as unknown functions, whose unit is a string."""
    for name, bracket, first in zip(tokens, tokens[1:], tokens[2:], strict=False):
        word = name.text.upper()
        called = bracket.token_type == TokenType.L_PAREN and name.token_type != TokenType.IDENTIFIER
        if called and word in _WITH_UNIT | _PARTS and name.token_type != TokenType.STRING:
            name.text, name.token_type = _MARK + word, TokenType.VAR
            if word in _WITH_UNIT:
                first.token_type = TokenType.STRING


def date_function(node: exp.Expr) -> str | None:
    marked = isinstance(node, exp.Anonymous) and node.name.startswith(_MARK)
    return node.name.removeprefix(_MARK) if marked else None


def result_type(function: str) -> str:
    return {"DATEADD": "DATETIME", "DATENAME": "VARCHAR"}.get(function, "BIGINT")


def date_function_sql(write: Writer, function: str, arguments: list[exp.Expr]) -> str:
    if function in _PARTS:
        function, arguments = "DATEPART", [exp.Literal.string(function), *arguments]
    spelling = arguments[0].name if arguments else ""
    if not (unit := _UNITS.get(spelling.lower())):
        raise UnsupportedError(f'{function} has no unit "{spelling}" here.')
    match function, arguments[1:]:
        case "DATEPART", [date]:
            return _part(write, unit, moment(write, date))
        case "DATENAME", [date]:
            number = _part(write, unit, moment(write, date))
            names = enumerate(_NAMES.get(unit, "").split(), 1)
            whens = " ".join(f"WHEN {n} THEN '{name}'" for n, name in names)
            return f"CASE {number} {whens} END" if whens else write("text", number)
        case "DATEADD", [count, date]:
            whole = count.is_type(*exp.DataType.INTEGER_TYPES)
            return added(write, unit, write("integer" if whole else "truncated", count), date)
        case "DATEDIFF" | "DATEDIFF_BIG", [start, end]:
            counts = [_count(write, unit, moment(write, date)) for date in (end, start)]
            return f"({counts[0]} - {counts[1]})"
    raise UnsupportedError(f"{function} has the wrong number of arguments.")


def moment(write: Writer, date: exp.Expr) -> str:
    """A number counts days from 1900, and '20140131' and '1/31/2014' are dates."""
    if date.is_type(*exp.DataType.INTEGER_TYPES):
        seconds = f"({write('integer', date)} * {_DAY})"
        return write("add_seconds", write("moment", "'1900-01-01'"), seconds)
    for spelling in _SPELLINGS if date.is_string else ():
        if found := re.fullmatch(spelling + "(?P<time> .*)?", date.name):
            year = int(found["y"])
            if len(found["y"]) == 2:  # SQL Server's usual cutoff is 2049
                year += 1900 if year >= 50 else 2000
            day = f"{year:04}-{found['m']:0>2}-{found['d']:0>2}"
            return write("moment", exp.Literal.string(day + (found["time"] or "")))
    return write("moment", date)


def added(write: Writer, unit: str, count: str, date: exp.Expr) -> str:
    form = "add_months" if unit in _MONTHS else "add_seconds"
    size = _MONTHS.get(unit) or _SECONDS.get(unit, _DAY)
    later = write(form, moment(write, date), f"({count} * {size})")
    return write("date", later) if date.is_type("date") else later


def _count(write: Writer, unit: str, at: str) -> str:
    """How many of the unit have begun since the origin."""
    if unit in _MONTHS:
        months = f"({write('year', at)} * 12 + {write('month', at)} - 1)"
        return write("quotient", months, _MONTHS[unit])
    return write("quotient", f"({write('epoch', at)} + {_ORIGIN})", _SECONDS.get(unit, _DAY))


def _part(write: Writer, unit: str, at: str) -> str:
    """Weeks begin on Sunday, as they do in US English."""
    if unit == "quarter":
        return write("quotient", f"({write('month', at)} + 2)", 3)
    if unit == "weekday":
        return f"({_count(write, 'day', at)} % 7 + 1)"
    if unit == "week":
        days = f"({write('dayofyear', at)} + 13 - {_part(write, 'weekday', at)})"
        return write("quotient", days, 7)
    if unit in _SECONDS:
        return f"({_count(write, unit, at)} % {24 if unit == 'hour' else 60})"
    return write(unit, at)
