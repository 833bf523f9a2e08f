"""A stored model, and the course of its training, for people to read."""

from dataclasses import asdict
from typing import Any

import pyarrow as pa

from neuromine.databases.schema import STEPS, WEIGHT_LOG
from neuromine.insight import summary
from neuromine.stored_model.explaining import Explaining
from neuromine.stored_model.judging import Judging


class Showing(Judging, Explaining):
    def steps(self) -> pa.Table:
        """The learning and testing error after each pass over the rows."""
        steps = self._store.rows(STEPS, self.record)
        return steps.sort_by([(name, "ascending") for name in STEPS.key[1:]])

    def weight_log(self) -> pa.Table:
        log = self._store.rows(WEIGHT_LOG, self.record)
        return log.sort_by([(name, "ascending") for name in ("step", "to_node", "from_node")])

    def summary(self) -> str:
        """What `neuromine train` prints."""
        return f"{summary.training_text(self.record, self.model)}\n\n{self.evaluate()}"

    def show(self) -> str:
        """The summary, then every column, layer and setting."""
        return f"{self.summary()}\n\n{summary.structure_text(self.record, self.model)}"

    def to_dict(self) -> dict[str, Any]:
        """The facts of `show`, ready for JSON."""
        return asdict(self.record) | {
            "created_at": self.record.created_at.isoformat() + "Z",
            "metrics": self.evaluate().metrics,
            "weights": self.network.n_weights,
            "knots": self.network.n_knots,
            "left_out": self.left_out,
            "columns": [asdict(column) for column in self.model.columns],
            "outputs": self.model.outputs,
        }

    def __repr__(self) -> str:
        return self.summary()
