"""The arguments of the accuracy and cross-validation procedures."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from neuromine.errors import NeuromineError, suggestion
from neuromine.ssas.definitions import MiningModel, Structure, named
from neuromine.ssas.objects import Objects
from neuromine.ssas.services import finds_clusters
from neuromine.ssas.syntax import Literal, Name, Node, Procedure
from neuromine.ssas.values import argument


@dataclass(frozen=True)
class Question:
    """The arguments that both procedures share. `counts` are those before the target."""

    structure: Structure
    cases: pa.Table
    models: list[MiningModel]
    counts: list[Node]
    target: str
    state: Any
    threshold: float


def question_of(
    statement: Procedure,
    objects: Objects,
    parameters: Mapping[str, Any],
    counted: tuple[str, ...],
    *,
    trained: bool,
    clusters: bool,
) -> Question:
    def value(node: Node) -> Any:
        return argument(node, parameters)

    def is_count(node: Node) -> bool:
        """A parameter may spell it as text."""
        given = value(node)
        spelt = not isinstance(node, Name | Literal) and str(given).isdecimal()
        return spelt or isinstance(given, int | float)

    rest, names, counts = list(statement.arguments), [], list[Node]()
    while rest and not is_count(rest[0]):
        names.append(rest.pop(0))
    while rest and is_count(rest[0]) and len(counts) < len(counted):
        counts.append(rest.pop(0))
    if not (names and counts and (not rest if clusters else 1 <= len(rest) <= 4)):
        more = ", 'target' [, state [, threshold]]" * (not clusters)
        raise statement.name.place.error(
            f"{statement.name.last} takes (structure [, model...], {', '.join(counted)}{more})."
        )
    with names[0].place.blamed():
        entry = objects.find(str(value(names[0])), "STRUCTURE")
    structure = entry.structure
    assert structure is not None
    target, state, threshold, *_ = (*map(value, rest), None, None, None)
    lack = f'"{structure.name}" has no model'
    by_name = {model.name: model for model in structure.models}
    listed = [named(by_name, str(value(node)), node.place, lack) for node in names[1:]]
    with names[-1].place.blamed():
        models = _of_kind(listed or list(structure.models), clusters, every=bool(listed))
    if not clusters:
        with rest[0].place.blamed():
            models = _predicting(models, str(target), every=bool(listed))
    if trained and not listed:
        ready = {each.name for each in objects.entries(fresh=False) if each.record}
        models = [each for each in models if each.name in ready] or models
    least = 0.0 if threshold is None else _threshold(threshold, rest[2])
    cases = entry.catalog.cases(structure)
    return Question(structure, cases, models, counts, str(target), state, least)


def _threshold(given: Any, node: Node) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if 0 <= float(given) <= 1:
            return float(given)
    raise node.place.error("The threshold is a probability from 0 to 1, or NULL.")


def own_name(model: MiningModel, target: str) -> str | None:
    """The target as a model names it, given by that name or the structure's, or as Table(item)."""
    wanted = target.casefold()
    for column in sorted(model.columns, key=lambda column: column.name.casefold() != wanted):
        if not column.holds_prediction:
            continue
        for name in (column.name, column.source):
            if wanted == name.casefold():
                return column.name
            if column.columns and wanted.startswith(f"{name.casefold()}("):
                return column.name + target[len(name) :]
    return None


def _of_kind(models: list[MiningModel], clusters: bool, *, every: bool) -> list[MiningModel]:
    others = [model.name for model in models if finds_clusters(model.service) != clusters]
    if others and (every or len(others) == len(models)):
        raise NeuromineError(
            f'"{others[0]}" is {"no" if clusters else "a"} clustering model. Call the procedure '
            f"{'without' if clusters else 'with'} Cluster in its name."
        )
    return [model for model in models if model.name not in others]


def _predicting(models: list[MiningModel], target: str, *, every: bool) -> list[MiningModel]:
    able = [model for model in models if own_name(model, target)]
    if able and (len(able) == len(models) or not every):
        return able
    unable = [model for model in models if model not in able][: 1 if every else None]
    targets = [c.name for model in unable for c in model.columns if c.is_predicted]
    who = f'"{unable[0].name}" does not predict' if every else "No model here predicts"
    raise NeuromineError(f'{who} "{target}".{suggestion(target, targets)}')
