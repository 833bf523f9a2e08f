"""Monitors for a finished model, from rows as the user has them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.coding import tamed
from neuromine.cases.columns import StateCoding
from neuromine.cases.encoder import encode_targets
from neuromine.cases.splits import shuffled
from neuromine.cases.tables import find_column
from neuromine.cases.values import Values
from neuromine.errors import NeuromineError
from neuromine.insight.monitors.case import answer_layers
from neuromine.insight.monitors.panel import Monitors, rows_to_watch
from neuromine.insight.monitors.path import WeightPath
from neuromine.kernels import codes
from neuromine.model import Model
from neuromine.settings import AUTO
from neuromine.training.blame import Blame
from neuromine.training.objective import Cases, Head

_PROBABILITIES = ("sigmoid", "softmax", "share")


def monitor(estimator: Any, X: Any, y: Any = None, **options: Any) -> Monitors:
    """A fitted estimator's monitors on some rows. The error surface needs `y`.

    The `options` are `nodes`, `weights` and `grid`: see docs/monitors.md.
    """
    if not hasattr(estimator, "_named_table"):
        raise NeuromineError(
            f"monitor takes one of neuromine's estimators, not a {type(estimator).__name__}."
        )
    table = estimator._named_table(X)
    model, answers = estimator.model_, list[Values]()
    if y is not None and not model.clusters:
        answers = estimator._targets(y)[0].columns
        if (len(answers[0]), len(answers)) != (wanted := (len(table), len(model.targets))):
            raise NeuromineError(
                f"y should have {wanted[0]:,} rows, as X has, and {wanted[1]} column(s)."
            )
    path = WeightPath.of_log(estimator.history_.weight_log)
    return watch(model, model.remembering(table), answers, estimator.blame, path, **options)


def answers_in(model: Model, table: pa.Table) -> list[Values]:
    """Each target's column, if they are all there."""
    names = [find_column(target.name, table.schema.names) for target in model.targets]
    return [table[name] for name in names] if all(names) and not model.clusters else []


def watch(
    model: Model,
    table: pa.Table,
    answers: Sequence[Values],
    blame: Blame,
    path: WeightPath,
    **options: Any,
) -> Monitors:
    """On a sample of `table`. `answers` has a column for each target, or is empty."""
    bound = model.encoder.bind(table)
    if not len(table):
        raise NeuromineError("The monitors need at least one row.")
    rows = shuffled([*bound, *answers], len(table), 0)[: rows_to_watch(model.network)]
    fields = model.encoder.fields([values.take(rows) for values in bound])[0]
    targets = np.full((len(model.targets), len(rows)), np.nan)
    if answers:
        own = [values.take(rows) for values in answers]
        targets = tamed(model.targets, encode_targets(model.targets, own))
    cases = Cases(fields, model.encoder.groups, targets, np.ones(len(rows)))
    heads = _heads(model, blame._replace(tolerance=0.0))
    known = {"model": model, "formula_name": blame.error, "sample": table.take(rows)}
    return Monitors(model.network, cases, heads, path, **known, **options)


def _heads(model: Model, blame: Blame) -> list[Head]:
    """The error that it was trained by, where that can be taken from the model's final answers."""
    heads, indices = [], answer_layers(model)
    for number, target in enumerate([] if model.clusters else model.targets):
        layer = model.network.layers[index := indices[number]]
        if isinstance(target.coding, StateCoding):
            # Cross-entropy would fall without end as a weight lifted a "probability" past 1.
            own = (
                blame
                if layer.activations[0] in _PROBABILITIES
                else blame._replace(output="sigmoid")
            )
            heads.append(own.head(target, index, number))
        elif blame.output_of(target) == AUTO:
            heads.append(blame.head(target, index, number))
        else:
            heads.append(Head(codes.SQUARED, index, number))
    return heads
