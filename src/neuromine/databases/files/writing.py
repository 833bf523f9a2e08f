"""Writes a table in the format that a file's name asks for, whole or not at all."""

import json
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.text_numbers import NUMBER
from neuromine.cases.values import Values, as_numbers, plain_type, state_text
from neuromine.databases.arrays import mapped
from neuromine.databases.files import formats
from neuromine.databases.files.excel import check_fits_a_sheet, write_workbook
from neuromine.databases.files.tables import cell_text
from neuromine.databases.pieces import Pieces, as_pieces
from neuromine.errors import NeuromineError, listed

_WRITE_ENDINGS = (*formats.TEXT_ENDINGS, ".parquet", ".xlsx")
_BATCH_ROWS = 65_536
_TEXT = pa.large_string()


def check_writable(
    path: str | os.PathLike[str], *, replace: bool, endings: Collection[str] = _WRITE_ENDINGS
) -> None:
    """Raises what `write_file` would for this path, before any work is spent on a table."""
    name = os.fspath(path)
    if name == formats.STANDARD_STREAM and ".csv" in endings:
        return
    target = Path(os.path.realpath(name))
    try:
        if target.is_dir():
            problem = "it is a folder. Name a file in it."
        elif formats.format_of(name)[0] not in endings:
            problem = f"its name must end in one of {listed(endings)}."
        elif not target.parent.is_dir():
            problem = f'there is no folder "{Path(name).parent}". Create it first.'
        elif target.exists() and not replace:
            problem = "it already exists. Give --replace to overwrite it."
        elif not os.access(target.parent, os.W_OK):
            problem = "its folder is read-only. Choose another."
        else:
            return
    except OSError as error:
        problem = f"{error.strerror}."
    raise NeuromineError(f'Cannot write "{name}": {problem}')


class _NoRowsError(Exception):
    """Its cause is why the rows could not be made, for which the destination is not to blame."""


def write_file(
    rows: pa.Table | Pieces, path: str | os.PathLike[str], *, replace: bool = False
) -> None:
    """Writes the rows by the name's ending, or as CSV to standard output for "-"."""
    name, rows = os.fspath(path), as_pieces(rows)
    check_writable(name, replace=replace)
    ending, compression = formats.format_of(name)
    unread = rows.read() if ending == ".parquet" else map(_in_plain_types, rows.read())
    first = next(unread)

    def tables() -> Iterator[pa.Table]:
        yield first
        try:
            yield from unread
        except NeuromineError as error:
            raise _NoRowsError from error

    try:
        if name == formats.STANDARD_STREAM:
            _print(_delimited(first.column_names, tables(), ","))
            return
        with _draft_of(name, replace) as draft:
            if ending == ".xlsx":
                check_fits_a_sheet(rows.n_rows, first.num_columns)
                write_workbook(first.column_names, tables(), draft)
            else:
                _write(first.schema, tables(), draft, ending, compression)
    except _NoRowsError as error:
        raise error.__cause__ or error from None


def _in_plain_types(table: pa.Table) -> pa.Table:
    """What text and sheets have no type for, as a model would know it again."""

    def plain(values: Values) -> Values:
        type = plain_type(values.type)
        if pa.types.is_duration(type):
            return pa.array(as_numbers(values), from_pandas=True)
        if isinstance(type, pa.UuidType) or ("binary" in str(type) and not type.num_fields):
            return mapped(values, state_text, _TEXT)
        return values

    return pa.table([*map(plain, table.columns)], table.column_names)


def _print(lines: Iterable[bytes]) -> None:
    try:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NeuromineError(f"Cannot write to standard output: {error.strerror}.") from None


def write_bytes(content: bytes, path: str | os.PathLike[str], *, replace: bool) -> None:
    with _draft_of(os.fspath(path), replace) as draft:
        draft.write_bytes(content)


@contextmanager
def _draft_of(name: str, replace: bool) -> Iterator[Path]:
    """A path to write, which takes the place of `name` if the block ends well."""
    target = Path(os.path.realpath(name))  # A link goes on pointing at the file.
    try:
        with tempfile.TemporaryDirectory(prefix=".neuromine-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                if not replace:
                    raise NeuromineError("it has just appeared. Give --replace to overwrite it.")
                shutil.copymode(target, draft)
            draft.replace(target)
    except (NeuromineError, OSError, OverflowError, pa.ArrowException) as error:
        problem = getattr(error, "strerror", None) or str(error)
        raise NeuromineError(f'Cannot write "{name}": {problem.rstrip(".")}.') from None


def _write(
    schema: pa.Schema, tables: Iterable[pa.Table], path: Path, ending: str, compression: str | None
) -> None:
    with path.open("wb") as file, pa.output_stream(file, compression=compression) as stream:
        if ending == ".parquet":
            from pyarrow import parquet

            # Floats seldom repeat, and finding that out for each row group is most of the work.
            repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
            with parquet.ParquetWriter(stream, schema, use_dictionary=repeating) as writer:
                for table in tables:
                    writer.write_table(table)
        elif "json" in ending:
            stream.writelines(_json(tables, as_array=ending == ".json"))
        else:
            stream.writelines(_delimited(schema.names, tables, "\t" if ending == ".tsv" else ","))


def _batches(tables: Iterable[pa.Table]) -> Iterator[pa.RecordBatch]:
    return filter(len, chain.from_iterable(table.to_batches(_BATCH_ROWS) for table in tables))


def delimited_lines(table: pa.Table, delimiter: str) -> Iterator[bytes]:
    return _delimited(table.column_names, [_in_plain_types(table)], delimiter)


def _delimited(names: list[str], tables: Iterable[pa.Table], delimiter: str) -> Iterator[bytes]:
    """Arrow's own writer quotes either all text or none, and we quote only what needs it."""

    def lines(columns: list[pa.Array]) -> bytes:
        cells = [_cells(column, delimiter) for column in columns]
        rows = pc.binary_join_element_wise(*cells, pa.scalar(delimiter, _TEXT))
        # Other programs skip a blank line, so a lone empty cell is written as "".
        rows = pc.if_else(pc.equal(rows, ""), '""', rows)
        together = pa.LargeListArray.from_arrays([0, len(rows)], rows)
        return pc.binary_join(together, pa.scalar("\n", _TEXT))[0].as_buffer().to_pybytes() + b"\n"

    yield lines([pa.array([name]) for name in names])
    yield from (lines(batch.columns) for batch in _batches(tables))


def _cells(column: pa.Array, delimiter: str) -> pa.Array:
    if pa.types.is_nested(column.type):
        column = pa.array(map(cell_text, column.to_pylist()), _TEXT)
    text = column.cast(_TEXT).fill_null("")
    if pa.types.is_temporal(column.type):
        return pc.replace_substring_regex(text, r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_primitive(column.type):
        return text
    active = pc.match_substring_regex(text, r"^(\s*[-+=@]|[\t\r])")
    if active.true_count:
        harmless = pc.match_substring_regex(pc.utf8_trim(text, " "), f"^-+$|{NUMBER.pattern}")
        text = _wrapped(text, pc.and_not(active, harmless), "'", "")
    # Semicolons and tabs are quoted too, since some spreadsheets split a CSV file at them.
    special = pc.match_substring_regex(text, f'[{delimiter};\t"\r\n]')
    return _wrapped(pc.replace_substring(text, '"', '""'), special, '"', '"')


def _wrapped(text: pa.Array, where: pa.Array, before: str, after: str) -> pa.Array:
    if not where.true_count:
        return text
    joined = pc.binary_join_element_wise(
        pa.scalar(before, _TEXT), text, pa.scalar(after, _TEXT), pa.scalar("", _TEXT)
    )
    return pc.if_else(where, joined, text)


def _json(tables: Iterable[pa.Table], *, as_array: bool) -> Iterator[bytes]:
    encode = json.JSONEncoder(ensure_ascii=False, default=_json_value).encode
    opening, between, closing = ("[\n", ",\n", "\n]\n") if as_array else ("", "\n", "\n")
    yield opening.encode()
    lead = ""
    for batch in _batches(tables):
        yield (lead + between.join(encode(_finite(row)) for row in batch.to_pylist())).encode()
        lead = between
    yield closing.encode()


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {name: _finite(member) for name, member in value.items()}
    return [_finite(member) for member in value] if isinstance(value, list) else value


def _json_value(value: Any) -> Any:
    if isinstance(value, Decimal) and Decimal(str(float(value))) == value:
        return float(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
