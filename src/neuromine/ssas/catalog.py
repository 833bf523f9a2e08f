"""Structures, their models' definitions and their cached cases, in the store's database."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neuromine.databases.connection import Session
from neuromine.databases.model_rows import as_json
from neuromine.databases.schema import CASES_PREFIX, MINING_MODELS, STRUCTURES, Table
from neuromine.databases.store import Store
from neuromine.errors import NeuromineError
from neuromine.ssas.definitions import Structure, StructureColumn, structure_from
from neuromine.ssas.rows import as_type, nest, unnest

TEST, _CASE, _ROW = "$test", "$case", "$row"
_LONGEST_NAME = 50


class Change(NamedTuple):
    """`new` takes the place of `old`, with these cases if there are any."""

    old: Structure | None
    new: Structure | None
    cases: pa.Table | None = None

    def with_own_cache(self) -> "Change":
        if self.new is None or self.cases is None:
            return self
        table = f"{CASES_PREFIX}{secrets.token_hex(4)}"
        return self._replace(new=replace(self.new, cases_table=table))


class Catalog:
    """A model is trained when the store has a version under its name."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def name(self) -> str:
        """The database's, without its place."""
        return re.split(r"[/\\@]", str(self.store.database).partition("?")[0])[-1].split(".")[0]

    def structures(self) -> list[Structure]:
        with self.store.database.session() as session:
            return list(self._structures(session).values())

    def cases(self, structure: Structure) -> pa.Table:
        """Its columns, with nested tables as lists, then whether each case is for testing."""
        if structure.cases_table is None:
            raise NeuromineError(
                f'The structure "{structure.name}" holds no cases. Fill it with INSERT INTO.'
            )
        with self.store.database.session() as session:

            def read(name: str) -> list[pa.ChunkedArray]:
                rows = session.read(f"SELECT * FROM {session.quoted(name)}")
                return list(rows.sort_by(rows.schema.names[0]).columns[1:])

            test, *scalars = read(structure.cases_table)
            columns = {}
            for number, column in enumerate(structure.columns):
                if not column.columns:
                    columns[column.name] = as_type(column.name, scalars.pop(0), column.type)
                    continue
                cases, *own = read(f"{structure.cases_table}_{number}")
                typed = {
                    c.name: as_type(c.name, v, c.type)
                    for c, v in zip(column.columns, own, strict=True)
                }
                columns[column.name] = nest(pa.table(typed), np.asarray(cases, np.int64), len(test))
        return pa.table(columns | {TEST: as_type(TEST, test, "BOOLEAN")})

    def changing(
        self, old: Structure | None, new: Structure | None, cases: pa.Table | None = None
    ) -> AbstractContextManager[Session]:
        return self.changing_all([Change(old, new, cases)])

    @contextmanager
    def changing_all(self, wanted: Sequence[Change]) -> Iterator[Session]:
        """Make the changes in one transaction with whatever the block does."""
        changes = [change.with_own_cache() for change in wanted]
        filled = [(new, cases) for _, new, cases in changes if new and cases is not None]
        unused = [o for o, new, _ in changes if o and o.cases_table != (new and new.cases_table)]
        try:
            # MySQL commits at each CREATE and DROP, so those stand apart from the change itself.
            with self.store.writing() as session:
                for table in (STRUCTURES, MINING_MODELS):
                    if not session.has(table.name):
                        session.create(table)
                for structure, cases in filled:
                    _write_cases(session, structure, cases)
            with self.store.writing() as session:
                for old, new, _ in changes:
                    self._replace(session, old, new)
                yield session
        except BaseException:
            unused = [structure for structure, _ in filled]
            raise
        finally:
            with suppress(NeuromineError):  # an orphaned cache is no reason to report a failure
                self._drop_cases(unused)

    def _replace(self, session: Session, old: Structure | None, new: Structure | None) -> None:
        present = self._structures(session)
        number = next((n for n, each in present.items() if each == old), None)
        if old and number is None:
            raise NeuromineError(f'"{old.name}" was changed by someone else meanwhile. Try again.')
        others = [each for n, each in present.items() if n != number]
        taken = {(kind, name.casefold()) for other in others for kind, name in other.names}
        for kind, name in new.names if new else ():
            if (kind, name.casefold()) in taken:
                raise NeuromineError(f'There is already a mining {kind.lower()} named "{name}".')
        number = number or 1 + max(present, default=0)
        for table in (MINING_MODELS, STRUCTURES):
            session.execute(f"DELETE FROM {table.name} WHERE structure_id = {number:d}")
        if new:
            about = {k: v for k, v in asdict(new).items() if k != "models"}
            _insert(session, STRUCTURES, [(number, new.name, new.cases_table, as_json(about))])
            models = [(number, i, m.name, as_json(asdict(m))) for i, m in enumerate(new.models, 1)]
            _insert(session, MINING_MODELS, models)

    def _structures(self, session: Session) -> dict[int, Structure]:
        if not session.has(MINING_MODELS.name):
            return {}

        def definitions(table: Table) -> list[tuple[int, dict]]:
            order = session.listed(table.key)
            sql = f"SELECT structure_id, definition FROM {table.name} ORDER BY {order}"
            ids, texts = (column.to_pylist() for column in session.read(sql).columns)
            return list(zip(ids, map(json.loads, texts), strict=True))

        try:
            models = definitions(MINING_MODELS)
            return {
                number: structure_from(about | {"models": [m for n, m in models if n == number]})
                for number, about in definitions(STRUCTURES)
            }
        except (json.JSONDecodeError, TypeError, KeyError) as error:
            raise NeuromineError(f"{STRUCTURES.name} is damaged: {error}") from None

    def _drop_cases(self, structures: Sequence[Structure]) -> None:
        for table in (each.cases_table for each in structures):
            if table and table.startswith(CASES_PREFIX):
                with self.store.database.session(write=True) as session:
                    for schema, name in session.tables():
                        own = name == table or name.startswith(f"{table}_")
                        if own and schema == session.default_schema():
                            session.execute(f"DROP TABLE {session.quoted(name)}")


def _insert(session: Session, table: Table, rows: list[tuple]) -> None:
    if rows:
        named = [dict(zip(table.columns, row, strict=True)) for row in rows]
        session.insert(table, pa.Table.from_pylist(named, table.schema))


def _stored_names(columns: Sequence[StructureColumn]) -> list[str]:
    """Their own, for whoever reads the cache; we read it by position."""
    names = [column.name for column in columns if not column.columns]
    plain = [
        n.isascii() and n.isprintable() and len(n) <= _LONGEST_NAME and n == n.strip()
        for n in names
    ]
    return [
        n if fit else f"$column{i}" for i, (n, fit) in enumerate(zip(names, plain, strict=True), 1)
    ]


def _write_cases(session: Session, structure: Structure, cases: pa.Table) -> None:
    scalars = [cases[column.name] for column in structure.columns if not column.columns]
    names = [_CASE, TEST, *_stored_names(structure.columns)]
    table = str(structure.cases_table)
    session.write([table], pa.table([np.arange(len(cases)), cases[TEST], *scalars], names))
    for number, column in enumerate(structure.columns):
        if column.columns:
            child, own = unnest(cases[column.name])
            names = [_ROW, _CASE, *_stored_names(column.columns)]
            rows = pa.table([np.arange(len(child)), own, *child.columns], names)
            session.write([f"{table}_{number}"], rows)
