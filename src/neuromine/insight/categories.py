"""The categories of a model with `overlap` layers, as rules in the user's names and units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.errors import NeuromineError, printable
from neuromine.insight.boxes import Boxes
from neuromine.insight.monitors.case import answer_layers
from neuromine.insight.summary import number_text
from neuromine.model import Model
from neuromine.network.layers import Floats

Row = dict[str, Any]
MIN_ROWS, SHOWN = 5, 20
_CONDITIONS_SHOWN = 4
_CONDITION = pa.struct(
    {"column": pa.string(), "text": pa.string(), "low": pa.float64(), "high": pa.float64()}
)
_RULES = pa.schema(
    {
        "target": pa.string(),
        "voter": pa.int64(),
        "category": pa.int64(),
        "rows": pa.float64(),
        "rule": pa.string(),
        "predicted": pa.string(),
        "share": pa.float64(),
        "mean": pa.float64(),
        "conditions": pa.list_(_CONDITION),
    }
)


@dataclass(frozen=True, repr=False)
class CategoryRules:
    """`rules` has a row for each category listed, by target and voter, and then largest first.

    `counts` gives how many categories each target's voters have, listed or not.
    """

    rules: pa.Table
    counts: dict[str | None, list[int]]
    voter: int | None
    min_rows: int
    top: int | None

    def to_dict(self) -> dict[str, Any]:
        counts = [{"target": target, "categories": own} for target, own in self.counts.items()]
        return {"voters": counts, "min_rows": self.min_rows, "rules": self.rules.to_pylist()}

    def __repr__(self) -> str:
        parts, rules, is_cut = [], self.rules.to_pylist(), False
        for target, counts in self.counts.items():
            for voter in [self.voter] if self.voter else range(1, len(counts) + 1):
                own = [row for row in rules if (row["target"], row["voter"]) == (target, voter)]
                shown = own[: self.top or SHOWN]
                heading = f"{len(shown):,} of {counts[voter - 1]:,} categories"
                heading += f" for {target}" * (target is not None)
                heading += f", from voter {voter} of {len(counts)}" * (len(counts) > 1)
                width = max((len(str(row["category"])) for row in shown), default=0)
                lines = [f"  {row['category']:>{width}}  {_line(row)}" for row in shown]
                parts.append(
                    "\n".join(printable(x).replace("\n", "\\n") for x in [heading, *lines])
                )
                is_cut |= len(shown) < counts[voter - 1]
        notes = ["A row counts for the category that it chose, even from outside its ranges."]
        if any(len(row["conditions"]) > _CONDITIONS_SHOWN for row in rules):
            notes.append("The narrowest conditions come first; --json has them all.")
        if is_cut:
            notes.append(f"--top lists more, and --min-rows those of under {self.min_rows} rows.")
        return "\n\n".join([*parts, "\n".join(notes)])


def brief_rule(conditions: list[str]) -> str:
    more = len(conditions) - _CONDITIONS_SHOWN
    return ", ".join(conditions[:_CONDITIONS_SHOWN]) + f" and {more} more" * (more > 0) or "any row"


def _line(row: Row) -> str:
    rule = brief_rule([condition["text"] for condition in row["conditions"]])
    if row["rows"] is None:
        return rule
    rows = f"{row['rows']:,.0f} row" + "s" * (round(row["rows"]) != 1)
    if row["share"] is not None:
        return f"{rule} -> {row['predicted']}, {row['share']:.0%} of {rows}"
    return (
        f"{rule} -> {rows}" if row["mean"] is None else f"{rule} -> {row['predicted']}, over {rows}"
    )


def category_layers(model: Model) -> list[int]:
    return [i for i, layer in enumerate(model.network.layers) if layer.rule == "overlap"]


def winners_of(model: Model, overlaps: int) -> list[int]:
    """The layers that choose among these categories."""
    layers = enumerate(model.network.layers)
    return [i for i, x in layers if x.activation == "winner" and overlaps in x.sources]


def category_rules(
    model: Model, *, voter: int | None = 1, min_rows: int = MIN_ROWS, top: int | None = None
) -> CategoryRules:
    """The rules of one `voter` for each target, or with None of all; at most `top` of each.

    They are read from the weights, and need no rows. A category of few rows would give those rows
    away, so it needs `min_rows` to be listed.
    """
    if not (layers := category_layers(model)):
        raise NeuromineError(
            "This model has no categories. Train one with --algorithm art or artmap."
        )
    if top is not None and top < 1:
        raise NeuromineError(f"top must be at least 1, not {top}.")
    rules, counts = list[Row](), dict[str | None, list[int]]()
    for layer in layers:
        target, outcomes = outcomes_of(model, layer)
        counts.setdefault(target, []).append(len(outcomes))
        if voter not in (None, number := len(counts[target])):
            continue
        boxes = Boxes(model, layer)
        places = [
            i for i, own in enumerate(outcomes) if round(own.get("rows", min_rows)) >= min_rows
        ]
        for place in sorted(places, key=lambda place: -outcomes[place].get("rows", 0))[:top]:
            conditions = boxes.conditions(place)
            rules.append(
                {"target": target, "voter": number, "category": place + 1, **outcomes[place]}
                | {"rule": ", ".join(each.text for each in conditions) or "any row"}
                | {"conditions": [each._asdict() for each in conditions]}
            )
    if voter is not None and not 1 <= voter <= (most := min(map(len, counts.values()))):
        raise NeuromineError(f"There is no voter {voter}. They run from 1 to {most}.")
    return CategoryRules(pa.Table.from_pylist(rules, _RULES), counts, voter, min_rows, top)


def outcomes_of(model: Model, overlaps: int) -> tuple[str | None, list[Row]]:
    """The target that these categories answer for, and what is known of each one's rows.

    That is the clusters' counts, or the weights from their winners to a layer that an answer reads.
    """
    layers = model.network.layers
    size, winners = layers[overlaps].size, winners_of(model, overlaps)
    for target, answer in zip(model.targets, answer_layers(model), strict=True):
        if model.clusters and answer in winners:
            return None, [{"rows": rows} for rows in model.clusters.counts[:size]]
        for index in layers[answer].sources:
            if any(layers[index].sources == (winner,) for winner in winners):
                nodes = dict(enumerate(layers[index].labels))
                field = model.network.matrix(index).T[:size]
                return target.name, list(_answers(target, field, nodes)) or [{}] * size
    return None, [{}] * size


def _answers(target: Column, field: Floats, nodes: dict[int, str]) -> Iterator[Row]:
    """A node for each class has its rows; or the first has a quantity, and the second its rows."""
    coding = target.coding
    if isinstance(coding, StateCoding) and field.shape[1] == len(coding.states):
        for counts in field:
            best, rows = int(counts.argmax()), float(counts.sum())
            share = float(counts[best] / rows) if rows else None
            yield {"rows": rows, "predicted": coding.states[best], "share": share}
    elif isinstance(coding, NumberCoding) and nodes.get(1) == "rows":
        for scaled, rows in field[:, :2].tolist():
            mean = scaled * coding.scale + coding.centre
            yield {"rows": rows, "predicted": number_text(mean), "mean": mean}
