"""DMX's operators as DuckDB's SQL."""

from collections.abc import Sequence

from neuromine.ssas.expressions import Scope
from neuromine.ssas.syntax import Literal, Node, Operation
from neuromine.ssas.values import Value

_COMPARISONS = ("=", "<>", "!=", "<", "<=", ">", ">=")
_MOST_OPERANDS = 500


def operation(scope: Scope, node: Operation) -> Value:
    operator, operands = node.operators[0], node.operands
    if len(operands) > _MOST_OPERANDS and operator not in ("IN", "NOT IN"):
        raise node.place.error(f"An expression may join {_MOST_OPERANDS} terms, no more.")
    if operator == "EXISTS":
        return Value(f"(COALESCE(len({scope.table(operands[0]).sql}), 0) > 0)", "boolean")
    if operator.startswith("CASE"):
        return _case(scope, *operands) if operator == "CASE OF" else _case(scope, None, *operands)
    if operator in ("AND", "OR", "NOT"):
        joined = f" {operator} ".join(map(scope.condition, operands))
        return Value(f"({'NOT ' * (operator == 'NOT')}{joined})", "boolean")
    if operator in (*_COMPARISONS, "IN", "NOT IN"):
        return _comparison(scope, node)
    first, *others = (scope.scalar(operand) for operand in operands)
    if not others:
        is_sign = operator == "-"
        return (
            Value(f"(- {_numeric(first)})", "number")
            if is_sign
            else Value(f"({first.sql} {operator})", "boolean")
        )
    for operator, operand, other in zip(node.operators, operands[1:], others, strict=True):
        if operator == "-" and {first.kind, other.kind} == {"moment", "text"}:
            first, other = scope.date(node, first), scope.date(operand, other)
        first = _arithmetic(first, operator, other)
    return first


def _arithmetic(left: Value, operator: str, right: Value) -> Value:
    """As in VBA, dates are counted in days."""
    match left.kind, operator, right.kind:
        case "text", "+", "text":
            return Value(f"({left.sql} || {right.sql})", "text")
        case "moment", "+" | "-", "number":
            return Value(f"({left.sql} {operator} to_seconds(86400e0*{right.sql}))", "moment")
        case "number", "+", "moment":
            return _arithmetic(right, operator, left)
        case "moment", "-", "moment":
            return Value(f"((epoch({left.sql}) - epoch({right.sql})) / 86400)", "number")
    return Value(f"({_numeric(left)} {operator} {_numeric(right)})", "number")


def _case(scope: Scope, subject: Node | None, *parts: Node) -> Value:
    *branches, otherwise = parts
    results = scope.dated([*branches[1::2], otherwise])
    tests = [
        scope.condition(Operation(each.place, ("=",), (subject, each)) if subject else each)
        for each in branches[::2]
    ]
    whens = " ".join(f"WHEN {t} THEN {r.sql}" for t, r in zip(tests, results, strict=False))
    return Value(f"CASE {whens} ELSE {results[-1].sql} END", kind_among(results))


def _comparison(scope: Scope, node: Operation) -> Value:
    """Text is compared without regard to case, as on a default SQL Server."""
    operator, values = node.operators[0], scope.dated(node.operands)
    kinds = {value.kind for value in values} - {"empty"}
    if operator in ("=", "<>", "!=") and Literal(node.place, None) in node.operands[1:]:
        return Value(f"({values[0].sql} IS {'NOT ' * (operator != '=')}NULL)", "boolean")

    def side(value: Value) -> str:
        if kinds == {"text"}:
            return value.folded
        if "number" in kinds and value.kind == "text":
            if any(
                isinstance(o, Literal) and type(o.value) is int and abs(o.value) > 2**53
                for o in node.operands
            ):
                return f"TRY_CAST({value.sql} AS HUGEINT)"  # such as a node's id
            return f"TRY_CAST({value.sql} AS DOUBLE)"
        return f"CAST({value.sql} AS BOOLEAN)" if kinds == {"boolean", "text"} else value.sql

    first, *others = map(side, values)
    return Value(f"({first} {operator} ({', '.join(others)}))", "boolean")


def kind_among(values: Sequence[Value]) -> str:
    """Of a choice between these."""
    return next((value.kind for value in values if value.kind != "empty"), "empty")


def _numeric(value: Value) -> str:
    return f"CAST({value.sql} AS DOUBLE)" if value.kind in ("text", "boolean") else value.sql
