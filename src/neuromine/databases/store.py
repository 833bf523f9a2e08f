"""Named, versioned models, kept as ordinary tables."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.databases.connection import Database, Session
from neuromine.databases.model_rows import (
    DEFINING_TABLES,
    as_json,
    history_rows,
    matrix_rows,
    model_from,
    model_rows,
)
from neuromine.databases.record import Record, split_label
from neuromine.databases.schema import (
    FORMAT,
    FORMAT_VERSION,
    MINING_MODELS,
    MODEL_TABLES,
    MODELS,
    TALLIES,
    TRAINING_TABLES,
    TRIALS,
    Table,
)
from neuromine.errors import NeuromineError, listed, suggestion
from neuromine.model import Model
from neuromine.training.history import History

_JSON_FIELDS = ("settings", "split", "scores", "notes", "suspects", "request")


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.writes = 0  # made through this object, for those who keep what they read

    def records(self) -> list[Record]:
        """Every complete version of every model, oldest first."""
        with self.database.session() as session:
            return [record for record in self._records(session) if record.status == "complete"]

    def check_writable(self, name: str | None = None) -> None:
        """Raise now what saving would raise after a long training. `name` is a new model's."""
        self.database.check_writable()
        with self.database.session() as session:
            self._records(session)
            if name and session.has(MINING_MODELS.name):
                taken = session.read(f"SELECT name FROM {MINING_MODELS.name}")[0].to_pylist()
                if name.casefold() in map(str.casefold, taken):
                    raise NeuromineError(
                        f'"{name}" is a model of a mining structure. Train it with INSERT INTO, '
                        "remove it with DROP MINING MODEL, or choose another name."
                    )

    def find(self, label: str) -> Record | None:
        """The newest complete version that `label` means."""
        name, version = split_label(label)
        found = (r for r in reversed(_named(self.records(), name)) if version in (None, r.version))
        return next(found, None)

    def load(self, label: str) -> tuple[Record, Model]:
        with self.database.session() as session:
            record = self._newest(session, label)
            rows = {table.name: self._rows(session, table, record) for table in DEFINING_TABLES}
        try:
            return record, model_from(rows)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise NeuromineError(
                f"{record.label} is damaged in {self.database}: {error}"
            ) from error

    def rows(self, table: Table, record: Record) -> pa.Table:
        with self.database.session() as session:
            return self._rows(session, table, self._newest(session, record.label))

    def trials(self, record: Record) -> pa.Table:
        with self.database.session() as session:
            if not session.has(TRIALS.name):
                return TRIALS.schema.remove(0).empty_table()
            return self._rows(session, TRIALS, self._newest(session, record.label)).sort_by("trial")

    def query(self, sql: str, record: Record) -> pa.Table:
        """Our own SELECT, in which `{model}` stands for the test that a row is this model's."""
        with self.database.session() as session:
            model_id = self._newest(session, record.label).model_id
            return session.read(sql.format(model=f"model_id = {model_id:d}"))

    def save(self, record: Record, model: Model, history: History) -> Record:
        """Add the next version of `record.name`, whole or not at all."""
        with self.writing() as session:
            return self.save_in(session, record, model, history)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that has the store to itself, and makes it if need be."""
        try:
            with self.database.session(write=True) as session:
                self.claim_in(session)
                yield session
        finally:
            self.writes += 1

    def claim_in(self, session: Session) -> None:
        session.lock_store()
        if not self._exists(session):
            _create(session)

    def versions_in(self, session: Session, name: str) -> list[Record]:
        """Finished or not."""
        return _named(self._records(session), name)

    def save_in(self, session: Session, record: Record, model: Model, history: History) -> Record:
        """Trials come among the record's scores, under their table's name, and move to it."""
        scores = dict(record.scores)
        trials = pa.Table.from_pylist(scores.pop(TRIALS.name, []), TRIALS.schema.remove(0))
        if len(trials) and not session.has(TRIALS.name):  # first, as MySQL commits at a CREATE
            session.create(TRIALS)
        rows = {TRIALS.name: trials}
        rows |= model_rows(model) | history_rows(history) | matrix_rows(record.scores)
        records = self._records(session)
        earlier = _named(records, record.name)
        record = replace(
            record,
            scores=scores,
            model_id=1 + max((other.model_id for other in records), default=0),
            name=earlier[0].name if earlier else record.name,
            version=1 + max((other.version for other in earlier), default=0),
        )
        row = record_row(record)
        session.insert(MODELS, pa.Table.from_pylist([row], MODELS.schema))
        for table in (*MODEL_TABLES, TRIALS):
            if own := rows.get(table.name):
                model_id = pa.array(np.full(len(own), record.model_id))
                own = own.add_column(0, "model_id", model_id).cast(table.schema)
                order = [(name, "ascending") for name in table.key]  # an index grows quicker
                session.insert(table, own.sort_by(order) if order else own)
        return _record_from(row)

    def drop(self, label: str) -> list[Record]:
        """Delete one version, or under a bare name every version. Returns what is gone."""
        with self.database.session() as session:
            self._matching(session, label)
        with self.writing() as session:
            doomed = self._matching(session, label)
            self.delete_in(session, doomed)
        return doomed

    def drop_in(self, session: Session, names: Sequence[str]) -> None:
        """Every version, if there is any, of each of these."""
        records = self._records(session)
        self.delete_in(session, [record for name in names for record in _named(records, name)])

    def delete_in(self, session: Session, records: Sequence[Record]) -> None:
        ids = ", ".join(str(record.model_id) for record in records)
        absent = _absent(session, optional := (TRIALS, *TRAINING_TABLES))
        tables = [*MODEL_TABLES, *(table for table in optional if table not in absent)]
        for table in reversed(tables) if records else ():
            session.execute(f"DELETE FROM {table.name} WHERE model_id IN ({ids})")

    def rename_in(self, session: Session, name: str, new_name: str) -> None:
        ids = ", ".join(str(record.model_id) for record in self._matching(session, name))
        text = session.literal(new_name)
        session.execute(f"UPDATE {MODELS.name} SET name = {text} WHERE model_id IN ({ids})")

    def _exists(self, session: Session) -> bool:
        """Whether there is a store. One that this release cannot use whole is an error."""
        absent = [table.name for table in _absent(session)]
        if len(absent) > len(MODEL_TABLES):
            return False
        if FORMAT.name not in absent:
            found = session.read(f"SELECT format_version FROM {FORMAT.name}")[0].to_pylist()
            if not found and (MODELS.name in absent or not _has_models(session)):
                return False  # its creation has begun, or was cut short
            if absent:  # and may have ended since the tables were listed
                absent = [table.name for table in _absent(session)]
            if found != [FORMAT_VERSION]:
                newer = any(version > FORMAT_VERSION for version in found)
                raise NeuromineError(
                    f"The store in {self.database} has format {listed(found) or 'unknown'}, and "
                    f"this neuromine reads format {FORMAT_VERSION}." + " Upgrade neuromine." * newer
                )
        if absent:
            raise NeuromineError(
                f"The store in {self.database} is damaged: it lacks {listed(absent)}."
            )
        return True

    def _records(self, session: Session) -> list[Record]:
        if not self._exists(session):
            return []
        names = session.listed(list(MODELS.columns))
        rows = session.read(f"SELECT {names} FROM {MODELS.name} ORDER BY model_id").to_pylist()
        records = [_record_from(row) for row in rows]
        for record in records:
            if "tallied" in record.scores:  # a script trained it, and could write no JSON
                record.scores["tallies"] = self._rows(session, TALLIES, record).to_pylist()
        return records

    def _matching(self, session: Session, label: str) -> list[Record]:
        name, version = split_label(label)
        records = self._records(session)
        named = _named(records, name)
        if not named:
            hint = suggestion(name, [record.name for record in records]) or " It holds no models."
            raise NeuromineError(f'There is no model "{name}" in {self.database}.{hint}')
        matching = [record for record in named if version in (None, record.version)]
        if not matching:
            raise NeuromineError(f"There is no {label}, only {listed(r.label for r in named)}.")
        return matching

    def _newest(self, session: Session, label: str) -> Record:
        complete = [r for r in self._matching(session, label) if r.status == "complete"]
        if not complete:
            raise NeuromineError(
                f"{label} has not finished training. The same train command resumes it."
            )
        return max(complete, key=lambda record: record.version)

    def _rows(self, session: Session, table: Table, record: Record) -> pa.Table:
        names = session.listed(list(table.columns)[1:])
        rows = session.read(
            f"SELECT {names} FROM {table.name} WHERE model_id = {record.model_id:d}"
        )
        try:
            return rows.cast(table.schema.remove(0))
        except pa.ArrowException as error:  # SQLite lets any value into any column
            raise NeuromineError(f"{table.name} is damaged in {self.database}: {error}") from None


def _absent(session: Session, tables: Sequence[Table] = (FORMAT, *MODEL_TABLES)) -> list[Table]:
    schema = session.default_schema()
    present = {name for owner, name in session.tables() if owner == schema}
    return [table for table in tables if table.name not in present]


def _has_models(session: Session) -> bool:
    return bool(session.read(f"SELECT count(*) FROM {MODELS.name}")[0][0].as_py())


def _create(session: Session) -> None:
    """MySQL commits each CREATE. So the format's row comes last, and marks a whole store."""
    for table in _absent(session):
        session.create(table)
    session.insert(FORMAT, pa.table({"format_version": [FORMAT_VERSION]}))


def _named(records: list[Record], name: str) -> list[Record]:
    return [record for record in records if record.name.casefold() == name.casefold()]


def record_row(record: Record) -> dict[str, Any]:
    return {k: as_json(v) if k in _JSON_FIELDS else v for k, v in asdict(record).items()}


def _record_from(row: dict[str, Any]) -> Record:
    try:
        return Record(**{k: json.loads(v) if k in _JSON_FIELDS else v for k, v in row.items()})
    except json.JSONDecodeError as error:
        raise NeuromineError(
            f"The row of {MODELS.name} with model_id {row['model_id']} holds damaged JSON: {error}"
        ) from None
