"""From a URL or a path to the database that it names."""

import os
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from neuromine.databases.connection import MEMORY, Database
from neuromine.databases.duck import DuckDatabase
from neuromine.errors import NeuromineError, listed


class _Server(NamedTuple):
    extra: str  # also the name of its module in `drivers`
    package: str
    scheme: str


_POSTGRESQL = _Server("postgresql", "psycopg", "postgresql+psycopg")
_MYSQL = _Server("mysql", "pymysql", "mysql+pymysql")
_SERVERS = {
    "postgresql": _POSTGRESQL,
    "postgres": _POSTGRESQL,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "mssql": _Server("sqlserver", "mssql_python", "mssql+mssqlpython"),
}
_URL = re.compile(r"\s*([a-z]\w*)(?:\+\w+)?://(.*)", re.I | re.S)
_HOLDS_A_PASSWORD = re.compile(r"..:.*@|^\w:[^\\/].*@|://|(?:password|pwd)\s*(?:=|%3D)", re.I)


def open_database(location: str | os.PathLike[str]) -> Database:
    """The database at a SQLAlchemy URL or a path. It connects when it is first used."""
    text = os.fspath(location)
    url = _URL.fullmatch(text)
    if not url:
        path = _checked_path(text)
        return _sqlite(path) if _is_sqlite(Path(path).expanduser()) else DuckDatabase(path)
    scheme, rest = url[1].lower(), url[2]
    if scheme in ("duckdb", "sqlite"):
        path = _checked_path(rest.removeprefix("/") or MEMORY)
        return DuckDatabase(path) if scheme == "duckdb" else _sqlite(*path.split("?", 1))
    if scheme not in _SERVERS:
        raise NeuromineError(
            f'neuromine cannot connect to "{scheme}". Give a file, or a URL that starts with one '
            f"of: {listed(['duckdb', 'sqlite', *_SERVERS])}."
        )
    server = _SERVERS[scheme]
    if not find_spec(server.package):
        raise NeuromineError(
            f"Connecting to {scheme} needs the driver {server.package}. "
            f'Install it with: pip install ".[{server.extra}]"'
        )
    module = import_module(f"neuromine.databases.drivers.{server.extra}")
    return module.database(f"{server.scheme}://{rest}")


def _checked_path(text: str) -> str:
    # Taken for a path, a mistyped URL would show its password in every message.
    if _HOLDS_A_PASSWORD.search(text) and not os.path.exists(text):
        raise NeuromineError(
            "The database is neither a path nor a URL such as postgresql://user:password@host/name."
        )
    return text


def _sqlite(path: str, options: str = "") -> Database:
    from neuromine.databases.drivers.sqlite import SQLiteDatabase

    return SQLiteDatabase(path, options)


def _is_sqlite(path: Path) -> bool:
    if path.suffix.lower() != ".db" or not path.is_file():
        return path.suffix.lower() in (".sqlite", ".sqlite3")
    # Another process looks: closing the file here would drop any lock that this one has on it.
    look = "import sys; print(open(sys.argv[1], 'rb').read(16))"
    command = [sys.executable, "-I", "-S", "-c", look, str(path)]
    return b"SQLite format 3" in subprocess.run(command, capture_output=True, check=False).stdout
