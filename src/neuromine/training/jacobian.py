"""The Gauss-Newton matrix JᵀHJ, from each case's own gradient.

J is the outputs' slope by the weights, and H the error's curvature by the outputs. The matrix is a
mean by case weight, like `Objective.error`, and equals that error's Hessian where the fit is exact.
The trainer's kernel does the passes; its values and deltas are then multiplied out here.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuromine.kernels import codes
from neuromine.kernels.learning import DIFFERENTIATE, MEASURE, Stretch, run
from neuromine.kernels.products import pitch
from neuromine.kernels.updates import Update
from neuromine.network.formulas import Formula
from neuromine.network.layers import Floats, Integers
from neuromine.training.blas import one_blas_thread
from neuromine.training.objective import LONGEST_CHUNK, Objective

# A squared error's delta is weight · (output - target). With a target this far off, the output is
# lost in rounding, and the weight sets the delta to whatever is wanted.
_FAR = 2.0**60
# The absolute error's curvature is 1 / |miss|, so misses count as at least this.
_SMALLEST_MISS = 1e-2


def free_places(objective: Objective) -> Integers:
    """Where the flat vector holds what may learn: links, biases and curves' steps. Ascending."""
    program = objective.program
    free = np.zeros(program.size, bool)
    for index, slots in enumerate(program.slots):
        free[slots[slots >= 0]] |= index not in objective.frozen
    for table in program.curve_tables:
        table.step_rows(free)[:, : len(table.nodes)] = table.layer not in objective.frozen
    return np.flatnonzero(free)


@one_blas_thread()
def gauss_newton(
    objective: Objective, weights: NDArray, rows: Integers, places: Integers | None = None
) -> Floats:
    """The matrix over `places` in the flat vector, in their order; by default `free_places`."""
    places = free_places(objective) if places is None else places
    matrix = np.zeros((len(places), len(places)))
    # Whatever is not asked for falls into a last, spare row.
    row_of = np.full(objective.program.n_free, len(places))
    row_of[places] = np.arange(len(places))
    for work in _passes(objective, weights, rows):
        slopes = np.zeros((len(places) + 1, work.shape[2]))
        for where, left, right in _products(objective, work):
            wanted = row_of[where]
            nodes, sources = np.nonzero(wanted < len(places))
            slopes[wanted[nodes, sources]] += left[nodes] * right[sources]
        matrix += slopes[:-1] @ slopes[:-1].T
    return matrix / objective.weight_of(rows)


def gauss_newton_diagonal(objective: Objective, weights: NDArray, rows: Integers) -> Floats:
    """Its diagonal, indexed like the gradient, at about a gradient's cost for each output node.

    Each use of a tied weight counts apart.
    """
    diagonal = np.zeros(objective.program.n_free)
    for work in _passes(objective, weights, rows):
        for where, left, right in _products(objective, work):
            diagonal[where] += np.square(left) @ np.square(right).T
    return diagonal / objective.weight_of(rows)


def _passes(objective: Objective, weights: NDArray, rows: Integers) -> Iterator[NDArray]:
    """Values, slopes and deltas, as (3, nodes, cases), for each chunk and each column of √H."""
    task = objective.roomy(len(rows)).task
    weights = objective.completed(weights.astype(objective.dtype))
    state = np.array([weights, 0 * weights])
    formulas = {start: formula for formula, start in objective.program.formulas.items()}
    for start in range(0, len(rows), LONGEST_CHUNK):
        given = task.feed[rows[start : start + LONGEST_CHUNK]]
        own, cases = task._replace(feed=given.copy()), np.arange(len(given))
        run(MEASURE, own, Update(), Stretch(), cases, state)
        values = task.work[0, :, : len(cases)].astype(np.float64)
        for head in task.heads:
            for seed, target, size in _roots(head, formulas.get(int(head["code"])), values):
                own.feed[:, -2], own.feed[:, -1] = target, size
                seed["target"], seed["weight"] = given.shape[1] - 2, given.shape[1] - 1
                run(DIFFERENTIATE, own._replace(heads=seed), Update(), Stretch(), cases, state)
                yield task.work[:, :, : len(cases)]


def _roots(
    head: np.void, formula: Formula | None, values: Floats
) -> Iterator[tuple[NDArray, float, Floats]]:
    """Heads, each with a target and case weights, whose deltas' outer products add up to H."""
    kind, row, target = head["kind"], head["row"], values[head["target"]]
    weight = np.where(np.isnan(target), 0, values[head["weight"]])
    several = kind in (codes.CROSS_ENTROPY, codes.SQUARED_STATES, codes.FORMULA_ERROR)
    for node in range(head["size"] if several else 1):
        seed, output = np.array([head], codes.HEAD), values[row + node]
        seed["tolerance"] = 0
        if kind == codes.CROSS_ENTROPY:  # diag(p) - ppᵀ = Σ p[k] · (p - e[k])(p - e[k])ᵀ
            yield seed, node, np.sqrt(weight * output)
            continue
        curvature: Floats | float = 2.0 if kind == codes.SPREAD else 1.0
        if kind == codes.BINARY_ENTROPY:
            curvature = output * (1 - output)
        elif kind == codes.FORMULA_ERROR and formula:
            wanted = np.nan_to_num(target) if head["size"] == 1 else 1.0 * (target == node)
            curvature = _secant(formula, output, wanted)
        seed["kind"], seed["row"], seed["size"] = codes.SQUARED, row + node, 1
        yield seed, -_FAR, np.sqrt(weight * curvature) / _FAR


def _secant(formula: Formula, output: Floats, target: Floats) -> Floats:
    """Slope over miss, as in reweighted least squares: it suits errors that have no curvature."""
    miss = np.copysign(np.maximum(np.abs(output - target), _SMALLEST_MISS), output - target)
    with np.errstate(all="ignore"):
        slope = formula(target + miss, target, slope=True)
    secant: Floats = np.nan_to_num(np.abs(slope / miss), posinf=0.0)
    return secant


def _products(objective: Objective, work: NDArray) -> Iterator[tuple[Integers, NDArray, NDArray]]:
    """Blocks in which a case's slope by the weight at where[i, j] is left[i] · right[j]."""
    values, _, deltas = work
    instructions = objective.task.instructions
    learning = instructions[instructions["flags"] & codes.LEARNS > 0]
    for kind, _, row, size, source, depth, start, steps in learning.tolist():
        left, nodes = deltas[row : row + size], np.arange(size)[:, None]
        if kind == codes.BIAS:
            yield start + nodes, left, np.ones_like(left[:1])
        elif kind == codes.DOT:
            where = start + nodes * pitch.py_func(depth) + np.arange(depth)
            yield where, left, values[source : source + depth]
        elif kind == codes.LOOKUP:
            states = np.unique(values[source])
            right = (values[source] == states[:, None]).astype(left.dtype)
            yield start + nodes + states.astype(np.int64) * codes.TABLE_WIDTH, left, right
        else:  # see `tabulate`
            table = objective.task.shapes[start : start + depth * codes.TABLE_WIDTH]
            shapes, knots = table.reshape(depth, -1).T, np.arange(depth)
            scaled = np.array([np.interp(values[source], knots, each) for each in shapes[:size]])
            yield steps + nodes, left * scaled, np.ones_like(left[:1])
            passed = np.clip(values[source] - knots[:-1, None].astype(left.dtype), 0, 1)
            where = steps + nodes + knots[1:] * codes.CURVES_PER_TABLE
            yield where, left, passed - shapes[-1, 1:, None]
