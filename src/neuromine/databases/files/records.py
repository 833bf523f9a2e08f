"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from neuromine.cases.text import Spelling
from neuromine.databases.files.tables import FileTable, check_width, named_table, value_column
from neuromine.errors import NeuromineError, listed

DEEPEST_NESTING = 20
_SPACE = re.compile(r"\s*")


def read_records(text: str) -> FileTable:
    notes: list[str] = []
    unread = _documents(text)
    documents = list(islice(unread, 2))
    if len(documents) == 2 and isinstance(documents[0], dict):
        check_width(len(documents[0]))  # Before the other lines are parsed.
    documents.extend(unread)
    records = _records(documents[0], notes) if len(documents) == 1 else documents
    cells: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise NeuromineError(
                f"record {row + 1:,} is {json.dumps(record)[:40]}, not an object. "
                'Write each row like {"age": 41, "city": "Oslo"}.'
            )
        for name, value in _flattened(record, "", 1):
            if name not in cells:
                check_width(len(cells) + 1)
                cells[name] = [None] * len(records)
            if cells[name][row] is not None:
                raise _repeated(name)
            cells[name][row] = value
    if not cells:
        raise NeuromineError("it is empty. A table needs at least one record.")
    table = named_table(list(cells), [value_column(values) for values in cells.values()])
    return FileTable.of_cells(table, Spelling(), notes)


def _documents(text: str) -> Iterator[Any]:
    """One value after another, since either ending is used for either layout."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise NeuromineError(
                f"line {error.lineno:,}, column {error.colno:,} is not valid JSON ({error.msg}): "
                f"{text[error.pos : error.pos + 30]!r}. Correct it, or export the file again."
            ) from None
        except RecursionError:
            raise _too_deep() from None
        except NeuromineError:
            raise
        except ValueError:
            raise NeuromineError("a number has thousands of digits. Put it in quotes.") from None
        yield document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for name, _ in pairs:
            if name in seen:
                raise _repeated(name)
            seen.add(name)
    return members


def _records(document: Any, notes: list[str]) -> list[Any]:
    """The rows of a whole document, in the layouts that web services and pandas write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    names, data = document.get("columns"), document.get("data")
    if _is_list_of(names, str) and _is_list_of(data, list):
        assert names is not None and data is not None
        if all(len(row) == len(names) for row in data):
            return [_object(list(zip(names, row, strict=True))) for row in data]
    tables = [name for name, value in document.items() if _is_list_of(value, dict)]
    if len(tables) > 1:
        raise NeuromineError(f"it holds several tables: {listed(tables)}. Save one by itself.")
    if tables:
        if others := [name for name in document if name not in tables]:
            notes.append(f'Read the records in "{tables[0]}" and passed over {listed(others)}.')
        return document[tables[0]]
    if _is_list_of(values, list) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _is_list_of(values, dict) and all(value.keys() == values[0].keys() for value in values):
        if all(key.isdigit() for key in values[0]):
            return [{name: column[key] for name, column in document.items()} for key in values[0]]
        if all(key.isdigit() for key in document):
            return values
    return [document]


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, kind) for v in value)


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > DEEPEST_NESTING:
        raise _too_deep()
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _repeated(name: str) -> NeuromineError:
    return NeuromineError(f'a record has two fields named "{name}". Rename one of them.')


def _too_deep() -> NeuromineError:
    return NeuromineError(f"it nests deeper than the limit of {DEEPEST_NESTING}. Flatten it.")
