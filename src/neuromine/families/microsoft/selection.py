"""Feature selection: which attributes stay when there are more than a model may have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import entr, gammaln

from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.cases.roles import Roles
from neuromine.cases.strength import ROWS_FOR_STRENGTH
from neuromine.families.lesson import Lesson
from neuromine.families.subnetworks import Part, lesson_for
from neuromine.network.layers import Floats, Integers
from neuromine.settings import AUTO

SCORES = ("interestingness", "entropy", "k2", "bdeu")
_RANGES = 10
_EQUIVALENT_CASES = 1.0
_PASSED_OVER = "predicted by its average: not among the"


def entropy(states: Integers) -> float:
    """H = -Σ p ln p."""
    return float(entr(np.bincount(states) / len(states)).sum())


def interestingness(entropies: Floats) -> Floats:
    """-(m - H)², where m is the attributes' mean entropy."""
    scores: Floats = -((entropies.mean() - entropies) ** 2)
    return scores


def bayesian_gain(parent: Integers, child: Integers, prior: str) -> float:
    """ln P(child | parent) - ln P(child), each with its parameters integrated out.

    The Dirichlet prior has one case in every cell for k2, and one case in all for bdeu.
    """
    width = int(child.max()) + 1
    cells = np.bincount(parent * width + child, minlength=(int(parent.max()) + 1) * width)
    table = cells.reshape(-1, width)

    def evidence(counts: Integers) -> float:
        alpha = 1.0 if prior == "k2" else _EQUIVALENT_CASES / counts.size
        rows = gammaln(alpha * width) - gammaln(alpha * width + counts.sum(axis=1))
        return float(rows.sum() + (gammaln(alpha + counts[counts > 0]) - gammaln(alpha)).sum())

    return evidence(table) - evidence(table.sum(axis=0, keepdims=True))


def is_passed_over(target: Column) -> bool:
    return target.reason.startswith(_PASSED_OVER)


def selected(lesson: Lesson, roles: Roles, score: str, most: tuple[int, int]) -> Lesson:
    """The lesson with at most so many inputs and learned targets. Zero is no limit."""
    inputs, targets = lesson.encoder.columns, lesson.targets
    most_inputs, most_targets = most[0] or len(inputs), most[1] or len(targets)
    if len(inputs) <= most_inputs and len(targets) <= most_targets:
        return lesson
    fields = lesson.cases.fields[:, :ROWS_FOR_STRENGTH]
    owners, answers = lesson.encoder.field_owners, lesson.cases.targets[:, :ROWS_FOR_STRENGTH]
    of_inputs = [_input_states(column, fields[owners == i]) for i, column in enumerate(inputs)]
    of_targets = [_states(target, row) for target, row in zip(targets, answers, strict=True)]
    if score == AUTO:
        pairs = zip([*inputs, *targets], [*of_inputs, *of_targets], strict=True)
        measured = any(not isinstance(c.coding, StateCoding) and own.max() > 1 for c, own in pairs)
        score = "interestingness" if measured else "bdeu"
    input_scores, target_scores = _scores(score, lesson, of_inputs, of_targets)

    asked = [roles.insists_on(column.name) for column in inputs]
    seen = np.zeros(len(inputs), bool)
    seen[np.lexsort((-input_scores, np.logical_not(asked)))[:most_inputs]] = True
    changed: dict[int, Column | None] = {}
    reason = f"not among the {most_inputs:,} best inputs by {score}; see maximum_input_attributes"
    for column in (inputs[i] for i in np.flatnonzero(~seen)):
        # A column that is a target too is listed once more, as that.
        ignored = replace(column, role="ignored", coding=None, reason=reason)
        changed[id(column)] = None if column.name in (t.name for t in targets) else ignored
    reason = f"{_PASSED_OVER} {most_targets:,} best by {score}; see maximum_output_attributes"
    for number in np.argsort(-target_scores, kind="stable")[most_targets:]:
        changed[id(targets[number])] = replace(targets[number], reason=reason)
    columns = tuple(filter(None, (changed.get(id(column), column) for column in lesson.columns)))
    lesson = replace(lesson, columns=columns, targets=[c for c in columns if c.role == "target"])
    return lesson_for(Part(list(range(len(targets))), seen), lesson, lesson.share)


def _scores(
    score: str, lesson: Lesson, inputs: Sequence[Integers], targets: Sequence[Integers]
) -> tuple[Floats, Floats]:
    """Each input's and each target's. A Bayesian score is that of its best pairing."""
    if score in ("k2", "bdeu"):
        gains = np.full((len(inputs), len(targets)), -np.inf)
        for i, j in np.ndindex(gains.shape):
            if lesson.encoder.columns[i].subject != lesson.targets[j].subject:
                gains[i, j] = bayesian_gain(inputs[i], targets[j], score)
        return gains.max(axis=1), gains.max(axis=0)
    first, second = (np.array([entropy(states) for states in side]) for side in (inputs, targets))
    if score == "entropy":
        return first, second
    return interestingness(first), interestingness(second)


def _input_states(column: Column, fields: Floats) -> Integers:
    if isinstance(column.coding, StateCoding) and len(fields) > 1:
        return np.unique(fields, axis=1, return_inverse=True)[1]
    flagged = isinstance(column.coding, NumberCoding) and column.coding.missing
    return _states(column, np.where(flagged * fields[-1], np.nan, fields[0]))


def _states(column: Column, values: Floats) -> Integers:
    """States numbered from 0, Missing among them. A quantity is cut into ranges of equal width."""
    if not isinstance(column.coding, StateCoding) and len(known := values[~np.isnan(values)]):
        low, high = np.quantile(known, [0.01, 0.99])
        low, high = (low, high) if low < high else (known.min(), known.max())
        ranges = np.searchsorted(np.linspace(low, high, _RANGES + 1)[1:-1], values)
        values = np.where(np.isnan(values), np.nan, ranges)
    return np.unique(values, return_inverse=True)[1]
