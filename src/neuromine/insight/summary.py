"""Models as plain text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import (
    Change,
    ClusterCoding,
    Column,
    CycleCoding,
    Lag,
    Memory,
    NumberCoding,
    StateCoding,
)
from neuromine.databases.record import Record
from neuromine.errors import listed, printable
from neuromine.model import Model, Prediction
from neuromine.network.layers import Network

_LONGEST_CELL = 60


def aligned(rows: Iterable[Sequence[str]], left: int = 1, indent: str = "  ") -> str:
    """Rows in columns. The first `left` are flush left; the rest, being numbers, flush right."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [min(_LONGEST_CELL, max(map(len, column))) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(indent + line.rstrip() for line in lines)


def shortened(text: str, most: int, *, is_list: bool = False) -> str:
    """Long names often differ only at the end, so the cut is in the middle.

    A list is cut at its end, as the halves of two items would read as one.
    """
    tail = most // 3 if most > 20 and not is_list else 0
    return text if len(text) <= most else f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"


def fields_as_dict(result: Any) -> dict[str, Any]:
    """A result's fields, with each table as a list of its rows."""
    return {k: v.to_pylist() if isinstance(v, pa.Table) else v for k, v in vars(result).items()}


def role_name(role: str, also_input: bool) -> str:
    return "predict" if role == "target" and also_input else role


def number_text(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def input_names(model: Model) -> list[str]:
    """Context units are part of the network, and no inputs to its reader."""
    return [c.name for c in model.encoder.columns if not isinstance(c.origin, Memory)]


def training_text(record: Record, model: Model) -> str:
    heading = f"{record.label}, trained in {record.seconds:.1f} s on {record.created_at:%Y-%m-%d}"
    facts = aligned(training_facts(record, model), left=2)
    suspects = "".join(f"\n{printable(suspect['text'])}" for suspect in record.suspects)
    return printable(heading) + "\n" + facts + "\n" * bool(suspects) + suspects


def training_facts(record: Record, model: Model) -> list[list[str]]:
    """What was read, used and left out, and what came of it."""
    rows = f"{record.rows_read:,} read, {record.rows_trained:,} trained on, "
    first = " of them first" * record.learned_holdout
    rows += f"{record.rows_held_out:,}{first} held out, {record.rows_skipped:,} skipped"
    differenced = any(isinstance(column.origin, Change) for column in model.columns)
    lacking = ", or ".join(["no target"] * (not model.clusters) + ["no row before"] * differenced)
    lacking = "too early, or no target" if record.request.get("window") else lacking
    inputs = input_names(model)
    facts = [
        ["Source", record.source],
        ["Rows", rows + f" ({lacking})" * bool(record.rows_skipped)],
        *(["Target", _target_text(model, prediction)] for prediction in model.predictions),
        ["Inputs", f"{len(inputs)}: {listed(inputs, 6)}"],
    ]
    left_out = sorted(
        (c for c in model.columns if c.role in ("key", "ignored")), key=lambda c: c.reason
    )
    for reason, columns in groupby(left_out, key=lambda column: column.reason):
        facts.append(["Left out", f"{listed(column.name for column in columns)} ({reason})"])
    facts += [["Note", f"{c.name} is {c.reason}"] for c in model.encoder.columns if c.reason]
    facts.append(["Network", f"{record.algorithm}, {_size_text(model.network)}"])
    copies = ["Some weights are copies of training rows, which the store now holds."]
    return facts + [["Note", note] for note in (*record.notes, *copies * record.holds_rows)]


def _target_text(model: Model, prediction: Prediction) -> str:
    if model.clusters:
        return f"none: it finds {coding_text(model.targets[0])}"
    if prediction.is_basket:
        items = model.labels[prediction.name].to_pylist()
        return f"{prediction.name}: {len(items)} items ({listed(items, 4)})"
    return f"{prediction.name}: {coding_text(model.targets[prediction.targets[0]])}"


def _size_text(network: Network) -> str:
    members = {layer.member for layer in network.layers} - {None}
    committee = f"{len(members)} members, " * (len(members) > 1)
    knots = f" and {network.n_knots:,} knots" * bool(network.n_knots)
    context = f"{len(network.context)} context units, " * bool(len(network.context))
    return f"{committee}{context}{network.n_weights:,} weights{knots}"


def coding_text(column: Column) -> str:
    coding, reason = column.coding, f" ({column.reason})" * bool(column.reason)
    if isinstance(coding, ClusterCoding):
        count = sum(state != "0" for state in coding.states)
        rest = ", and 0 for a row in none" * (count < len(coding.states))
        return f"{count:,} cluster{'s' * (count != 1)}{rest}"
    if isinstance(coding, StateCoding):
        states = listed(("NULL" if state is None else state for state in coding.states), 4)
        noun = "classes" if column.role == "target" else "states"
        return (
            f"{len(coding.states)} {noun} ({states})"
            + ", and the rest" * bool(coding.other_count)
            + f", as a {coding.code}" * (coding.code != "one-hot")
            + reason
        )
    if isinstance(coding, CycleCoding):
        return f"a cycle of {coding.period:g}" + ", or NULL" * coding.missing + reason
    if not isinstance(coding, NumberCoding):
        return column.reason
    if isinstance(column.origin, Lag) and column.origin.is_anchor:
        text = f"the series' {column.origin.form}, which is restored to the forecast"
    elif column.kind in ("moment", "time"):
        text = ", ".join(["a trend", *(f"the time of {cycle}" for cycle in coding.cycles)])
    else:
        text = f"a quantity from {number_text(coding.least)} to {number_text(coding.most)}"
    text += ", by its logarithm" * (coding.log_shift is not None)
    return text + ", or NULL" * coding.missing + reason


def _setting_text(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name} = {_setting_text(own)}" for name, own in value.items())
    if isinstance(value, list):
        return listed(value) or "none"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def structure_text(record: Record, model: Model) -> str:
    """Each column and layer, and the settings."""
    columns = [
        [c.name, c.role, c.type, coding_text(c)]
        for c in model.columns
        if not isinstance(c.origin, Memory)
    ]
    layers = [
        [
            layer.name,
            layer.rule,
            listed(dict.fromkeys(layer.activations)),
            f"{layer.size:,}",
            f"{layer.n_weights:,}",
        ]
        for layer in model.network.layers
        if not layer.member
    ]
    alike = " (the first member's; the others are alike)" * any(
        layer.member for layer in model.network.layers
    )
    settings = [
        [f"{name} {part}".strip(), _setting_text(own)]
        for name, value in record.settings.items()
        for part, own in (value if isinstance(value, dict) else {"": value}).items()
    ]
    return "\n\n".join(
        [
            "Columns\n" + aligned([["name", "role", "type", "coded as"], *columns], left=4),
            f"Layers{alike}\n"
            + aligned([["name", "rule", "activation", "nodes", "weights"], *layers], left=3),
            "Settings\n" + aligned(settings, left=2),
        ]
    )


def listing_text(listing: pa.Table) -> str:
    rows = [
        [
            f"{r['name']}@{r['version']}",
            r["algorithm"],
            r["targets"] or "-",
            r["score"],
            f"{r['created_at']:%Y-%m-%d %H:%M}",
            f"{r['rows_trained']:,}",
        ]
        for r in listing.to_pylist()
    ]
    heading = ["model", "algorithm", "target", "score", "trained (UTC)", "rows"]
    return aligned([heading, *rows], left=5, indent="")


def preview_text(rows: pa.Table, n_rows: int, model: Model, most: int) -> str:
    """The first rows' predictions, beside the first source column."""
    first = rows.num_columns - 1 - len(model.measures) - sum(map(len, model.outputs.values()))
    wanted = [0]
    for prediction in model.predictions:
        wanted += range(first, first + len(prediction.names[:2]))
        first += len(prediction.names)
    part = rows.select([*wanted, *range(first, rows.num_columns)])[:most]
    note = f"The first {len(part)} of {n_rows:,} rows" if n_rows > len(part) else "All rows"
    note += ", and some columns. Keep everything with --out FILE or --into TABLE."
    return f"{rows_text(part)}\n{note}"


def rows_text(rows: pa.Table) -> str:
    cells = [
        ["" if v is None else number_text(v) if isinstance(v, float) else str(v) for v in row]
        for row in zip(*(column.to_pylist() for column in rows.columns), strict=True)
    ]
    return aligned([rows.schema.names, *cells], left=rows.num_columns, indent="")


def predictions_text(n_rows: int, warnings: Counter[str], column: str, where: str) -> str:
    """How many rows were scored, and in how many something was new to the model."""
    text = f"Wrote {n_rows:,} rows to {where}." if where else f"Scored {n_rows:,} rows."
    if warnings:
        text += (
            f" {warnings.total():,} held something that training did not, most often in "
            f'{warnings.most_common(1)[0][0]}: see the column "{column}".'
        )
    return printable(text)
