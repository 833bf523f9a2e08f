"""A model as one SELECT, for any of several engines."""

from neuromine.export.sql.derived import Child
from neuromine.export.sql.dialects import DIALECTS, dialect_named
from neuromine.export.sql.scoring import Scoring
from neuromine.export.sql.shapes import Engine

__all__ = ["DIALECTS", "Child", "Engine", "Scoring", "dialect_named"]
