"""Replace a table or a view on PostgreSQL, and keep what its administrator has added to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg

from neuromine.databases.connection import Name, Types
from neuromine.databases.drivers.base import DriverSession
from neuromine.errors import NeuromineError

# A deployed view's function has the view's name. No list of rights means the built-in ones.
_OBJECTS = """
    WITH objects AS (
      SELECT 'TABLE' AS kind, oid::regclass::text AS name, relowner AS owner,
        coalesce(relacl, acldefault('r', relowner)) AS rights, NULL::name AS attname
      FROM pg_class WHERE oid = to_regclass(%(name)s)
      UNION ALL
      SELECT 'TABLE', attrelid::regclass::text, NULL, attacl, attname
      FROM pg_attribute WHERE attrelid = to_regclass(%(name)s) AND NOT attisdropped
      UNION ALL
      SELECT 'FUNCTION', oid::regprocedure::text, proowner,
        coalesce(proacl, acldefault('f', proowner)), NULL
      FROM pg_proc WHERE oid = to_regprocedure(%(name)s || '(record)')),
    granted AS (
      SELECT *, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS who
      FROM objects, aclexplode(rights))"""

# With each grant comes its column, if it has one, which the successor may lack.
_GRANTS = f"""{_OBJECTS}
    SELECT concat('GRANT ', privilege_type, ' (' || quote_ident(attname) || ')', ' ON ', kind, ' ',
      name, ' TO ', who, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), attname
    FROM granted"""

# Default privileges would give back what had been revoked.
_REVOCATIONS = f"""{_OBJECTS}
    SELECT DISTINCT concat('REVOKE ALL ON ', kind, ' ', name, ' FROM ', who) FROM granted"""

# Even CREATE OR REPLACE VIEW resets options such as security_invoker.
_PROPERTIES = f"""{_OBJECTS}
    SELECT concat('ALTER ', kind, ' ', name, ' OWNER TO ', owner::regrole)
    FROM objects WHERE owner IS NOT NULL
    UNION ALL
    SELECT concat('ALTER TABLE ', oid::regclass, ' SET (', array_to_string(reloptions, ', '), ')')
    FROM pg_class WHERE oid = to_regclass(%(name)s) AND reloptions IS NOT NULL
    UNION ALL
    SELECT concat('COMMENT ON ', CASE relkind WHEN 'v' THEN 'VIEW ' ELSE 'TABLE ' END,
      oid::regclass, ' IS ', quote_nullable(obj_description(oid, 'pg_class')))
    FROM pg_class WHERE oid = to_regclass(%(name)s)"""

_INDEXES = """
    SELECT coalesce('ALTER TABLE ' || conrelid::regclass || ' ADD CONSTRAINT '
      || quote_ident(conname) || ' ' || pg_get_constraintdef(oid), pg_get_indexdef(indexrelid))
    FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND contype IN ('p', 'u', 'x')
    WHERE indrelid = to_regclass(%(name)s) AND indisvalid"""
_KIND = "SELECT relkind, relrowsecurity FROM pg_class WHERE oid = to_regclass(%(name)s)"


class ReplacingSession(DriverSession):
    @contextmanager
    def keeping_rights(self, name: Name) -> Iterator[None]:
        properties, grants = self._about(name, _PROPERTIES), self._about(name, _GRANTS)
        yield
        if not grants:  # nothing had this name
            return
        for [statement] in properties:
            self.execute(statement)
        if set(self._about(name, _GRANTS)) != set(grants):
            columns = {None, *self._column_types(name)}
            kept = [grant for grant in grants if grant[1] in columns]
            for statement, *_ in (*self._about(name, _REVOCATIONS), *kept):
                self.execute(statement)

    def fits_in_place(self, statements: Sequence[str]) -> bool:
        errors = psycopg.errors
        try:
            with self._connection.transaction(force_rollback=True):
                for statement in statements:
                    self.execute(statement)
        except (errors.InvalidTableDefinition, errors.InvalidFunctionDefinition):
            return False
        return True

    def _columns_sql(self, name: Name) -> str:
        return (
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = to_regclass({self.literal(self.quoted(*name))}) "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )

    def _indexes(self, name: Name) -> list[str]:
        return [statement for [statement] in self._about(name, _INDEXES)]

    def _can_refill(self, name: Name, old: Types, draft: Name, new: Types) -> bool:
        """Emptying a foreign table would empty one in another database."""
        [(kind, _)] = self._about(name, _KIND)
        return kind != "f" and super()._can_refill(name, old, draft, new)

    def _refill(self, name: Name, draft: Name, columns: Sequence[str]) -> None:
        [(kind, _)], table = self._about(name, _KIND), self.quoted(*name)
        self.execute(f"TRUNCATE {'ONLY ' * (kind == 'r')}{table}")
        rows = self.quoted(*draft)
        insert = f"INSERT INTO {table} OVERRIDING SYSTEM VALUE SELECT * FROM {rows}"
        # Row security may hide rows from a count of the table itself.
        if [self._connection.execute(insert).rowcount] != self.row(f"SELECT COUNT(*) FROM {rows}"):
            raise self._lossy(name)

    def _supplant(self, name: Name, draft: Name, indexes: Sequence[str]) -> None:
        [(_, has_policies)] = self._about(name, _KIND)
        if has_policies:
            raise NeuromineError(
                f'"{name[-1]}" has row security, which a table with other columns would lose. '
                "Choose another name, or drop the table."
            )
        with self.keeping_rights(name):
            super()._supplant(name, draft, indexes)

    def _about(self, name: Name, query: str) -> list[tuple[Any, ...]]:
        return [*self._connection.execute(query, {"name": self.quoted(*name)})]
