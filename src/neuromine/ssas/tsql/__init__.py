"""A T-SQL SELECT in another engine's dialect, by sqlglot, which is slow to import."""

from neuromine.ssas.tsql.query import NotTSQLError, translate, would_be_misread

__all__ = ["NotTSQLError", "translate", "would_be_misread"]
