"""CALL: the stored procedures of Analysis Services. docs/dmx-system.md describes them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from neuromine.errors import suggestion
from neuromine.ssas import validation, viewer
from neuromine.ssas.objects import Objects
from neuromine.ssas.syntax import Procedure

PROCEDURES: dict[str, Callable[[Procedure, Objects, Mapping[str, Any]], pa.Table]] = {
    "SystemGetAccuracyResults": validation.accuracy,
    "SystemGetCrossValidationResults": validation.cross_validation,
    "SystemGetClusterAccuracyResults": partial(validation.accuracy, clusters=True),
    "SystemGetClusterCrossValidationResults": partial(validation.cross_validation, clusters=True),
    "GetModelAttributes": viewer.model_attributes,
    "GetAttributeScores": viewer.attribute_scores,
}


def call_procedure(
    statement: Procedure, objects: Objects, parameters: Mapping[str, Any]
) -> pa.Table:
    """Only the last part of the name counts: scripts put various assemblies before it."""
    name = statement.name
    for known, procedure in PROCEDURES.items():
        if known.casefold() == name.last.casefold():
            return procedure(statement, objects, parameters)
    if name.last.casefold().startswith("getcluster"):
        raise name.place.error(
            f"There is no {name.last} here. A model's .CONTENT describes each cluster, and "
            "GetAttributeScores('model', 'cluster', 1, 2) tells two apart."
        )
    raise name.place.error(
        f'There is no procedure "{name.last}".{suggestion(name.last, PROCEDURES)}'
    )
