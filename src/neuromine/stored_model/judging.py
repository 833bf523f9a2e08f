"""How good a stored model is."""

from typing import Any

from neuromine.databases.sources import (
    Reading,
)
from neuromine.insight.accuracy import Evaluation, evaluate
from neuromine.stored_model.handle import Handle


class Judging(Handle):
    def evaluate(self, source: Any = None, *, nested: Any = None, **reading: Any) -> Evaluation:
        """The scores on the holdout or, given a source, on its rows."""
        if source is None:
            return Evaluation.from_dict(self.record.scores)
        found = self._cases(source, nested, Reading(**reading), targets=True)
        return evaluate(self.model, found.table, f"rows of {found.description}")
