"""The columns of structures and models, as the schema rowsets list them."""

from collections.abc import Iterator, Sequence
from typing import Any

from neuromine.cases.columns import BucketCoding, Column
from neuromine.ssas.attributes import Trained
from neuromine.ssas.definitions import ModelColumn, StructureColumn

# OLE DB's DBTYPE numbers.
TYPE_CODES = {"LONG": 20, "DOUBLE": 5, "TEXT": 130, "DATE": 7, "BOOLEAN": 11, "TABLE": 136}
_TYPES = {"number": "DOUBLE", "moment": "DATE", "time": "DATE", "boolean": "BOOLEAN"}
_OF_ANY_TARGET = (
    "Predict,PredictProbability,PredictAdjustedProbability,PredictSupport,PredictStdev,"
    "PredictVariance,PredictNodeId"
)
Row = dict[str, Any]
Declared = tuple[Sequence[StructureColumn], Sequence[ModelColumn]]


def declaration_of(column: Column) -> StructureColumn:
    """A trained model's column, as a structure would declare it."""
    whole = column.kind == "number" and "int" in column.type
    content = "CONTINUOUS" if column.reads_numbers else "DISCRETE"
    content = "DISCRETIZED" if isinstance(column.coding, BucketCoding) else content
    return StructureColumn(
        column.name,
        "LONG" if whole else _TYPES.get(column.kind, "TEXT"),
        "KEY" if column.role == "key" else content,
    )


def declarations_of(trained: Trained) -> Declared:
    """For a model that `train` made, in no structure."""

    def usage(columns: Sequence[Column]) -> str:
        roles = {column.role for column in columns}
        if "target" in roles:
            return "PREDICT" if "input" in roles else "PREDICT_ONLY"
        return "KEY" if "key" in roles else "INPUT"

    declared, used = [], []
    for name, column in trained.scalars.items():
        if column.role != "ignored":
            declared.append(declaration_of(column))
            own = [each for each in trained.model.columns if each.name == name]
            used.append(ModelColumn(name, name, usage(own)))
    for name, table in trained.tables.items():
        inner, uses = [], []
        for each in table.names:
            if each == table.key:
                key_type = "LONG" if "int" in table.origin.key_type else "TEXT"
                inner.append(StructureColumn(each, key_type, "KEY"))
                uses.append(ModelColumn(each, each, "KEY"))
            else:
                own = [column for column, origin in table.origins if origin.value == each]
                inner.append(StructureColumn(each, "DOUBLE", declaration_of(own[0]).content))
                uses.append(ModelColumn(each, each, usage(own)))
        declared.append(StructureColumn(name, "TABLE", columns=tuple(inner)))
        items = [column for column in table.columns if column.basket]
        used.append(ModelColumn(name, name, usage(items), columns=tuple(uses)))
    return declared, used


def _described(column: StructureColumn, position: int, table: str | None) -> Row:
    details = ",".join(str(each) for each in (column.method, column.buckets) if each)
    return {
        "COLUMN_NAME": column.name,
        "ORDINAL_POSITION": position,
        "IS_NULLABLE": not (column.is_key or "NOT NULL" in column.flags),
        "DATA_TYPE": TYPE_CODES[column.type],
        "DISTRIBUTION_FLAG": column.distribution or None,
        "CONTENT_TYPE": column.content + f"({details})" * bool(details) or None,
        "MODELING_FLAG": ",".join(column.flags) or None,
        "IS_RELATED_TO_KEY": column.is_key,
        "RELATED_ATTRIBUTE": column.related_to,
        "CONTAINING_COLUMN": table,
    }


def structure_rows(columns: Sequence[StructureColumn], table: str | None = None) -> Iterator[Row]:
    for position, column in enumerate(columns, 1):
        yield _described(column, position, table)
        yield from structure_rows(column.columns, column.name)


def model_rows(
    declared: Sequence[StructureColumn], columns: Sequence[ModelColumn], table: str | None = None
) -> Iterator[Row]:
    by_name = {column.name: column for column in declared}
    for position, column in enumerate(columns, 1):
        source, predicted = by_name[column.source], column.is_predicted
        ranged = source.content in ("CONTINUOUS", "DISCRETIZED")
        scalar = _OF_ANY_TARGET + ",RangeMin,RangeMid,RangeMax" * ranged
        tables = "Predict,PredictAssociation," * bool(column.columns) + "PredictHistogram"
        yield _described(source, position, table) | {
            "COLUMN_NAME": column.name,
            "MODELING_FLAG": ",".join(column.flags) or None,
            "IS_INPUT": column.usage != "PREDICT_ONLY",
            "IS_PREDICTABLE": predicted,
            "PREDICTION_SCALAR_FUNCTIONS": scalar if predicted and not column.columns else None,
            "PREDICTION_TABLE_FUNCTIONS": tables if predicted else None,
            "SOURCE_COLUMN": column.source,
        }
        yield from model_rows(source.columns, column.columns, column.name)
