"""The rows that findings rest on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Evidence(NamedTuple):
    """A model's cases. `unseen` marks those known not to have been trained on, if any are."""

    cases: pa.Table
    unseen: NDArray[np.bool_] | None = None
    twins: Sequence[Sequence[str]] = ()  # columns that repeat each other
    group_by: str | None = None
    order_by: str | None = None
    has_copies: bool = False
    tested_loss: tuple[float, float] | None = None  # on the holdout at training, and its margin
