"""A stored model that fills in missing values."""

import dataclasses
from typing import Any

from neuromine.databases.sources import read_source
from neuromine.errors import NeuromineError
from neuromine.families.filling import completion_layer, filled_cells, with_filled
from neuromine.insight.completion import Completion, CompletionTest, complete, hide_and_fill
from neuromine.stored_model.handle import Handle, Location
from neuromine.stored_model.indexes import indexed_like


class Completing(Handle):
    def complete(
        self,
        source: Any,
        *,
        out: Location | None = None,
        into: str | None = None,
        replace: bool = False,
        prefix: str = "",
        nested: Any = None,
        **reading: Any,
    ) -> Completion:
        """`source` with the NULLs of the model's columns filled, and which those were.

        The result's `rows` are also written to the file `out` or the table `into`, as by `predict`.
        """
        completion_layer(self.model, self.record.label)
        self._check_destinations(source, out, into, replace)
        found = read_source(source, self._database, self._reading(reading))
        typed = found.typed_like(self.model.columns)
        cases = self.model.completed(typed, self._children(nested, self._reading(reading)))
        filled = filled_cells(self.model, self.model.encoder.bind(cases))
        result = complete(typed, filled, prefix)
        as_found = found.table if out is None else with_filled(found.table, filled)
        self._write(result.rows, as_found, out, into, replace)
        return dataclasses.replace(result, rows=indexed_like(result.rows, source))

    def evaluate_completion(
        self, source: Any = None, *, nested: Any = None, **reading: Any
    ) -> CompletionTest:
        """Hide known cells of the holdout, or of `source`, and score how they are filled."""
        completion_layer(self.model, self.record.label)
        if source is not None:
            found = self._cases(source, nested, self._reading(reading), targets=False)
            if not len(found.table):
                raise NeuromineError(f"{found.description} has no rows.")
            return hide_and_fill(self.model, found.table, "given rows")
        replay = self._replay(None, nested, **reading)
        if not len(replay.holdout):
            return hide_and_fill(self.model, replay.training, "training rows, which flatter it")
        changed = "" if replay.unchanged else " (its source has changed, so it may know some)"
        return hide_and_fill(self.model, replay.holdout, f"holdout{changed}")
