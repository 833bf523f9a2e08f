"""SystemGetAccuracyResults and SystemGetCrossValidationResults, and their Cluster forms."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.binding import bind
from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.cases.encoder import encode_targets
from neuromine.cases.splits import shuffled
from neuromine.engines.preparation import prepare
from neuromine.engines.request import Order
from neuromine.errors import NeuromineError
from neuromine.families.registry import algorithm_named
from neuromine.insight.clusters.fit import fit_estimates
from neuromine.insight.clusters.membership import Membership
from neuromine.insight.findings.outcome import SMALLEST_PROBABILITY
from neuromine.insight.progress_bar import progress_report
from neuromine.model import Answer, Model, Quantity
from neuromine.network.layers import Floats
from neuromine.search.racing import Race
from neuromine.ssas.attributes import state_named
from neuromine.ssas.bindings import spelt_as_learned
from neuromine.ssas.catalog import TEST
from neuromine.ssas.content_attributes import attribute_name
from neuromine.ssas.definitions import MiningModel, Structure
from neuromine.ssas.objects import Objects
from neuromine.ssas.processing import lesson_of
from neuromine.ssas.services import algorithm_for, settings_for
from neuromine.ssas.structure_cases import filtered
from neuromine.ssas.syntax import Procedure
from neuromine.ssas.validation_question import Question, own_name, question_of
from neuromine.ssas.values import count_of
from neuromine.ssas.viewer import target_named
from neuromine.training.history import Progress, Report

_TRAINING, _TEST, _FILTERED = 1, 2, 4
_MOST_FOLDS = 256
_SCHEMA = pa.schema(
    dict.fromkeys(("ModelName", "AttributeName", "AttributeState"), pa.string())
    | dict.fromkeys(("PartitionIndex", "PartitionSize"), pa.int64())
    | {"Test": pa.string(), "Measure": pa.string(), "Value": pa.float64()}
)
Measure = tuple[str, str, float | None]


def accuracy(
    statement: Procedure, objects: Objects, parameters: Mapping[str, Any], *, clusters: bool = False
) -> pa.Table:
    asked = question_of(
        statement, objects, parameters, ("data set",), trained=True, clusters=clusters
    )
    mask = count_of(asked.counts[0], parameters)
    if not mask & (_TRAINING | _TEST) or mask > _TRAINING | _TEST | _FILTERED:
        raise asked.counts[0].place.error(
            "The data set is 1 for the training cases, 2 for the test cases or 3 for both. Add 4 "
            "to apply each model's filter."
        )
    test = asked.cases[TEST].to_numpy()
    cases = asked.cases.filter(np.where(test, bool(mask & _TEST), bool(mask & _TRAINING)))
    if not len(cases):
        raise asked.counts[0].place.error(
            f'"{asked.structure.name}" has no test cases. Create it WITH HOLDOUT, or give 1 for '
            "its training cases."
        )
    rows = []
    for each in asked.models:
        own = filtered(cases, each, asked.structure) if mask & _FILTERED else cases
        rows += (_fit if clusters else _results)(
            asked, each, objects.trained(each.name).model, own, 0
        )
    return pa.Table.from_pylist(rows, _SCHEMA)


def cross_validation(
    statement: Procedure, objects: Objects, parameters: Mapping[str, Any], *, clusters: bool = False
) -> pa.Table:
    """Every model meets the same folds, and learns its encoder afresh in each."""
    asked = question_of(
        statement, objects, parameters, ("folds", "max cases"), trained=False, clusters=clusters
    )
    structure, cases = asked.structure, asked.cases
    n_folds, most, *_ = (*(count_of(node, parameters) for node in asked.counts), 0)
    keys = [cases[column.name] for column in structure.columns if column.is_key]
    cases = cases.take(shuffled(keys, len(cases), ~structure.seed)[: most or None])
    if not 2 <= n_folds <= min(_MOST_FOLDS, len(cases)):
        raise asked.counts[0].place.error(
            f"Give 2 to {_MOST_FOLDS} folds, and no more than the {len(cases):,} cases."
        )
    folds, rows = np.arange(len(cases)) % n_folds, []
    rounds = [(each, fold) for each in asked.models for fold in range(n_folds)]
    with progress_report(True) as report:
        for done, (each, fold) in enumerate(rounds):
            activity = f"Fold {fold + 1}"

            def tell(progress: Progress, done: int = done, activity: str = activity) -> None:
                share = (done + progress.share_done) / len(rounds)
                report(progress._replace(activity=activity, share_done=share))

            try:
                model = _learned(structure, each, cases.filter(folds != fold), tell)
                tested = filtered(cases.filter(folds == fold), each, structure)
                rows += (_fit if clusters else _results)(asked, each, model, tested, fold + 1)
            except NeuromineError as error:
                raise NeuromineError(f'In fold {fold + 1} of "{each.name}": {error}') from error
    return pa.Table.from_pylist(rows, _SCHEMA)


def _learned(structure: Structure, each: MiningModel, cases: pa.Table, report: Report) -> Model:
    (source, nested), request, _ = lesson_of(structure, each, cases)
    prepared = prepare(source, nested, request)
    settings = {"random_state": structure.seed % 2**32} | settings_for(
        each.service, each.parameters
    )
    order = Order(each.name, algorithm_for(each.service), settings, request, 0, 0)
    algorithm = Race(order).run(prepared, report)[0].algorithm if order.is_race else order.algorithm
    family = algorithm_named(algorithm).configured(settings)
    return family.learn(family.prepare(prepared.cases, prepared.roles), report).model


def _results(
    asked: Question, each: MiningModel, model: Model, cases: pa.Table, partition: int
) -> list[dict[str, Any]]:
    target = target_named(model, own_name(each, asked.target) or asked.target)
    state = label = None
    if asked.state is not None:
        if not isinstance(target.coding, StateCoding):
            raise NeuromineError(f'"{target.name}" is continuous, so its state must be NULL.')
        state = state_named(target, asked.state)
        label = target.coding.states[state]
    # A partition that the filter empties still has its rows, with no values.
    truth, answer = _tested(asked, each, model, target, cases if len(cases) else asked.cases[:1])
    known = ~np.isnan(truth) & bool(len(cases))
    answer = type(answer)(*(part[known] for part in answer))
    about = (each.name, attribute_name(target), label, partition, len(cases))
    measures = _measures(target, truth[known], answer, state, asked.threshold)
    return [dict(zip(_SCHEMA.names, (*about, *own), strict=True)) for own in measures]


def _fit(
    asked: Question, each: MiningModel, model: Model, cases: pa.Table, partition: int
) -> list[dict[str, Any]]:
    if not len(cases):
        return []
    rows = Membership(model, _as_read(asked, each, model, cases))
    about = {"ModelName": each.name, "PartitionIndex": partition, "PartitionSize": len(cases)}
    return [
        about | {"Test": "Clustering", "Measure": name.title(), "Value": own and own.value}
        for name, own in fit_estimates(rows).items()
    ]


def _as_read(asked: Question, each: MiningModel, model: Model, cases: pa.Table) -> pa.Table:
    """The commonest spelling of a state among these cases need not be the one that was learned."""
    (source, nested), _, _ = lesson_of(asked.structure, replace(each, filter=None), cases)
    children = {name: spelt_as_learned(model, own.table, name) for name, own in nested.items()}
    return model.completed(spelt_as_learned(model, source.table), children, targets=True)


def _tested(
    asked: Question, each: MiningModel, model: Model, target: Column, cases: pa.Table
) -> tuple[Floats, Answer]:
    """Each case's encoded target, and the model's answer."""
    rows = _as_read(asked, each, model, cases)
    [truth] = encode_targets([target], bind(rows, [target]))
    return truth, model.answers(model.encoder.bind(rows))[0][model.targets.index(target)]


def _mean(values: Floats, power: float = 1) -> float | None:
    return float(values.mean() ** power) if len(values) else None


def _measures(
    target: Column, truth: Floats, answer: Answer, state: int | None, threshold: float
) -> Iterator[Measure]:
    coding = target.coding
    if isinstance(answer, Quantity):
        assert isinstance(coding, NumberCoding)
        errors = truth * coding.scale + coding.centre - answer.mean
        variance = np.maximum(answer.stdev, SMALLEST_PROBABILITY * coding.scale) ** 2
        log_density = -0.5 * (np.log(2 * np.pi * variance) + errors**2 / variance)
        yield "Estimation", "Root Mean Square Error", _mean(errors**2, 0.5)
        yield "Estimation", "Mean Absolute Error", _mean(np.abs(errors))
        yield "Estimation", "Log Score", _mean(log_density)
        return
    assert isinstance(coding, StateCoding)
    actual, rows = truth.astype(np.int64), np.arange(len(truth))
    chosen = coding.chosen(answer.probabilities)
    shares = np.c_[answer.probabilities, np.zeros(len(rows))]  # last, a state that is new to it
    sure = shares[rows, chosen] > threshold
    if state is None:
        counts = {"Pass": (right := sure & (chosen == actual)), "Fail": ~right}
    else:
        said, so = sure & (chosen == state), actual == state
        counts = {
            "True Positive": said & so,
            "False Positive": said & ~so,
            "True Negative": ~said & ~so,
            "False Negative": ~said & so,
        }
    yield from (("Classification", name, float(own.sum())) for name, own in counts.items())
    p = np.maximum(shares[rows, actual], SMALLEST_PROBABILITY)
    yield "Likelihood", "Log Score", _mean(np.log(p))
    yield "Likelihood", "Lift", _mean(np.log(p * len(rows) / np.bincount(actual)[actual]))
    yield "Likelihood", "Root Mean Square Error", _mean((1 - p) ** 2, 0.5)
