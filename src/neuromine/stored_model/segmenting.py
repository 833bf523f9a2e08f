"""The segments that a model with no target has found."""

from typing import Any

from neuromine.errors import NeuromineError
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.clusters.features import unused_columns
from neuromine.insight.clusters.membership import Membership, needs_clusters
from neuromine.insight.clusters.segments import Segments, describe
from neuromine.stored_model.handle import Handle


class Segmenting(Handle):
    def segments(self, source: Any = None, *, nested: Any = None, **reading: Any) -> Segments:
        """Each segment in words and numbers, as it was at training or as it is in `source`.

        A source's other columns describe the segments too, though the model does not read them.
        """
        needs_clusters(self.model, self.record.label)
        if source is None:
            if kept := Evaluation.from_dict(self.record.scores).segments:
                return kept
            raise NeuromineError(f"{self.record.label} keeps no descriptions. Give a SOURCE.")
        found, sampled = self._sample_of(source, self._reading(reading))
        if not len(found.table):
            raise NeuromineError(f"{found.description} has no rows.")
        children = self._children(nested, self._reading(reading))
        cases = self.model.completed(found.typed_like(self.model.columns), children)
        unused = unused_columns(self.model, found.typed().table)
        return describe(
            Membership(self.model, cases), "sampled rows" if sampled else "rows", unused
        )
