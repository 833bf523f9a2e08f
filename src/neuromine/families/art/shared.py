"""What ART and ARTMAP share: settings, codings, and the layers that choose a category."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column, NumberCoding
from neuromine.cases.roles import Assigned
from neuromine.cases.values import as_numbers
from neuromine.errors import NeuromineError
from neuromine.families.art.features import tops_of
from neuromine.families.base import Family, Fraction
from neuromine.families.prototypes import one_each
from neuromine.kernels.codes import WINNER_TOLERANCE
from neuromine.kernels.resonance import TIE
from neuromine.network.layers import Floats, Layer, Links
from neuromine.settings import Whole, setting

# Choices are scaled up by this, so that a `winner` sees the same ties as learning did.
CHOICE_SCALE = round(WINNER_TOLERANCE / TIE)


@dataclass(eq=False, repr=False, kw_only=True)
class Resonant(Family):
    adjustable: ClassVar[tuple[str, ...]] = (*Family.adjustable, "vigilance", "max_categories")

    learning_rate: float = setting(
        1.0,
        Fraction(zero=False),
        "How far a category moves to take in a row. 1 is fast learning: all the way.",
    )
    max_categories: int = setting(
        5_000, Whole(1, 1_000_000), "Growth past this many categories stops with an error."
    )

    @property
    def takes_values_as_given(self) -> bool:
        return self.encoding == "none"

    @property
    def streams(self) -> bool:
        """A stream's rows are rounded, so at a vigilance of 1 none would match its own category."""
        return vars(self)["vigilance"] != 1 or vars(self).get("rule") == "art1"

    @property
    def streams_in_order(self) -> bool:
        return True

    def code(self, table: pa.Table, assigned: Sequence[Assigned]) -> tuple[Column, ...]:
        """A constant counts in every match, so values that are taken as given keep it."""
        columns = super().code(table, assigned)
        numbers = {c.name for c, _ in assigned if c.role == "input" and c.kind == "number"}

        def kept(column: Column) -> Column:
            if column.name not in numbers or column.coding:
                return column
            [value] = as_numbers(table[column.name][:1]).tolist()
            coding = NumberCoding(0.0, 1.0, 0.0, 1.0, value, value, value)
            wanted = value in (0, 1) or (self.encoding == "none" and 0 < value < 1)
            return replace(column, role="input", reason="", coding=coding) if wanted else column

        return tuple(map(kept, columns)) if self.takes_values_as_given else columns

    def runaway(self, vigilance: float, rows: int, advice: str) -> NeuromineError:
        return NeuromineError(
            f"At a vigilance of {vigilance:g} the categories passed {self.max_categories:,} after "
            f"{rows:,} rows, and were still growing. {advice} Or raise max_categories."
        )


def overlap_layer(name: str, features: int, templates: Floats) -> Layer:
    """|I ∧ w| for each category."""
    return Layer(name, len(templates), "overlap", (features,), Links.of(templates))


def choice_links(templates: Floats, choice: float) -> Links:
    """|I ∧ w| / (choice + |w|), from the overlaps. It is always under `CHOICE_SCALE`."""
    return one_each(CHOICE_SCALE / (choice + templates.sum(axis=1)))


def best_match_layer(name: str, overlaps: int, size: int, weight: float, bias: float) -> Layer:
    """bias - weight * the greatest overlap."""
    links = Links.of(np.full((1, size), -weight))
    return Layer(name, 1, "least", (overlaps,), links, np.array([bias]), labels=(name,))


def has_points(templates: Floats, features: Layer) -> bool:
    """Whether some box is a single point, which is a copy of a row."""
    return bool((templates.sum(axis=1) > tops_of(features).sum() - 1e-9).any())
