"""Where sqlglot's translation would run, but not mean what T-SQL means."""

from sqlglot import exp


def joins_text(add: exp.Add) -> bool:
    return all(side.is_type(*exp.DataType.TEXT_TYPES) for side in (add.this, add.expression))


def keep_meanings(tree: exp.Query, dialect: str) -> exp.Query:
    for node in reversed(list(tree.find_all(exp.Add))):
        if joins_text(node):
            joined = exp.DPipe(this=node.this, expression=node.expression)
            joined.type = node.type
            node.replace(joined)
    return tree
