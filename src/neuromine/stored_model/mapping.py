"""Where a stored model puts rows: on a map's units, or in categories or segments."""

import dataclasses
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from neuromine.cases.tables import as_names
from neuromine.errors import NeuromineError, printable
from neuromine.families.kohonen.layers import SegmentedMap
from neuromine.insight.accuracy import Evaluation
from neuromine.stored_model.handle import Handle

if TYPE_CHECKING:
    from neuromine.insight.atlas import Atlas
    from neuromine.insight.maps import FeatureMap

_NO_PLANES = (
    "The component planes are left out, as some units are copies of rows. Train a smaller map, "
    "with --set shape, or give `neuromine map` --include-rows."
)


class Mapping(Handle):
    def map(
        self,
        source: Any = None,
        overlay: Any = None,
        *,
        nested: Any = None,
        include_rows: bool = False,
        **reading: Any,
    ) -> "FeatureMap":
        """The map, with the rows of `source` on it; by default, all of the training source's.

        `overlay` is a column of those rows, or several, whether or not the model uses them.
        Where units are copies of rows, the component planes need `include_rows`; so does the
        overlay on a unit that has one row.
        """
        from neuromine.insight.maps import map_of

        table, notes = None, list[str]()
        if not SegmentedMap.describes(self.network):
            raise NeuromineError(
                f"{self.record.label} is no map: its algorithm is {self.record.algorithm}. "
                "Train one with --algorithm kohonen."
            )
        try:
            table, notes = self._residents(source, nested, reading)
        except NeuromineError as error:
            if source is not None or as_names(overlay):
                raise
            notes.append(printable(f"The map is shown without rows. {error}"))
        drawn = map_of(self.model, table, overlay, include_rows=include_rows)
        assert drawn
        if self.record.holds_rows and not include_rows:
            drawn = dataclasses.replace(drawn, planes=[])
            notes.append(_NO_PLANES)
        return dataclasses.replace(drawn, notes=tuple(notes))

    def atlas(
        self, source: Any = None, *, layer: int | None = None, nested: Any = None, **reading: Any
    ) -> "Atlas":
        """Its units, categories or segments, with the rows of `source` or else of its training.

        `select` then describes any set of them. `layer` chooses among the atlas's `voters`.
        """
        from neuromine.insight.atlas import Atlas, has_cells

        if not has_cells(self.model):
            raise NeuromineError(
                f"{self.record.label} predicts a target, and has no map, segments or categories."
            )
        table, missing = None, ""
        try:
            table = self._residents(source, nested, reading)[0]
        except NeuromineError as error:
            if source is not None:
                raise
            missing = str(error)
        if table is not None and not len(table):
            table, missing = None, "The source has no rows."
        kept = Evaluation.from_dict(self.record.scores).segments
        return Atlas(self.model, self.record.settings, kept, table, layer, missing)

    def _residents(
        self, source: Any, nested: Any, reading: dict[str, Any]
    ) -> tuple[pa.Table, list[str]]:
        """The rows to place, and a note if they are a sample."""
        if source is None:
            replay = self._replay(None, nested, **reading)
            return replay.prepared.cases, replay.notes
        found, notes = self._sample_of(source, self._reading(reading))
        return self._cases(found, nested, self._reading(reading), targets=False).table, notes
