"""The procedures behind Analysis Services' model viewer."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import ClusterCoding, Column
from neuromine.cases.tables import find_column
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.findings.evidence import Evidence
from neuromine.insight.findings.explanation import Findings
from neuromine.insight.findings.outcome import Outcome
from neuromine.insight.findings.probe import Probe
from neuromine.insight.findings.values import Value
from neuromine.model import Model
from neuromine.ssas.attributes import Trained
from neuromine.ssas.content_attributes import attribute_name
from neuromine.ssas.objects import Objects
from neuromine.ssas.rowset_columns import TYPE_CODES, declaration_of
from neuromine.ssas.syntax import Procedure
from neuromine.ssas.values import argument

_FIGURES = ("probability_1", "probability_2", "lift_1", "lift_2")
_SCORES = pa.schema(
    dict.fromkeys(("ATTRIBUTE_NAME", "ATTRIBUTE_VALUE", "FAVORS"), pa.string())
    | dict.fromkeys(("SCORE", *map(str.upper, _FIGURES)), pa.float64())
    | {"SUPPORT": pa.int64(), "IS_FINDING": pa.bool_()}
)
_NARROWEST_IN_THREE_PLACES = 0.01


def target_named(model: Model, name: str) -> Column:
    """By its own name or, for an item of a nested table, as Table(item)."""
    targets = {attribute_name(target): target for target in model.targets}
    if found := find_column(name, targets):
        return targets[found]
    if find_column(name, [target.basket for target in model.targets if target.basket]):
        item = next(n for n, t in targets.items() if str(t.basket).casefold() == name.casefold())
        raise NeuromineError(f'"{name}" is a nested table. Name one of its items, as in "{item}".')
    raise NeuromineError(f'The model does not predict "{name}".{suggestion(name, targets)}')


def _model(statement: Procedure, objects: Objects, name: Any) -> Trained:
    with statement.arguments[0].place.blamed():
        return objects.trained(str(name))


def model_attributes(
    statement: Procedure, objects: Objects, parameters: Mapping[str, Any]
) -> pa.Table:
    arguments = [argument(node, parameters) for node in statement.arguments]
    if len(arguments) != 1:
        raise statement.name.place.error("GetModelAttributes takes ('model').")
    rows: dict[str, dict[str, Any]] = {}
    for column in _model(statement, objects, arguments[0]).model.columns:
        if column.role in ("input", "target") and not isinstance(column.coding, ClusterCoding):
            name, declared = attribute_name(column), declaration_of(column)
            new = {
                "ATTRIBUTE_ID": len(rows),
                "ATTRIBUTE_NAME": name,
                "IS_INPUT": False,
                "IS_PREDICTABLE": False,
                "DATA_TYPE": TYPE_CODES[declared.type],
                "CONTENT_TYPE": declared.content,
            }
            flag = "IS_INPUT" if column.role == "input" else "IS_PREDICTABLE"
            rows.setdefault(name, new)[flag] = True
    return pa.Table.from_pylist(list(rows.values()))


def attribute_scores(
    statement: Procedure, objects: Objects, parameters: Mapping[str, Any]
) -> pa.Table:
    """The viewer's Variables pane: every value, the strongest first."""
    arguments = [argument(node, parameters) for node in statement.arguments]
    if len(arguments) < 2 or len(arguments) % 2:
        raise statement.name.place.error(
            "GetAttributeScores takes ('model', 'target' [, value1, value2 "
            "[, 'column', value]...])."
        )
    trained = _model(statement, objects, arguments[0])
    with statement.arguments[1].place.blamed():
        target = target_named(trained.model, str(arguments[1]))
    probe = _probe(trained, target, objects)
    names = {attribute_name(each.column): each.name for each in probe.attributes}
    given = {}
    for name, value in zip(map(str, arguments[4::2]), arguments[5::2], strict=True):
        own = names[found] if (found := find_column(name, names)) else name
        attribute = probe.attribute(own)
        values = probe.partitions[attribute.name].values
        labels = {_label(attribute.column, each): each.label for each in values}
        given[own] = labels.get(value, value) if isinstance(value, str) else value
    first, second, *_ = (*arguments[2:4], None, None)
    scored = Findings(probe).discrimination(first, second, given).to_pylist()
    by_value = {(row["column"], row["value"]): row for row in scored}
    top = max((row["score"] for row in scored), default=0.0) or 1.0
    fixed, rows = [probe.attribute(name) for name in given], []
    for attribute in (each for each in probe.attributes if each not in fixed):
        partition = probe.partitions[attribute.name]
        for value, count in zip(partition.values, partition.counts.tolist(), strict=True):
            row = by_value.get((attribute.name, value.label), {})  # too rare a value has no score
            about = {
                "ATTRIBUTE_NAME": attribute_name(attribute.column),
                "ATTRIBUTE_VALUE": _label(attribute.column, value),
                "FAVORS": row.get("favours"),
                "SCORE": 100 * (row["score"] / top) if row else None,
                "SUPPORT": count,
                "IS_FINDING": row.get("finding", False),
            }
            rows += [about | {name.upper(): row.get(name) for name in _FIGURES}] * bool(count)
    return pa.Table.from_pylist(rows, _SCORES).sort_by([("SCORE", "descending")])


def _label(column: Column, value: Value) -> str:
    """A range to three places, as the viewer writes it, unless that would blur it."""
    if column.kind != "number" or value.low is None or value.high is None:
        return value.label
    plain = " - " in value.label and value.high - value.low >= _NARROWEST_IN_THREE_PLACES
    return f"{value.low:.3f} - {value.high:.3f}" if plain else value.label


def _probe(trained: Trained, target: Column, objects: Objects) -> Probe:
    record, outcome = trained.record, Outcome(trained.model, target.name)
    try:
        again = objects.replay(trained)
    except NeuromineError as error:
        raise NeuromineError(
            f'The scores need the rows that "{trained.name}" learned from, which `neuromine '
            f"explain` can be given. {error}"
        ) from None
    evidence = Evidence(record, again.prepared.cases, again.held if again.unchanged else None)
    return Probe(outcome, evidence)
