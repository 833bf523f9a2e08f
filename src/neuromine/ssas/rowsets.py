"""$system: the schema rowsets. None tells where a database is, or what a source's query was."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.accuracy import Evaluation
from neuromine.ssas import rowset_services
from neuromine.ssas.content_nodes import Node, NodeType, node_id, rowset
from neuromine.ssas.objects import Entry, Objects
from neuromine.ssas.parser import parse_script
from neuromine.ssas.rowset_columns import Row, declarations_of, model_rows, structure_rows
from neuromine.ssas.syntax import OpenQuery
from neuromine.ssas.views import content_of

_TYPES = {"?": pa.bool_(), "#": pa.int64(), "%": pa.float64(), "@": pa.timestamp("s")}


def _schema(columns: str) -> pa.Schema:
    """A column is text, unless its name ends in one of the marks of `_TYPES`."""
    marks = "".join(_TYPES)
    return pa.schema({c.rstrip(marks): _TYPES.get(c[-1], pa.string()) for c in columns.split()})


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _entries(objects: Objects, kind: str) -> list[Entry]:
    return [entry for entry in objects.entries() if entry.kind == kind]


def _dates(entry: Entry) -> Row:
    declared = entry.definition or entry.structure
    processed = entry.record.created_at if entry.record else None
    if entry.kind == "STRUCTURE" and entry.structure:
        processed = _moment(entry.structure.processed_at)
    created = _moment(declared.created_at) if declared else processed
    return {
        "DATE_CREATED": created,
        "DATE_MODIFIED": processed or created,
        "LAST_PROCESSED": processed,
        "IS_POPULATED": processed is not None,
        "CREATION_STATEMENT": declared.statement if declared else None,
    }


def _models(objects: Objects) -> Iterator[Row]:
    for entry in _entries(objects, "MODEL"):
        model, record = entry.definition, entry.record
        if model:
            service, given = model.service, model.parameters
            targets = [column.name for column in model.columns if column.holds_prediction]
        else:
            assert record is not None
            service, given = record.algorithm, record.request.get("settings", record.settings)
            scores = Evaluation.from_dict(record.scores).targets
            targets = [name for name, own in scores.items() if not own.clustering]
        yield _dates(entry) | {
            "MODEL_NAME": entry.name,
            **rowset_services.service_type(service),
            "SERVICE_NAME": rowset_services.service_name(service),
            "PREDICTION_ENTITY": ",".join(targets),
            "MINING_PARAMETERS": rowset_services.parameters_text(service, given),
            "MINING_STRUCTURE": entry.structure and entry.structure.name,
            "MSOLAP_IS_DRILLTHROUGH_ENABLED": bool(model and model.drillthrough),
            "FILTER": model and model.filter,
            "TRAINING_SET_SIZE": record.rows_trained if record else 0,
        }


def _structures(objects: Objects) -> Iterator[Row]:
    for entry in _entries(objects, "STRUCTURE"):
        assert entry.structure is not None
        yield _dates(entry) | {
            "STRUCTURE_NAME": entry.name,
            "HOLDOUT_MAXPERCENT": entry.structure.holdout_percent,
            "HOLDOUT_MAXCASES": entry.structure.holdout_cases,
            "HOLDOUT_SEED": entry.structure.seed,
            "HOLDOUT_ACTUAL_SIZE": entry.structure.rows_held_out,
        }


def _structure_columns(objects: Objects) -> Iterator[Row]:
    for entry in _entries(objects, "STRUCTURE"):
        assert entry.structure is not None
        about = _dates(entry) | {"STRUCTURE_NAME": entry.name}
        yield from (about | row for row in structure_rows(entry.structure.columns))


def _columns(objects: Objects) -> Iterator[Row]:
    for entry in _entries(objects, "MODEL"):
        if entry.structure and entry.definition:
            rows = model_rows(entry.structure.columns, entry.definition.columns)
        else:
            rows = model_rows(*declarations_of(objects.trained(entry.name)))
        about = _dates(entry) | {"MODEL_NAME": entry.name}
        yield from (about | row for row in rows)


def _catalogs(objects: Objects) -> Iterator[Row]:
    changes = [_dates(entry)["DATE_MODIFIED"] for entry in objects.entries()]
    yield {"DATE_MODIFIED": max(filter(None, changes), default=None)}


def _tables(objects: Objects) -> Iterator[Row]:
    for entry in objects.entries():
        yield _dates(entry) | {"TABLE_NAME": entry.name, "TABLE_TYPE": f"MINING {entry.kind}"}
    for name in ROWSETS:
        yield {"TABLE_SCHEMA": "$SYSTEM", "TABLE_NAME": name, "TABLE_TYPE": "SCHEMA"}


def _sources_in(node: Any) -> Iterator[str]:
    if isinstance(node, OpenQuery):
        yield node.data_source
    elif isinstance(node, tuple | list) or is_dataclass(node):
        for part in node if isinstance(node, tuple | list) else vars(node).values():
            yield from _sources_in(part)


def _data_sources(objects: Objects) -> Iterator[Row]:
    """Those that have been named, and those that the structures were filled from."""
    bindings = [e.structure.binding for e in _entries(objects, "STRUCTURE") if e.structure]
    names = _sources_in([parse_script(binding) for binding in bindings if binding])
    for name in {name.casefold(): name for name in (*names, *objects.data_sources)}.values():
        yield {"DATA_SOURCE_NAME": name, "DATA_SOURCE_TYPE": "Relational"}


_OF_A_COLUMN = """COLUMN_NAME ORDINAL_POSITION# IS_NULLABLE? DATA_TYPE# DISTRIBUTION_FLAG
    CONTENT_TYPE MODELING_FLAG IS_RELATED_TO_KEY? RELATED_ATTRIBUTE CONTAINING_COLUMN
    IS_POPULATED?"""
_CONTENT = "DMSCHEMA_MINING_MODEL_CONTENT"
_LISTS: dict[str, tuple[Callable[[Objects], Iterable[Row]], str]] = {
    "DMSCHEMA_MINING_MODELS": (
        _models,
        """MODEL_CATALOG MODEL_NAME MODEL_TYPE DATE_CREATED@ DATE_MODIFIED@ SERVICE_TYPE_ID#
        SERVICE_NAME CREATION_STATEMENT PREDICTION_ENTITY IS_POPULATED? MINING_PARAMETERS
        MINING_STRUCTURE LAST_PROCESSED@ MSOLAP_IS_DRILLTHROUGH_ENABLED? FILTER
        TRAINING_SET_SIZE#""",
    ),
    "DMSCHEMA_MINING_STRUCTURES": (
        _structures,
        """STRUCTURE_CATALOG STRUCTURE_NAME DATE_CREATED@ DATE_MODIFIED@ CREATION_STATEMENT
        IS_POPULATED? LAST_PROCESSED@ HOLDOUT_MAXPERCENT# HOLDOUT_MAXCASES# HOLDOUT_SEED#
        HOLDOUT_ACTUAL_SIZE#""",
    ),
    "DMSCHEMA_MINING_STRUCTURE_COLUMNS": (
        _structure_columns,
        f"STRUCTURE_CATALOG STRUCTURE_NAME {_OF_A_COLUMN}",
    ),
    "DMSCHEMA_MINING_COLUMNS": (
        _columns,
        f"""MODEL_CATALOG MODEL_NAME {_OF_A_COLUMN} IS_INPUT? IS_PREDICTABLE?
        PREDICTION_SCALAR_FUNCTIONS PREDICTION_TABLE_FUNCTIONS PREDICTION_SCORE% SOURCE_COLUMN""",
    ),
    "DMSCHEMA_MINING_SERVICES": (
        lambda _: rowset_services.services(),
        """SERVICE_NAME SERVICE_TYPE_ID# SERVICE_DISPLAY_NAME DESCRIPTION
        SUPPORTED_DISTRIBUTION_FLAGS SUPPORTED_INPUT_CONTENT_TYPES
        SUPPORTED_PREDICTION_CONTENT_TYPES SUPPORTED_MODELING_FLAGS ALLOW_INCREMENTAL_INSERT?
        VIEWER_TYPE MSOLAP_SUPPORTS_DRILLTHROUGH?""",
    ),
    "DMSCHEMA_MINING_SERVICE_PARAMETERS": (
        lambda _: rowset_services.service_parameters(),
        """SERVICE_NAME PARAMETER_NAME PARAMETER_TYPE IS_REQUIRED? PARAMETER_FLAGS# DESCRIPTION
        DEFAULT_VALUE VALUE_ENUMERATION""",
    ),
    "DMSCHEMA_MINING_FUNCTIONS": (
        lambda _: rowset_services.functions(),
        "SERVICE_NAME FUNCTION_NAME FUNCTION_SIGNATURE RETURNS_TABLE? DESCRIPTION",
    ),
    "DBSCHEMA_CATALOGS": (_catalogs, "CATALOG_NAME DESCRIPTION ROLES DATE_MODIFIED@"),
    "DBSCHEMA_TABLES": (
        _tables,
        """TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE DESCRIPTION DATE_CREATED@
        DATE_MODIFIED@""",
    ),
    "MDSCHEMA_INPUT_DATASOURCES": (
        _data_sources,
        "CATALOG_NAME SCHEMA_NAME DATA_SOURCE_NAME DATA_SOURCE_TYPE DESCRIPTION",
    ),
}
ROWSETS = (*_LISTS, _CONTENT)


def system_rowset(name: str, objects: Objects) -> pa.Table:
    if name == _CONTENT:
        models = [entry.name for entry in _entries(objects, "MODEL") if entry.record]
        bare = rowset(Node(node_id(NodeType.MODEL), NodeType.MODEL), "", "")[:0]
        # A lone root leaves some columns without a type, and those are all text.
        schema = pa.schema(
            field.with_type(pa.string()) if pa.types.is_null(field.type) else field
            for field in bare.schema
        )
        parts = [bare, *(content_of(objects, model) for model in models)]
        return pa.concat_tables(part.cast(schema) for part in parts)
    if name not in _LISTS:
        raise NeuromineError(f'$system has no rowset "{name}".{suggestion(name, ROWSETS)}')
    rows, columns = _LISTS[name]
    schema = _schema(columns)
    catalog = {column: objects.stored.name for column in schema.names if "CATALOG" in column}
    return pa.Table.from_pylist([catalog | row for row in rows(objects)], schema)
