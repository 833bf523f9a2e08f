"""Functions that need no model: those of tables, and the usual ones of VBA and Excel."""

from dataclasses import replace

from neuromine.errors import suggestion
from neuromine.ssas.expressions import Scope
from neuromine.ssas.operators import kind_among
from neuromine.ssas.row_scope import RowScope
from neuromine.ssas.syntax import Call, Literal
from neuromine.ssas.values import Value

TABLE_FUNCTIONS = tuple(end + by for end in ("Top", "Bottom") for by in ("Count", "Sum", "Percent"))
PREDICTION_FUNCTIONS = (
    "Predict", "PredictAssociation", "PredictProbability", "PredictAdjustedProbability",
    "PredictSupport", "PredictStdev", "PredictVariance", "PredictHistogram", "PredictNodeId",
    "RangeMin", "RangeMid", "RangeMax",
)  # fmt: skip
_OF_CASES = ("IsTrainingCase", "IsTestCase", "StructureColumn", "IsInNode")
OF_CLUSTERS = ("Cluster", "ClusterProbability", "ClusterDistance", "PredictCaseLikelihood")

_NUMBER, _TEXT, _WHOLE = "CAST({} AS DOUBLE)", "CAST({} AS VARCHAR)", "CAST({} AS INTEGER)"
_DATE = "CAST({} AS TIMESTAMP)"
# Each one's kind, its SQL, what its arguments are cast to, and the defaults of the last few.
SCALAR_FUNCTIONS: dict[str, tuple[str, str, tuple[str, ...], tuple[str, ...]]] = {
    **{
        name: ("number", f"{sql}({{}})", (_NUMBER,), ())
        for name, sql in {
            "Abs": "abs", "Exp": "exp", "Log": "ln", "Ln": "ln", "Log10": "log10", "Sqr": "sqrt",
            "Sqrt": "sqrt", "Int": "floor", "Fix": "trunc", "Sgn": "sign", "CDbl": "",
        }.items()
    },
    **{
        name: ("text", f"{sql}({{}})", (_TEXT,), ())
        for name, sql in {
            "UCase": "upper", "LCase": "lower", "Trim": "trim", "LTrim": "ltrim", "RTrim": "rtrim",
            "CStr": "",
        }.items()
    },
    **{name: ("number", f"{name}({{}})", (_DATE,), ()) for name in ("Year", "Month", "Day")},
    **dict.fromkeys(("CInt", "CLng"), ("number", "round_even({}, 0)::BIGINT", (_NUMBER,), ())),
    "Round": ("number", "round_even({}, {})", (_NUMBER, _WHOLE), ("0",)),
    "Power": ("number", "power({}, {})", (_NUMBER, _NUMBER), ()),
    "Len": ("number", "length({})", (_TEXT,), ()),
    "InStr": ("number", "instr(lower({}), lower({}))", (_TEXT, _TEXT), ()),
    "Left": ("text", "left({}, {})", (_TEXT, _WHOLE), ()),
    "Right": ("text", "right({}, {})", (_TEXT, _WHOLE), ()),
    "Mid": ("text", "substr({}, {}, {})", (_TEXT, _WHOLE, _WHOLE), ("2147483647",)),
    "Replace": ("text", "replace({}, {}, {})", (_TEXT, _TEXT, _TEXT), ()),
    "IsNull": ("boolean", "({} IS NULL)", ("{}",), ()),
    "IIf": ("", "CASE WHEN {} THEN {} ELSE {} END", ("CAST({} AS BOOLEAN)", "{}", "{}"), ()),
    "Now": ("moment", "CAST(now() AS TIMESTAMP)", (), ()),
}  # fmt: skip
_KNOWN = (
    *SCALAR_FUNCTIONS,
    *TABLE_FUNCTIONS,
    *PREDICTION_FUNCTIONS,
    *_OF_CASES,
    *OF_CLUSTERS,
    "IsDescendant",
)
_BY_FOLDED = {name.lower(): name for name in _KNOWN}


def function_name(call: Call) -> str:
    if (name := _BY_FOLDED.get(call.function.lower())) is None:
        raise call.place.error(
            f'There is no function "{call.function}".{suggestion(call.function, _KNOWN)}'
        )
    return name


def check_arguments(call: Call, fewest: int, most: int) -> None:
    if not fewest <= len(call.arguments) <= most:
        count = f"{fewest} to {most}" if fewest < most else str(most)
        raise call.place.error(f"{function_name(call)} takes {count} argument{'s' * (most != 1)}.")


def general_function(scope: Scope, call: Call) -> Value:
    name = function_name(call)
    if name in TABLE_FUNCTIONS:
        return _of_table(scope, call, name)
    if name not in SCALAR_FUNCTIONS:
        where = "a prediction query" if name not in _OF_CASES else "a query of .CASES"
        raise call.place.error(
            f"{name} belongs in {'a query of .CONTENT' if name == 'IsDescendant' else where}."
        )
    kind, sql, casts, defaults = SCALAR_FUNCTIONS[name]
    if name == "InStr" and len(call.arguments) == 3 and call.arguments[0] == Literal(call.place, 1):
        call = replace(call, arguments=call.arguments[1:])
    check_arguments(call, len(casts) - len(defaults), len(casts))
    if name == "IIf":
        values = [scope.scalar(call.arguments[0]), *scope.dated(call.arguments[1:])]
    else:
        values = [scope.scalar(each) for each in call.arguments]
    if casts == (_DATE,):
        values = [scope.date(call.arguments[0], values[0])]
    given = [*map(_cast, values, casts), *defaults]
    return Value(f"({sql.format(*given)})", kind or kind_among(values[1:]))


def _cast(value: Value, cast: str) -> str:
    sql = cast.format(value.sql)
    if (value.kind, cast) == ("number", _TEXT):  # VBA writes a whole double with no point
        return rf"regexp_replace({sql}, '\.0+$', '')"
    return sql


def _of_table(scope: Scope, call: Call, name: str) -> Value:
    """The first rows by a rank: so many, or the fewest whose ranks reach a total or a share."""
    check_arguments(call, 3, 3)
    table, limit = scope.table(call.arguments[0]), scope.scalar(call.arguments[2]).sql
    rows = RowScope(scope, table, None)
    key = rows.scalar(call.arguments[1])
    rank = f"TRY_CAST({key.sql} AS DOUBLE)" if key.kind == "text" else key.sql
    ordered = rows.sorted_by(rank, name.startswith("Top"))
    if name.endswith("Count"):
        return replace(
            table,
            sql=f"list_slice({ordered}, 1, greatest(CAST({limit} AS BIGINT), 0))",
            name="Expression",
        )
    whole, index = scope.variable(), scope.variable()

    def total(rows_sql: str) -> str:
        return f"COALESCE(list_sum(list_transform({rows_sql}, lambda {rows.row}: {rank})), 0)"

    goal = f"{limit}*{total(whole)}/100" if name.endswith("Percent") else limit
    before = total(f"list_slice({whole}, 1, {index} - 1)")
    kept = f"list_filter({whole}, lambda {scope.variable()}, {index}: {before} < {goal})"
    # A list of one lets the sorted rows be named, and so be worked out once.
    return replace(
        table, sql=f"list_transform([{ordered}], lambda {whole}: {kept})[1]", name="Expression"
    )
