"""Where sqlglot's translation would fail, or would run but not mean what the T-SQL means."""

from functools import partial, reduce

from sqlglot import exp
from sqlglot.errors import UnsupportedError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.schema import MappingSchema

from neuromine.ssas.tsql import dates
from neuromine.ssas.tsql.forms import Writer

_DECLARATION = "declaration"  # marks a cast that only states a type, and is not written
_TRUNCATED = "truncated"  # marks a function whose fraction is dropped
_TEXT, _WHOLE = exp.DataType.TEXT_TYPES, exp.DataType.INTEGER_TYPES
_FRACTIONS = exp.DataType.REAL_TYPES
_DATES = exp.DataType.TEMPORAL_TYPES - {exp.DataType.Type.TIME, exp.DataType.Type.TIMETZ}


def typed(tree: exp.Query, schema: MappingSchema) -> exp.Query:
    """With the types on which the meanings of + and / hang, even from within a sub-select."""
    _declare_types(tree)
    while True:
        tree = annotate_types(tree, schema=schema, dialect="tsql")
        if not (wholes := [node for node in tree.walk() if _stays_whole(node)]):
            return tree
        for node in wholes:
            node.meta[_TRUNCATED] = True
            _declare(node, exp.DataType.build("BIGINT"))


def _stays_whole(node: exp.Expr) -> bool:
    """In T-SQL, these functions of a whole number give one."""
    if _TRUNCATED in node.meta or (isinstance(node.parent, exp.Window) and node.arg_key == "this"):
        return False
    call = node.this if isinstance(node, exp.Window) else node
    if not isinstance(call, exp.Avg | exp.Floor | exp.Ceil | exp.Round | exp.Pow):
        return False
    return call.this.is_type(*_WHOLE)


def _declare_types(tree: exp.Query) -> None:
    """Those that sqlglot would not know."""
    for node in list(tree.walk()):
        if function := dates.date_function(node):
            type = exp.DataType.build(dates.result_type(function))
        elif isinstance(node, exp.Convert):
            type = node.this.copy()
        elif isinstance(node, exp.National | exp.Left | exp.Right):
            type = exp.DataType.build("VARCHAR")
        else:
            continue
        _declare(node, type)


def _declare(node: exp.Expr, type: exp.DataType) -> None:
    declaration = node.replace(exp.Cast(to=type))
    declaration.set("this", node)
    declaration.meta[_DECLARATION] = True


def joins_text(node: exp.Expr) -> bool:
    """Beside a number or a date, text is converted instead."""
    sides = (node.this, node.expression) if isinstance(node, exp.Add) else ()
    converts = any(side.is_type(*_WHOLE, *_FRACTIONS, *_DATES) for side in sides)
    return not converts and any(side.is_type(*_TEXT) for side in sides)


def casts_to_date(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type(*_DATES)


def written(tree: exp.Query, dialect: str) -> str:
    """The SQL of a tree that has its types. Each node is rewritten after those within it."""
    write = Writer(dialect)
    for node in reversed(list(tree.walk())):
        _refuse_or_drop(node)
        type = _corrected_type(node)
        if (sql := _rewritten(write, node)) is not None:
            node = node.replace(exp.Var(this=sql))
        if type is not None and type is not node:  # a DataType is its own type
            node.type = type
    return write.sql(tree)


def _corrected_type(node: exp.Expr) -> exp.DataType | None:
    if joins_text(node):
        return exp.DataType.build("VARCHAR")
    if _is_whole(node):
        return exp.DataType.build("BIGINT")
    return node.this.type if isinstance(node, exp.Paren | exp.Neg) else node.type


def _is_whole(node: exp.Expr) -> bool:
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return node.this.is_type(*_WHOLE) and node.expression.is_type(*_WHOLE)
    return _is_counted_bit(node)


def _is_counted_bit(node: exp.Expr) -> bool:
    """T-SQL has no Boolean values: a bit is compared with 0 and 1."""
    if not (isinstance(node, exp.Column) and node.is_type("boolean")) or not node.parent:
        return False
    others = [each for each in node.parent.iter_expressions() if each is not node]
    if isinstance(node.parent, exp.Case):
        others = [when.this for when in node.parent.args["ifs"]]
    uses = exp.Binary | exp.In | exp.Coalesce | exp.Case
    return isinstance(node.parent, uses) and any(o.is_type(*_WHOLE, *_FRACTIONS) for o in others)


def _refuse_or_drop(node: exp.Expr) -> None:
    if isinstance(node, exp.Limit) and (options := node.args.get("limit_options")):
        if options.args.get("percent") and node.expression.unnest().name == "100":
            node.pop()
        elif options.args.get("percent") or options.args.get("with_ties"):
            raise UnsupportedError("TOP takes a number of rows here, with no PERCENT or TIES.")
    if isinstance(node, exp.Like) and "[" in node.expression.name:
        raise UnsupportedError("LIKE has no [sets of characters] here.")
    if isinstance(node, exp.Round) and node.args.get("truncate"):
        raise UnsupportedError("ROUND has no third argument here.")


def _rewritten(write: Writer, node: exp.Expr) -> str | None:
    if function := dates.date_function(node):
        return dates.date_function_sql(write, function, node.expressions)
    match node:
        case exp.Add() if joins_text(node):
            return write("join", node.this, node.expression)
        case exp.Add() | exp.Sub() if node.this.is_type(*_DATES):
            if node.expression.is_type(*_WHOLE):
                days = "-" * isinstance(node, exp.Sub) + write("integer", node.expression)
                return dates.added(write, "day", days, node.this)
            raise UnsupportedError(
                "only whole days can be added to a date. Use DATEADD or DATEDIFF."
            )
        case exp.Div() if _is_whole(node):
            return write("quotient", node.this, node.expression)
        case exp.Div():
            return f"({write('float', node.this)} / {write.sql(node.expression)})"
        case _ if _TRUNCATED in node.meta:
            return write("truncated", node)
        case exp.Column() if _is_counted_bit(node):
            return _as_number(write, node)
        case exp.Column() if write.dialect == "postgres" and node.is_type("decimal"):
            return (
                f"CAST({write.sql(node)} AS NUMERIC)"  # it may be money, which mixes with nothing
            )
        case exp.Literal(parent=exp.Predicate() as test) if node.is_string:
            return _compared(write, node, test.this)
        case exp.Concat():
            parts = [write("text", _as_number(write, each)) for each in node.expressions]
            return reduce(partial(write, "join"), (f"COALESCE({part}, '')" for part in parts))
        case exp.National():
            return write.sql(exp.Literal.string(node.name))
        case exp.CurrentTimestamp():
            return write("now")
        case exp.Length():
            return write("length", node.this)
        case exp.Left() | exp.Right():
            return write(node.key, node.this, node.expression)
        case exp.Cast() if _DECLARATION in node.meta:
            return write.sql(node.this)
        case exp.Cast() | exp.Convert():
            return _converted(write, node)
    return None


def _compared(write: Writer, text: exp.Literal, other: exp.Expr) -> str | None:
    """Text that is compared with a date is one, and of its kind, as SQLite compares spellings."""
    if not other.is_type(*_DATES) or isinstance(text.parent, exp.Like):
        return None
    moment = dates.moment(write, text)
    return write("date", moment) if other.is_type("date") else moment


def _converted(write: Writer, node: exp.Cast | exp.Convert) -> str | None:
    value, to = (node.this, node.to) if isinstance(node, exp.Cast) else (node.expression, node.this)
    sizes = [int(size.name) for size in to.expressions if size.name.isdecimal()]
    if node.args.get("safe"):
        if write.dialect == "duckdb":
            return None
        raise UnsupportedError("this database has nothing like TRY_CAST or TRY_CONVERT.")
    if node.args.get("style") and not value.is_type(*_DATES):
        if to.is_type(*_DATES) and value.is_type(*_TEXT):
            return None
    elif node.args.get("style") and to.is_type(*_TEXT):
        node.set("this", exp.DataType.build("TEXT"))
        value = node
    if to.is_type(*_TEXT):
        text = write("text", _as_number(write, value))
        return write("left", text, sizes[0]) if sizes else text
    if to.is_type("bit"):
        return write("integer", f"ABS(SIGN({_as_number(write, value)}))")
    if to.is_type(*_WHOLE):
        form = "truncated" if value.is_type(*_FRACTIONS) else "integer"
        return write(form, _as_number(write, value))
    if to.is_type("float", "double"):
        return write("float", _as_number(write, value))
    if to.is_type(*_FRACTIONS):
        digits = [*sizes, 0] if sizes else (18, 0) if to.is_type("decimal") else (19, 4)
        return write("decimal", _as_number(write, value), *digits[:2])
    if to.is_type(*_DATES):
        moment = dates.moment(write, value)
        return write("date", moment) if to.is_type("date") else moment
    return None


def _as_number(write: Writer, value: exp.Expr) -> str:
    sql = write.sql(value)
    return f"CASE WHEN {sql} THEN 1 WHEN NOT {sql} THEN 0 END" if value.is_type("boolean") else sql
