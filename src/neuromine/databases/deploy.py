"""Score inside the database: as a SELECT, into a table, or through an installed view."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import NumberCoding
from neuromine.cases.encoder import bind, encode_targets
from neuromine.cases.values import as_numbers
from neuromine.databases.connection import Database, Session
from neuromine.databases.files import is_file_name
from neuromine.databases.queries import one_select
from neuromine.databases.sources import (
    check_destination,
    find_table,
    is_query,
    name_parts,
    relation_sql,
    user_tables,
)
from neuromine.errors import NeuromineError, suggestion
from neuromine.export.sql import Scoring, dialect_named
from neuromine.model import Model

TOLERANCE = 1e-5
_ROWS_COMPARED = 200


@dataclass(frozen=True)
class Deployment:
    """An installed view. The difference is in probability, or in a quantity's own spreads."""

    view: str
    rows_compared: int
    largest_difference: float


@dataclass(frozen=True)
class InDatabase:
    """A model, and the database in which it is to run. `label` names it in comments and errors."""

    database: Database
    model: Model
    label: str
    prefix: str = ""

    def sql(self, source: str, dialect: str | None) -> str:
        """The SELECT, for any engine. The source need not be in this database."""
        engine = dialect_named(dialect or self.database.dialect)
        with self.database.session() as session:
            native = engine.name == self.database.dialect
            # A query in another dialect may mean nothing here.
            relation = relation_sql(session, source) if native or not is_query(source) else None
            schema = session.schema_of(relation) if relation else None
            parts: tuple[str, ...] | None = find_table(session, source)
            if parts and parts[0] == session.default_schema() and not native:
                parts = parts[1:]
        if not relation and is_file_name(source):
            raise NeuromineError(
                f'SQL scores a table, a view or a SELECT, and "{source}" is a file.'
            )
        if not (native and relation):
            if is_query(source):
                relation = f"(\n{one_select(source, engine.name)}\n)"
            else:
                relation = engine.quoted(*(parts or name_parts(source)))
        return Scoring(self.model, engine, self.label, schema, self.prefix).select(relation)

    def predict(self, source: object) -> pa.Table:
        with self.database.session() as session:
            scoring, relation = self._scoring(session, source)
            return session.read_query(scoring.select(relation))

    def predict_into(self, source: object, table: str, replace: bool) -> int:
        """Make the table on the server, and count its rows. None of them travels."""
        with self.database.session(write=True) as session:
            name = check_destination(session, table, replace)
            scoring, relation = self._scoring(session, source)
            session.create_as(name, scoring.select(relation))
            return int(
                session.read(f"SELECT COUNT(*) AS n FROM {session.quoted(*name)}")[0][0].as_py()
            )

    def deploy(self, source: str, view: str, replace: bool) -> Deployment:
        """Install the view, unless the engine's answers on a sample differ from Python's."""
        with self.database.session(write=True) as session:
            scoring, relation = self._scoring(session, source)
            engine, existing = scoring.dialect, find_table(session, view)
            if existing and existing not in session.views():
                raise NeuromineError(f'"{view}" is a table. Give the view another name with --as.')
            name = session.quoted(*check_destination(session, view, replace))
            scoring.check_name(name_parts(view)[-1])
            if existing and existing == find_table(session, source):
                raise NeuromineError(f'"{view}" cannot score itself. Name another view with --as.')
            names = [*scoring.plan.source_names, *(result.name for result in scoring.plan.results)]
            alike = (
                existing and engine.name == "postgresql" and session.schema_of(name).names == names
            )
            # Replacing in place keeps the grants on a view, and the views that are built on it.
            statements = engine.clearing(name) if replace and not alike else []
            for statement in (*statements, *engine.routine(scoring.plan, name, replace)):
                session.execute(statement)

            # MySQL cannot take back a view, so the same SELECT is tried before one is made.
            sample = session.read(scoring.view(engine.first_rows(relation, _ROWS_COMPARED), name))
            difference = self._difference(sample, len(scoring.plan.source_names))
            if existing and not engine.replace_view:
                session.execute(f"DROP VIEW {name}")
            create = engine.replace_view if existing and engine.replace_view else "CREATE VIEW"
            session.execute(f"{create} {name} AS\n{scoring.view(relation, name)}")
        return Deployment(view, len(sample), difference)

    def _scoring(self, session: Session, source: object) -> tuple[Scoring, str]:
        relation = relation_sql(session, source) if isinstance(source, str) else None
        if relation is None:
            hint = suggestion(source, user_tables(session)) if isinstance(source, str) else ""
            named = f'"{source}"' if isinstance(source, str) else f"a {type(source).__name__}"
            raise NeuromineError(
                f"SQL scores a table, a view or a SELECT in {self.database}, and {named} is none."
                + hint
            )
        engine = dialect_named(self.database.dialect)
        return Scoring(
            self.model, engine, self.label, session.schema_of(relation), self.prefix
        ), relation

    def _difference(self, theirs: pa.Table, n_source_columns: int) -> float:
        """The largest difference from Python's answers; or an error, if it is too large."""
        ours = self.model.predict(theirs.select(range(n_source_columns)), self.prefix)
        warnings = ours.schema.names[-1]
        pairs = zip(ours[warnings].to_pylist(), theirs[warnings].to_pylist(), strict=True)
        gaps = {warnings: np.array([mine != other for mine, other in pairs], float)}
        for target in self.model.targets:
            names = [self.prefix + name for name in self.model.outputs[target.name]]
            scale = target.coding.scale if isinstance(target.coding, NumberCoding) else None
            for name in names if scale else names[1:]:
                gaps[name] = np.abs(as_numbers(ours[name]) - as_numbers(theirs[name])) / (
                    scale or 1
                )
            if not scale:
                # Between two classes that are all but tied, either is right.
                labels = bind(pa.table({target.name: theirs[names[0]]}), [target])
                [chosen] = encode_targets([target], labels)
                shares = np.array(
                    [*(as_numbers(ours[name]) for name in names[2:]), np.zeros(len(ours))]
                )
                chosen = np.nan_to_num(chosen, nan=-1).astype(np.int64)
                gaps[names[0]] = shares.max(axis=0) - shares[chosen, np.arange(len(ours))]
        for name, gap in gaps.items():
            for row in np.flatnonzero(~(gap <= TOLERANCE)):
                raise NeuromineError(
                    f"{self.label} was not deployed: in row {row + 1} of the sample, {name} is "
                    f"{theirs[name][row]} in SQL but {ours[name][row]} in Python. Check that the "
                    "table's columns have the types that it was trained on, or score with "
                    "--engine local."
                )
        return max(float(gap.max(initial=0)) for gap in gaps.values())
