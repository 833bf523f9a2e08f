"""A model as one JSON file, which holds the rows of its stored tables. See docs/export.md."""

import json
import os
import re
from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from neuromine.databases.checks import check_type
from neuromine.databases.model_rows import DEFINING_TABLES, Rows, as_json, model_from, model_rows
from neuromine.databases.record import Record, check_name
from neuromine.databases.schema import FORMAT_VERSION, LAYERS, MODELS, NODES, WEIGHTS, Table
from neuromine.errors import NeuromineError, printable
from neuromine.model import Model
from neuromine.network.rules import MOST_ROUNDS

ENDING = ".neuromine"
LARGEST_FILE = 128_000_000
# Scoring lays a layer out as a full matrix, unless each node has only a few connections.
_MOST_MATRIX_CELLS = 250_000_000
_FORMAT = "neuromine model"
_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format"\s*:\s*"%b"' % _FORMAT.encode())
# A source may be a private path or query, and one from a stranger's file must never be read.
_NOT_IN_THE_FILE = {
    "source": "an imported model file",
    "request": {},
    "status": "complete",
    "model_id": 0,
}
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, pa.ArrowException)


def model_file_bytes(record: Record, model: Model) -> bytes:
    about = {name: value for name, value in asdict(record).items() if name not in _NOT_IN_THE_FILE}
    about["created_at"] = record.created_at.isoformat()
    # Notes on reading a file quote its titles and rows.
    about["notes"] = [note for note in record.notes if '"' not in note]
    tables = {name: rows.to_pydict() for name, rows in model_rows(model).items()}
    content = {"format": _FORMAT, "format_version": FORMAT_VERSION, "record": about}
    content["missing"] = record.missing_words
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
        check_type(version, int, "format_version")
        if version == FORMAT_VERSION:
            return _record(content["record"], content.get("missing", [])), _model(content["tables"])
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
            f"{path} is not a neuromine model file. Make one with `neuromine export NAME "
            f"FILE{ENDING}`. For PMML, use DMX's CREATE MINING MODEL name FROM PMML."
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


def _record(about: dict[str, Any], missing: list[str]) -> Record:
    check_type(missing, list[str], "missing")
    row: dict[str, Any] = about | _NOT_IN_THE_FILE
    row["request"] = {"reading": {"missing": missing}} if missing else {}
    row["created_at"] = datetime.fromisoformat(row["created_at"])
    record = Record(**row)
    check_type(record, Record, "record")
    check_name(record.name)
    stored = {name: as_json(v) if isinstance(v, dict | list) else v for name, v in row.items()}
    pa.Table.from_pylist([stored], MODELS.schema)  # raises on what no store could hold
    return record


def _model(tables: dict[str, Any]) -> Model:
    rows = {table.name: _rows(table, tables[table.name]) for table in DEFINING_TABLES}
    _check_size(rows)
    model = model_from(rows)
    # These raise on classes that are not of their type, and on text that is not Unicode.
    _ = model.labels, model_rows(model)
    return model


def _rows(table: Table, given: dict[str, list[Any]]) -> pa.Table:
    columns = {}
    for name, type in list(table.columns.items())[1:]:
        try:
            check_type(given[name], list, name)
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
    layer_of = dict(
        zip(*(rows[NODES.name][n].to_pylist() for n in ("node_id", "layer_id")), strict=True)
    )
    links = Counter(rows[WEIGHTS.name]["to_node"].to_pylist())
    dense = {layer_of.get(node) for node, count in links.items() if count > MOST_ROUNDS + 1}
    for layer in rows[LAYERS.name].to_pylist():
        sources = json.loads(layer["sources"])
        check_type(sources, list[int], f"{LAYERS.name}.sources")
        if len(set(sources)) < len(sources) or min(sources, default=0) < 0:
            raise ValueError(f'the layer "{layer["name"]}" has impossible sources')
        width = sum(sizes[source] for source in sources)
        cells += sizes[layer["layer_id"]] * (width if layer["layer_id"] in dense else MOST_ROUNDS)
    if cells > _MOST_MATRIX_CELLS:
        raise ValueError(
            f"its layers have room for {cells:,} connections; the limit is {_MOST_MATRIX_CELLS:,}"
        )
