"""EXPORT and IMPORT: structures and models in one file. docs/dmx-system.md describes it."""

import io
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from neuromine.databases.files import check_writable, write_bytes
from neuromine.databases.files.tables import owned_by_arrow
from neuromine.databases.model_file import LARGEST_FILE, model_file_bytes, read_model_file
from neuromine.databases.record import Record
from neuromine.errors import NeuromineError, listed, printable
from neuromine.model import Model
from neuromine.ssas import backup_checks, syntax
from neuromine.ssas.catalog import Change
from neuromine.ssas.definitions import Structure
from neuromine.ssas.objects import Entry, Objects
from neuromine.training.history import History

ENDINGS = (".abf", ".dmb")
_FORMAT, _VERSION, _INDEX = "neuromine backup", 1, "backup.json"
_LARGEST_INDEX, _LARGEST_CASES, _MOST_VALUES = 16_000_000, 2_000_000_000, 500_000_000
_DAMAGE = (
    ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError, EOFError,
    OSError, zipfile.BadZipFile, zlib.error, pa.ArrowException,
)  # fmt: skip


@dataclass
class _Part:
    """A structure with its trained models, or models alone."""

    structure: Structure | None
    cases: pa.Table | None = None
    models: list[tuple[Record, Model]] = field(default_factory=list)

    @property
    def names(self) -> list[tuple[str, str]]:
        if self.structure:
            return self.structure.names
        return [("MODEL", record.name) for record, _ in self.models]


def run_backup(statement: syntax.Export | syntax.Import, objects: Objects) -> str:
    path = statement.path
    if "\0" in path or Path(path).suffix.lower() not in ENDINGS:
        raise NeuromineError(f'The name of a backup ends in .abf or .dmb, and "{path}" does not.')
    if isinstance(statement, syntax.Import):
        parts = _read(path)
        _store(parts, objects)
        return f"Imported {_in_words(parts)}."
    if os.path.lexists(path):
        raise NeuromineError(f'"{path}" already exists. Delete it, or choose another name.')
    check_writable(path, replace=False, endings=ENDINGS)
    parts = _gathered(statement, objects)
    # A backup with cases is known to hold them. One without must not hold them unawares.
    caseless = (record for part in parts if part.cases is None for record, _ in part.models)
    if holding := [record.name for record in caseless if record.holds_rows]:
        raise NeuromineError(
            f"The weights of {listed(holding)} are copies of cases. To put those in a file, use "
            "`neuromine export NAME FILE --include-rows`."
        )
    write_bytes(_packed(parts), path, replace=False)
    return f"Exported {_in_words(parts)} to {path}."


def _in_words(parts: Sequence[_Part]) -> str:
    names = listed(f"the {kind.lower()} {name}" for part in parts for kind, name in part.names)
    n_cases = sum(len(part.cases) for part in parts if part.cases is not None)
    return f"{names}, with {f'{n_cases:,}' if n_cases else 'no'} cases"


def _gathered(statement: syntax.Export, objects: Objects) -> list[_Part]:
    wanted: list[Entry] = []
    for kind, name in statement.objects:
        with name.place.blamed():
            wanted.append(objects.find(name.last, kind))
    whole = [entry.structure for entry in wanted if entry.kind == "STRUCTURE"]
    parts: dict[str | None, _Part] = {}
    for entry in objects.entries(fresh=False):
        structure = entry.structure
        if entry not in wanted and structure not in whole:
            continue
        bare = structure and replace(structure, models=(), binding=None, cases_table=None)
        part = parts.setdefault(structure.name if structure else None, _Part(bare))
        if entry.kind == "STRUCTURE" and structure and structure.cases_table:
            part.cases = entry.catalog.cases(structure)
        if entry.definition and part.structure:
            models = (*part.structure.models, entry.definition)
            part.structure = replace(part.structure, models=models)
        if entry.record:
            part.models.append(entry.catalog.store.load(entry.name))
    return list(parts.values())


def _packed(parts: Sequence[_Part]) -> bytes:
    content, index = io.BytesIO(), []
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, part in enumerate(parts):
            for place, (record, model) in enumerate(part.models):
                archive.writestr(f"{number}/{place}.neuromine", model_file_bytes(record, model))
            if has_cases := part.cases is not None:
                cases = pa.BufferOutputStream()
                parquet.write_table(part.cases, cases, compression="zstd")
                archive.writestr(f"{number}/cases.parquet", cases.getvalue(), zipfile.ZIP_STORED)
            index.append(
                {
                    "structure": part.structure and asdict(part.structure),
                    "cases": has_cases,
                    # With its cases, a model can tell that its holdout is still unseen.
                    "models": [
                        {"fingerprint": record.request.get("fingerprint", "") * has_cases}
                        for record, _ in part.models
                    ],
                }
            )
        about = {"format": _FORMAT, "format_version": _VERSION, "parts": index}
        archive.writestr(_INDEX, json.dumps(about, indent=1))
    return content.getvalue()


def _read(path: str) -> list[_Part]:
    try:
        if not Path(path).is_file():
            raise NeuromineError(f'There is no file "{path}".')
        with Path(path).open("rb") as file:
            is_ours = file.read(2) == b"PK"
    except OSError as error:
        raise NeuromineError(f'Cannot read "{path}": {error.strerror}.') from None
    if not is_ours:
        raise NeuromineError(
            f'"{path}" was not made by EXPORT here. If it is a backup of Analysis Services, only '
            "that can read it: restore it there, script the database as XMLA (Script Database as, "
            "CREATE To), and give the script or the project's folder to `neuromine import`."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(_member(archive, _INDEX, _LARGEST_INDEX))
            if (index["format"], index["format_version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"this neuromine reads only format {_VERSION} of its own backups")
            parts = [_part(archive, *each) for each in enumerate(index["parts"])]
        names = [(kind, name.casefold()) for part in parts for kind, name in part.names]
        if not names or len(set(names)) < len(names):
            raise ValueError("it holds nothing, or two things of one name")
        return parts
    except _DAMAGE as error:
        words = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        reason = printable(getattr(error, "reason", words)[:300]).rstrip(".")
        raise NeuromineError(f'"{path}" is damaged, or is no backup: {reason}.') from error


def _member(archive: zipfile.ZipFile, name: str, largest: int) -> bytes:
    if name not in archive.namelist():
        raise KeyError(name)
    if archive.getinfo(name).file_size > largest:
        raise ValueError(f"{name} is over the limit of {largest:,} bytes")
    with archive.open(name) as file:
        return file.read(largest)


def _part(archive: zipfile.ZipFile, number: int, about: dict[str, Any]) -> _Part:
    part = _Part(None)
    if about["structure"] is not None:
        structure = backup_checks.checked_structure(about["structure"])
        if about["cases"]:
            content = _member(archive, f"{number}/cases.parquet", _LARGEST_CASES)
            file = parquet.ParquetFile(pa.BufferReader(owned_by_arrow(content)))
            if file.metadata.num_rows * file.metadata.num_columns > _MOST_VALUES:
                raise ValueError(f"its cases are over the limit of {_MOST_VALUES:,} values")
            structure, part.cases = backup_checks.with_cases(structure, file.read())
        part.structure = structure
    for place, own in enumerate(about["models"]):
        name = f"{number}/{place}.neuromine"
        with tempfile.TemporaryDirectory(prefix="neuromine-") as folder:
            copy = Path(folder, "model.neuromine")
            copy.write_bytes(_member(archive, name, LARGEST_FILE))
            try:
                record, model = read_model_file(copy)
            except NeuromineError as error:
                raise ValueError(str(error).replace(str(copy), name)) from error
        record = backup_checks.checked_record(
            record, model, part.structure, part.cases, str(own["fingerprint"])
        )
        part.models.append((record, model))
    return part


def _store(parts: Sequence[_Part], objects: Objects) -> None:
    taken = {(entry.kind, entry.name.casefold()) for entry in objects.entries()}
    for kind, name in (each for part in parts for each in part.names):
        if (kind, name.casefold()) in taken:
            raise NeuromineError(
                f'There is already a mining {kind.lower()} "{name}". DROP or RENAME it first.'
            )
    catalog = objects.stored
    catalog.store.check_writable()
    with catalog.changing_all([Change(None, p.structure, p.cases) for p in parts]) as session:
        for record, model in (each for part in parts for each in part.models):
            if catalog.store.save_in(session, record, model, History()).version > 1:
                raise NeuromineError(f'A model "{record.name}" has just appeared.')
