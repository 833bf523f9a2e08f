"""A model as one JSON file, which holds the rows of its stored tables. See docs/export.md."""

import json
import math
import os
import re
from collections import Counter
from dataclasses import asdict, is_dataclass
from datetime import datetime
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import pyarrow as pa

from neuromine.cases.columns import CYCLES, Column, NumberCoding, StateCoding
from neuromine.databases.model_rows import DEFINING_TABLES, Rows, as_json, model_from, model_rows
from neuromine.databases.record import Record, check_name
from neuromine.databases.schema import FORMAT_VERSION, LAYERS, MODELS, NODES, Table
from neuromine.errors import NeuromineError, printable
from neuromine.model import Model, name_outputs

ENDING = ".neuromine"
LARGEST_FILE = 128_000_000
# Scoring lays each layer out as a full matrix, however few of its connections exist.
_MOST_MATRIX_CELLS = 250_000_000
_FORMAT = "neuromine model"
_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format"\s*:\s*"%b"' % _FORMAT.encode())
# A source may be a private path or query, and one from a stranger's file must never be read.
_NOT_IN_THE_FILE = {"source": "an imported model file", "status": "complete", "model_id": 0}
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, pa.ArrowException)


def model_file_bytes(record: Record, model: Model) -> bytes:
    about = {name: value for name, value in asdict(record).items() if name not in _NOT_IN_THE_FILE}
    about["created_at"] = record.created_at.isoformat()
    # Notes on reading a file quote its titles and rows.
    about["notes"] = [note for note in record.notes if '"' not in note]
    tables = {name: rows.to_pydict() for name, rows in model_rows(model).items()}
    content = {"format": _FORMAT, "format_version": FORMAT_VERSION, "record": about}
    data = f"{as_json(content | {'tables': tables})}\n".encode()
    if len(data) > LARGEST_FILE:
        raise NeuromineError(
            f"{record.label} would take {len(data):,} bytes, and the limit for a model file is "
            f"{LARGEST_FILE:,}. Export it as ONNX, or copy its store."
        )
    return data


def read_model_file(path: str | os.PathLike[str]) -> tuple[Record, Model]:
    data = _read(Path(path))
    try:
        content = json.loads(data)
        version = content["format_version"]
        _check_type(version, int, "format_version")
        if version == FORMAT_VERSION:
            return _record(content["record"]), _model(content["tables"])
    except (*_DAMAGE, RecursionError) as error:
        raise NeuromineError(
            f"{path} is damaged: {_in_words(error)}. Export or copy it again."
        ) from error
    raise NeuromineError(
        f"{path} has format {version}, and this neuromine reads format {FORMAT_VERSION}."
        + " Upgrade neuromine." * (version > FORMAT_VERSION)
    )


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            opening = file.read(256)
            data = opening + file.read(LARGEST_FILE) if _OPENING.match(opening) else None
    except (OSError, ValueError) as error:
        raise NeuromineError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if data is None:
        raise NeuromineError(
            f"{path} is not a neuromine model file. Only those can be imported, not ONNX or PMML: "
            f"make one with `neuromine export NAME FILE{ENDING}`."
        )
    if len(data) > LARGEST_FILE:
        raise NeuromineError(f"{path} is over the limit for a model file, {LARGEST_FILE:,} bytes.")
    return data


def _in_words(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"its JSON breaks off or goes wrong at character {error.pos:,}"
    if isinstance(error, RecursionError):
        return "its JSON is nested too deeply"
    words = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return printable(words[:300]).rstrip(".")


def _record(about: dict[str, Any]) -> Record:
    row: dict[str, Any] = about | _NOT_IN_THE_FILE
    row["created_at"] = datetime.fromisoformat(row["created_at"])
    record = Record(**row)
    _check_type(record, Record, "record")
    check_name(record.name)
    stored = {name: as_json(v) if isinstance(v, dict | list) else v for name, v in row.items()}
    pa.Table.from_pylist([stored], MODELS.schema)  # raises on what no store could hold
    return record


def _model(tables: dict[str, Any]) -> Model:
    rows = {table.name: _rows(table, tables[table.name]) for table in DEFINING_TABLES}
    _check_size(rows)
    model = model_from(rows)
    _check_type(model.outputs, dict[str, tuple[str, ...]], "outputs")
    for column in model.columns:
        _check_type(column, Column, f'column "{column.name}"')
        if column.role in ("input", "target") and not _is_usable(column):
            raise ValueError(f'the encoding of "{column.name}" is impossible')
    if len({column.name for column in model.columns}) < len(model.columns):
        raise ValueError("two columns have the same name")
    named = [(name, len(own)) for name, own in model.outputs.items()]
    needed = [(name, len(own)) for name, own in name_outputs(model.targets).items()]
    distinct = {name for own in model.outputs.values() for name in own}
    if named != needed or len(distinct) != sum(count for _, count in needed):
        raise ValueError("the prediction columns do not match the targets")
    # These raise on classes that are not of their type, and on text that is not Unicode.
    _ = model.labels, model_rows(model)
    return model


def _rows(table: Table, given: dict[str, list[Any]]) -> pa.Table:
    columns = {}
    for name, type in list(table.columns.items())[1:]:
        try:
            _check_type(given[name], list, name)
            columns[name] = pa.array(given[name], type)
        except _DAMAGE as error:
            raise ValueError(f"{table.name}.{name} is not a list of {type} values") from error
        if columns[name].null_count and name not in table.optional:
            raise ValueError(f"{table.name}.{name} holds a null")
    rows = pa.table(columns)
    if len(rows.group_by(list(table.key[1:])).aggregate([])) < len(rows):
        raise ValueError(f"{table.name} has two rows with the same key")
    return rows


def _check_size(rows: Rows) -> None:
    sizes, cells = Counter(rows[NODES.name]["layer_id"].to_pylist()), 0
    for layer in rows[LAYERS.name].to_pylist():
        sources = json.loads(layer["sources"])
        _check_type(sources, list[int], f"{LAYERS.name}.sources")
        if len(set(sources)) < len(sources) or min(sources, default=0) < 0:
            raise ValueError(f'the layer "{layer["name"]}" has impossible sources')
        cells += sizes[layer["layer_id"]] * sum(sizes[source] for source in sources)
    if cells > _MOST_MATRIX_CELLS:
        raise ValueError(
            f"its layers have room for {cells:,} connections; the limit is {_MOST_MATRIX_CELLS:,}"
        )


def _is_usable(column: Column) -> bool:
    coding = column.coding
    if isinstance(coding, NumberCoding):
        return coding.scale > 0 and coding.low <= coding.high and set(coding.cycles) <= set(CYCLES)
    return (
        isinstance(coding, StateCoding)
        and len(coding.states) == len(set(coding.states)) == len(coding.counts)
        and len(coding.states) >= (2 if column.role == "target" else 1)
        and not (column.role == "target" and None in coding.states)
        and all(0 <= count < 2**63 for count in (*coding.counts, coding.other_count))
        and any(coding.counts)
    )


def _check_type(value: Any, hint: Any, place: str) -> None:
    if not _has_type(value, hint):
        raise TypeError(f"{place} holds a value of the wrong type")


def _has_type(value: Any, hint: Any) -> bool:
    """Whether a value is as annotated, all the way down. A float has to be finite."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_has_type(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if origin is dict:
        return type(value) is dict and all(_has_type(item, parts[1]) for item in value.values())
    if origin in (tuple, list):
        return type(value) is origin and all(_has_type(item, parts[0]) for item in value)
    if hint is float:
        return type(value) in (int, float) and math.isfinite(value)
    if type(value) is hint and is_dataclass(hint):
        return all(_has_type(getattr(value, name), h) for name, h in get_type_hints(hint).items())
    return hint is Any or type(value) is hint
