"""Run the text of an OPENQUERY, which is T-SQL or else the database's own SQL."""

import re

import pyarrow as pa

from neuromine.databases.connection import Database
from neuromine.databases.queries import ONLY_SELECT
from neuromine.errors import NeuromineError

# With these, an engine may take T-SQL without complaint and mean something else by it: [Age] is a
# list, "Age" a string, 'a' + 'b' zero, and a date cast as a DATE its year.
_TREACHEROUS = {"duckdb": r"\[", "sqlite": r"(?i)\+|\bas\s+(small)?date", "mysql": '[+"]'}


def read_query(database: Database, text: str) -> pa.Table:
    """The rows of a SELECT. One that the database understands as it stands is not translated."""
    if database.dialect == "tsql":
        return _read(database, text)
    if database.dialect in _TREACHEROUS and re.search(_TREACHEROUS[database.dialect], text):
        from neuromine.ssas.tsql import would_be_misread

        with database.session() as session:
            misread = would_be_misread(text, session)
        if misread:
            return _read_translated(database, text)
    try:
        return _read(database, text)
    except NeuromineError as as_it_stands:
        from neuromine.ssas.tsql import NotTSQLError

        try:
            return _read_translated(database, text)
        except NotTSQLError as as_tsql:
            if str(as_it_stands) == ONLY_SELECT:
                raise as_it_stands from None
            raise NeuromineError(f"{str(as_it_stands).rstrip('.')}. {as_tsql}") from None


def _read(database: Database, sql: str) -> pa.Table:
    with database.session() as session:
        return session.read_query(sql)


def _read_translated(database: Database, text: str) -> pa.Table:
    from neuromine.ssas.tsql import translate

    with database.session() as session:
        sql, names = translate(text, session)
        rows = session.read_query(sql)
    # A * that sqlglot could not spell out leaves the naming to the engine.
    return rows.rename_columns(names) if len(names) == rows.num_columns else rows
