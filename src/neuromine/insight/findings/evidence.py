"""The rows that findings rest on, and what training learned about them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.databases.record import Record
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.metrics import loss_name
from neuromine.insight.scores import NO_SKILL


class Evidence(NamedTuple):
    """A model's cases. `unseen` marks those known not to have been trained on, if any are."""

    record: Record
    cases: pa.Table
    unseen: NDArray[np.bool_] | None = None
    notes: Sequence[str] = ()  # if the cases are a sample

    @property
    def twins(self) -> list[list[str]]:
        """Pairs of columns that repeat each other."""
        return [columns for columns in self._duplicates if columns]

    @property
    def has_copies(self) -> bool:
        return not all(self._duplicates)

    @property
    def _duplicates(self) -> list[list[str]]:
        return [each["columns"] for each in self.record.suspects if each["kind"] == "duplicate"]

    @property
    def group_by(self) -> str | None:
        return self.record.split["group_by"]

    @property
    def order_by(self) -> str | None:
        return self.record.split["order_by"]

    def tested_loss(self, target: str) -> float | None:
        """The most that the log loss or squared error on new rows can be, going by the holdout."""
        scores = Evaluation.from_dict(self.record.scores).targets.get(target)
        if not scores or not self.record.rows_held_out:
            return None
        metrics, margin = scores.metrics, scores.margins[NO_SKILL]
        if margin is None:  # too few groups to tell
            return None
        most = (metrics[loss_name(metrics)] or 0.0) + margin
        return most**2 if "rmse" in metrics else most
