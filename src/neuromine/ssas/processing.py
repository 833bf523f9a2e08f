"""Training a mining model on its structure's cases."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pyarrow as pa

from neuromine.cases.uses import Use
from neuromine.cases.values import as_numbers
from neuromine.databases.record import Record
from neuromine.databases.sources import Source
from neuromine.engines import local
from neuromine.engines.replay import Sources, replay
from neuromine.engines.request import Order, Request
from neuromine.errors import NeuromineError, listed
from neuromine.families.base import Fitted
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.clusters.membership import Membership
from neuromine.insight.clusters.segments import describe
from neuromine.search.racing import Race
from neuromine.ssas.attributes import BY_CLUSTER, Trained
from neuromine.ssas.catalog import TEST
from neuromine.ssas.cluster_targets import tallied
from neuromine.ssas.definitions import MiningModel, ModelColumn, Structure, StructureColumn
from neuromine.ssas.rows import unnest
from neuromine.ssas.services import (
    CLUSTERING,
    algorithm_for,
    finds_clusters,
    settings_for,
    without_effect,
)
from neuromine.ssas.structure_cases import filtered, model_cases, seed_of
from neuromine.ssas.trees import TALLIES, leaf_tallies, trees_of
from neuromine.training.history import Report

_ROLES = {"KEY": "key", "INPUT": "input", "PREDICT": "predict", "PREDICT_ONLY": "predict-only"}
_CLUSTERED = {"predict": "input", "predict-only": "ignore"}
_AS_A_MAP = (
    "Microsoft_Clustering runs as a Kohonen map, not as EM or k-means, so its clusters differ from "
    "the server's."
)


def _use(column: ModelColumn, declared: StructureColumn) -> Use:
    use, numeric = Use(_ROLES[column.usage]), declared.type not in ("TEXT", "BOOLEAN")
    if column.usage == "KEY":
        return use
    if "MODEL_EXISTENCE_ONLY" in column.flags:
        return replace(use, content="existence-only")
    if declared.content == "DISCRETIZED" and numeric:
        method = declared.method.lower().replace("_", "-")
        return replace(use, content="discretized", method=method, buckets=declared.buckets)
    return replace(use, content="continuous" if declared.content == "CONTINUOUS" else "discrete")


def _nested_values(
    column: ModelColumn, declared: StructureColumn
) -> Iterator[tuple[ModelColumn, StructureColumn]]:
    """A nested table's key, and its numbers."""
    for each in column.columns:
        own = next(c for c in declared.columns if c.name == each.source)
        if own.is_key or own.type in ("LONG", "DOUBLE"):
            yield each, own


def lesson_of(
    structure: Structure, model: MiningModel, cases: pa.Table
) -> tuple[Sources, Request, list[str]]:
    """What to train on, what is said of its columns, and what the user should know."""
    rows = model_cases(filtered(cases, model, structure), model)
    if not len(rows):
        raise NeuromineError(f'No case passes the filter of "{model.name}".')
    key = next(column.name for column in model.columns if column.usage == "KEY")
    said, nested = [(TEST, Use("ignore"))], {}
    notes = [
        f"{name} has no effect here." for name in without_effect(model.service, model.parameters)
    ]
    if model.service.lower() == CLUSTERING:
        notes.insert(0, _AS_A_MAP)
    for column in model.columns:
        declared = structure.column(column.source)
        if not column.columns:
            said.append((column.name, use := _use(column, declared)))
            if use.is_target and (declared.type, use.content) == ("DATE", "continuous"):
                days = pa.array(as_numbers(rows[column.name]), from_pandas=True)
                rows = rows.set_column(rows.schema.names.index(column.name), column.name, days)
                notes.append(f"{column.name} is learned as days since 1970. DMX gives a date.")
            continue
        child, case = unnest(rows[column.name])
        used = list(_nested_values(column, declared))
        names = [each.name for each, _ in used]
        if unused := [each.name for each in column.columns if each.name not in names]:
            notes.append(
                f"Of a nested table only the key and numbers are used, so not {listed(unused)}."
            )
        link = key if key.casefold() not in map(str.casefold, names) else f"{key} of the case"
        table = child.select(names).append_column(link, rows[key].take(case))
        nested[column.name] = Source(table, column.name)
        said += [
            (column.name, Use(_ROLES[column.usage])),
            (f"{column.name}.{link}", Use(parent=key)),
        ]
        said += [(f"{column.name}.{each.name}", _use(each, own)) for each, own in used]
    source = Source(rows.drop_columns(list(nested)), f"the mining structure {structure.name}")
    if finds_clusters(model.service):
        said = [(name, replace(use, role=_CLUSTERED.get(use.role, use.role))) for name, use in said]
        said = [(name, Use("ignore") if use.role == "ignore" else use) for name, use in said]
        tables = [c.name for c in model.columns if c.columns and c.is_predicted]
        notes += [f"Clusters predict no nested table, so not {listed(tables)}."] * bool(tables)
    return (source, nested), Request(tuple(said), tested_by=TEST), notes


def train(
    structure: Structure, model: MiningModel, cases: pa.Table, report: Report
) -> tuple[Record, Fitted]:
    try:
        (source, nested), request, notes = lesson_of(structure, model, cases)
        settings = settings_for(model.service, model.parameters)
        holdout = None if structure.holdout_percent or structure.holdout_cases else 0
        order = Order(
            model.name,
            algorithm_for(model.service),
            settings,
            request,
            holdout,
            seed_of(model.name),
        )
        run = Race(order) if order.is_race else partial(local.train, local.Job(**vars(order)))
        record, fitted = run(source, nested, report)
    except NeuromineError as error:
        raise NeuromineError(
            f'"{model.name}" cannot be trained: {getattr(error, "reason", error)}'
        ) from error
    known, scores = record.request | {"structure": True}, record.scores
    if trees := trees_of(fitted.model):  # counted now, as the cases may be deleted
        scores = scores | {TALLIES: leaf_tallies(trees, replay(record, source, nested).training)}
    if fitted.model.clusters:
        training = cache(lambda: replay(record, source, nested).training)
        trained = Trained(record, fitted.model, model, structure)
        scores = scores | _of_clusters(trained, model, structure, training)
    return replace(record, notes=[*notes, *record.notes], request=known, scores=scores), fitted


def _of_clusters(
    trained: Trained, model: MiningModel, structure: Structure, training: Callable[[], pa.Table]
) -> dict[str, Any]:
    """As on the server, the clusters are described by the training cases, and predict by them."""
    predicted = {
        column.name: _use(column, structure.column(column.source))
        for column in model.columns
        if column.is_predicted and not column.columns
    }
    segments = Evaluation.from_dict(trained.record.scores).segments
    if trained.record.rows_held_out or not segments:  # they are described by all the cases
        segments = describe(Membership(trained.model, training()), "")
    try:
        return {
            "segments": replace(segments, described_on="training rows").to_dict(),
            BY_CLUSTER: tallied(trained, training(), predicted) if predicted else {},
        }
    except NeuromineError as error:
        raise NeuromineError(f'"{model.name}" cannot be trained: {error}') from error
