"""A model as one SELECT. There is one compiler; a dialect lists its engine's differences."""

from neuromine.export.sql.dialects import DIALECTS, dialect_named
from neuromine.export.sql.scoring import Scoring

__all__ = ["DIALECTS", "Scoring", "dialect_named"]
