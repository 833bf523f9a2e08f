"""All that `explain` finds, as tables, text and charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Memory
from neuromine.errors import NeuromineError, listed
from neuromine.insight.clusters.segments import segment_name
from neuromine.insight.findings.discrimination import discriminate, sides_of
from neuromine.insight.findings.effects import MOST_PAIRED, effects, interactions
from neuromine.insight.findings.explanation_text import explanation_text
from neuromine.insight.findings.importance import importance
from neuromine.insight.findings.probe import Attribute, Probe
from neuromine.insight.findings.scenarios import Scenarios
from neuromine.insight.intervals import FEWEST_GROUPS
from neuromine.insight.summary import fields_as_dict

MOST_CURVES = 12


class Findings:
    """A probe, and the test of each column against noise, which is made once."""

    def __init__(self, probe: Probe) -> None:
        if probe.outcome.is_measure:
            raise NeuromineError(
                f'"{probe.outcome.target.name}" is a measure, and no target. To see what makes it '
                "high for a row, use `reasons` or `what-if` with that --target."
            )
        self.probe = probe
        self._pairs: dict[int, pa.Table] = {}

    @cached_property
    def importance(self) -> pa.Table:
        return importance(self.probe)

    @cached_property
    def real(self) -> list[Attribute]:
        """The columns that matter, strongest first."""
        names = self.importance.filter(self.importance["finding"])["column"].to_pylist()
        found = map(self.probe.attribute, names)
        # A memory's values mean nothing to a reader.
        return [each for each in found if not isinstance(each.column.origin, Memory)]

    def discrimination(self, first: Any, second: Any, given: Mapping[str, Any]) -> pa.Table:
        sides = sides_of(self.probe, first, second)
        return discriminate(self.probe, sides, given, {each.name for each in self.real})

    def interactions(self, state: Any) -> pa.Table:
        number = self.probe.outcome.state_number(state)
        if number not in self._pairs:
            self._pairs[number] = interactions(self.probe, self.real[:MOST_PAIRED], number)
        return self._pairs[number]

    @cached_property
    def opening(self) -> "Explanation":
        """The `overview` of the usual two sides."""
        return self.overview(None, None, {})

    @cached_property
    def scenarios(self) -> Scenarios:
        return Scenarios(self.probe, self.importance["column"].to_pylist())

    def explanation(self, first: Any, second: Any, given: Mapping[str, Any]) -> "Explanation":
        probe, sides = self.probe, sides_of(self.probe, first, second)
        state = sides.states[0] if sides.states else 0
        return replace(
            self.overview(first, second, given),
            effects=effects(probe, self.real[:MOST_CURVES], state),
            interactions=only_findings(interactions(probe, self.real[:MOST_PAIRED], state)),
        )

    def overview(self, first: Any, second: Any, given: Mapping[str, Any]) -> "Explanation":
        """With no effects or interactions, which take as long again."""
        probe, outcome = self.probe, self.probe.outcome
        sides = sides_of(probe, first, second)
        state = sides.states[0] if sides.states else 0
        unseen = probe.evidence.unseen
        return Explanation(
            target=outcome.target.name,
            subject=outcome.subject(state),
            is_probability=bool(outcome.states),
            sides=sides.labels,
            given={name: str(value) for name, value in given.items()},
            rows=len(probe.evidence.cases),
            was_tested=bool(probe.evidence.record.rows_held_out),
            rows_unseen=0 if unseen is None else int(np.count_nonzero(unseen)),
            importance=self.importance,
            discrimination=only_findings(self.discrimination(first, second, given)),
            effects=effects(probe, [], state),
            interactions=interactions(probe, [], state),
            kinds={each.name: each.column.kind for each in self.real[:MOST_CURVES]},
            of_clusters=outcome.of_clusters,
            notes=[*probe.evidence.notes, *self._cautions],
        )

    @cached_property
    def _cautions(self) -> list[str]:
        """Or else a want of findings would seem to be the columns' fault."""
        probe = self.probe
        name, unseen = probe.evidence.group_by, probe.evidence.unseen
        if not name or unseen is None or probe.outcome.of_clusters:
            return []
        count = len(np.unique(probe.clusters[unseen]))
        text = f"The holdout has {count} value{'s' * (count > 1)} of {name}, and proves little."
        return [text] * (0 < count < FEWEST_GROUPS)


def only_findings(rows: pa.Table) -> pa.Table:
    return rows.filter(rows["finding"])


@dataclass(frozen=True, repr=False)
class Explanation:
    """`importance` has every column. The other tables hold only what can be told from noise."""

    target: str
    subject: str  # what the effects and interactions are on
    is_probability: bool
    sides: tuple[str, str]
    given: dict[str, str]
    rows: int
    rows_unseen: int
    was_tested: bool  # whether the model had a holdout
    importance: pa.Table
    discrimination: pa.Table
    effects: pa.Table
    interactions: pa.Table
    kinds: Mapping[str, str]
    of_clusters: bool = False
    notes: Sequence[str] = ()

    @property
    def matter(self) -> str:
        """What depends on the columns."""
        return "a row's segment" if self.of_clusters else self.target

    def to_dict(self) -> dict[str, Any]:
        return fields_as_dict(self)

    def figures(self) -> dict[str, Any]:
        from neuromine.insight.charts.findings import figures

        return figures(self)

    @property
    def headline(self) -> str:
        """The findings in a sentence or two."""
        return " ".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        """The main finding, and then what most favours each side."""
        names = only_findings(self.importance)["column"].to_pylist()
        if not names:
            return [f"No column's effect on {self.matter} can be told from noise."]
        text = f"{self.matter} depends most on {listed(names[:3])}."
        told = [text[0].upper() + text[1:] if self.of_clusters else text]
        for side in self.sides:
            rows = [r for r in self.discrimination.to_pylist() if r["favours"] == side]
            if rows:
                outcome = f"= {side}" if self.is_probability else _in_words(side)
                outcome = f"{self.target} {outcome}"
                if self.of_clusters:
                    pair = self.sides if side == self.sides[0] else self.sides[::-1]
                    outcome = " over ".join(segment_name(each).lower() for each in pair)
                value = (
                    _in_words(rows[0]["value"])
                    if rows[0]["value_low"] is not None
                    else f"= {rows[0]['value']}"
                )
                told.append(f"{rows[0]['column']} {value} most favours {outcome}.")
        return told

    @property
    def basis(self) -> str:
        return " ".join([*self.notes, self._how_tested])

    @property
    def _how_tested(self) -> str:
        if self.of_clusters:
            return f"This is how the model assigns rows, tried on {self.rows:,} of them."
        if self.rows_unseen:
            return (
                f"Columns were tested on the holdout: {self.rows_unseen:,} of {self.rows:,} rows."
            )
        if not self.was_tested:
            return (
                "Nothing was held out, so only a column that goes with the target by itself could "
                "pass. To test the others, train with a holdout."
            )
        return (
            f"The model may have learned from these {self.rows:,} rows, so a column had to show "
            "more than memory could explain."
        )

    def _repr_html_(self) -> str:
        from neuromine.insight.report.notebook import explanation_html

        return explanation_html(self)

    def __repr__(self) -> str:
        return explanation_text(self)


def _in_words(label: str) -> str:
    """A range's label, rounded for a sentence."""
    try:
        low, high = map(float, label.split(" - "))
    except ValueError:
        return f"= {label}"
    digits = max(0, 1 - int(np.floor(np.log10(high - low or 1.0))))
    ends = (
        f"{end:.{digits}f}".rstrip("0").rstrip(".") if digits else f"{end:.0f}"
        for end in (low, high)
    )
    return "from {} to {}".format(*ends)
