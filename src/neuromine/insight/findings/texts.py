"""One row's reasons and what-ifs as plain text."""

import pyarrow as pa

from neuromine.insight.summary import aligned, number_text, shortened


def amount_text(value: float, is_probability: bool, *, signed: bool = False) -> str:
    text = f"{abs(value):.1%}" if is_probability else number_text(abs(value))
    return ("-" if value < 0 else "+" * signed) + text


def reasons_text(rows: pa.Table, prefix: str, most: int, *, classes: bool) -> str:
    """The first rows' reasons, beside the first source column."""
    names = rows.schema.names
    first = names.index(f"{prefix}prediction")
    lines = []
    for row in rows[:most].to_pylist():
        prediction, average, *reasons, _ = list(row.values())[first:]
        shown = (
            f"{column} = {shortened('NULL' if value is None else value, 20)} "
            f"({amount_text(effect, classes, signed=True)})"
            for column, value, effect in zip(*[iter(reasons)] * 3, strict=True)
        )
        of = f" {row[names[first - 1]]}" if classes else ""
        amounts = (amount_text(prediction, classes) + of, amount_text(average, classes))
        lines.append([str(row[names[0]]), *amounts, *shown])
    count = (len(names) - first - 3) // 3
    heading = [names[0], "prediction", "average", *(f"reason {i + 1}" for i in range(count))]
    note = f"The first {most} of {len(rows):,} rows" if len(rows) > most else "All rows"
    table = aligned([heading, *lines], left=len(heading), indent="")
    return f"{table}\n{note}. Keep everything with --out FILE or --into TABLE."


def what_if_text(lines: pa.Table) -> str:
    rows = lines.to_pylist()
    classes = rows[0]["state"] is not None
    heading = ["column", "was", "value", f"P({rows[0]['state']})" if classes else "prediction"]
    if of_clusters := "cluster" in rows[0]:
        heading[3:] = ["cluster", "distance"]
    cells = [
        [
            row["column"],
            row["was"] or "",
            row["value"] or "",
            *[str(row.get("cluster"))] * of_clusters,
            amount_text(row["prediction"], classes),
            amount_text(row["change"], classes, signed=True) if number else "",
            "outside the training range" * row["outside_training"],
        ]
        for number, row in enumerate(rows)
    ]
    return aligned([[*heading, "change", ""], *cells], left=3, indent="")
