"""A network's error on some cases, as a function of one flat vector of weights."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neuromine.kernels import codes
from neuromine.kernels.learning import BOARD_SIZE, DIFFERENTIATE, MEASURE, Stretch, Task, run
from neuromine.kernels.passes import CASES_PER_LINE, MASK_STARTS
from neuromine.kernels.tables import tabulate
from neuromine.kernels.updates import GRADIENT, Update
from neuromine.network.formulas import parsed
from neuromine.network.layers import Floats, Integers, Network
from neuromine.network.layout import aligned_zeros, rounded_up
from neuromine.network.program import Program

LONGEST_CHUNK, _VALUES_IN_CACHE = 256, 40_000
_CASES_FOR_SHARES = 20_000
ERROR_VARIABLES = ("y", "t")  # the output and the target


@dataclass(frozen=True, eq=False)
class Cases:
    """Encoded rows, in shuffled order. `Encoder.fields` and `encode_targets` give the forms.

    Those of a `Stream` have `positions`: evenly over 0 to 1, and alike for rows that go together.
    """

    fields: Floats
    groups: Sequence[Floats]
    targets: Floats
    weights: Floats
    positions: Floats | None = None
    _feeds: dict[tuple[object, ...], NDArray] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return self.fields.shape[1]

    def take(self, rows: Integers | slice) -> "Cases":
        positions = None if self.positions is None else self.positions[rows]
        fields, targets = self.fields[:, rows], self.targets[:, rows]
        return Cases(fields, self.groups, targets, self.weights[rows], positions)

    def feed(self, program: Program, dtype: DTypeLike) -> NDArray:
        """The rows that `program` reads, ending in the targets and the case's weight.

        A committee's members read the same rows, which are made once.
        """
        key = (program.feeds.tobytes(), program.knots.tobytes(), dtype)
        if key not in self._feeds:
            feed = program.feed(self.fields, dtype)
            feed[:, -1 - len(self.targets) : -1] = self.targets.T
            feed[:, -1] = self.weights
            self._feeds[key] = feed
        return self._feeds[key]


class Head(NamedTuple):
    """An output layer, the target that it learns, and by which error function."""

    error: int
    layer: int
    target: int
    mean_layer: int = 0  # for a spread: the prediction whose error it estimates
    scored: bool = True  # whether it counts in the reported error, as well as in the gradient
    node: int = 0  # which of the layer's nodes, where each answers a question of its own
    weighed_by: int | None = None  # a target that stands in for the cases' weights
    tolerance: float = 0.0
    formula: str = ""  # for FORMULA_ERROR, of the `ERROR_VARIABLES`


class Objective:
    """One thread's workspace for errors and gradients.

    `frozen` layers keep their weights, and `dropping` ones lose the share `dropout` of their
    nodes in each training case. `ties` and `detached` are as for `Program`.
    """

    def __init__(
        self,
        network: Network,
        heads: Sequence[Head],
        cases: Cases,
        *,
        frozen: Collection[int] = (),
        ties: Mapping[int, int] | None = None,
        detached: Collection[int] = (),
        dropping: Collection[int] = (),
        dropout: float = 0.0,
        batch_size: int = LONGEST_CHUNK,
        dtype: DTypeLike = np.float32,
    ) -> None:
        spare = len(cases.targets) + 1
        self.program = program = Program(
            network,
            cases.groups,
            spare_feeds=spare,
            frozen=frozen,
            ties=ties,
            detached=detached,
            formulas=[parsed(head.formula, ERROR_VARIABLES) for head in heads if head.formula],
        )
        self.frozen, self.dtype, self._case_weights = frozen, dtype, cases.weights
        feed = cases.feed(program, dtype)
        # A network that is unrolled in time is tall, and would not stay in the cache.
        longest = min(LONGEST_CHUNK, max(64, _VALUES_IN_CACHE // program.height)) if ties else None
        room = self._workspace(min(longest or LONGEST_CHUNK, int(batch_size)))
        self.task = Task(
            instructions=self._instructions(heads, dropping if dropout else ()),
            heads=np.array([self._head(head, feed.shape[1] - spare) for head in heads], codes.HEAD),
            shapes=self._shapes(feed[:_CASES_FOR_SHARES]),
            feed=feed,
            n_free=int(program.n_free),
            masks=_masks(dropout, room["work"].shape[2], dtype),
            **room,
        )

    def _workspace(self, n_cases: int) -> dict[str, Any]:
        """The parts of a `Task` that a thread writes, for so many cases at once."""
        chunk = rounded_up(n_cases, CASES_PER_LINE)
        # An odd number of cache lines per row spreads the rows over all the cache's sets.
        stride = (chunk // CASES_PER_LINE | 1) * CASES_PER_LINE
        return {
            "work": aligned_zeros((3, self.program.height, stride), self.dtype),
            "chosen": aligned_zeros((chunk,), np.int64),
            "errors": np.zeros(chunk // CASES_PER_LINE),
            "board": aligned_zeros((BOARD_SIZE,), np.int64),
        }

    def twin(self) -> Self:
        """The same function, with a workspace for another thread."""
        twin = copy.copy(self)
        twin.task = self.task._replace(**self._workspace(len(self.task.chosen)))
        return twin

    def roomy(self, n_rows: int) -> Self:
        """The same function, with a workspace for long chunks of rows. It drops no nodes."""
        twin, room = copy.copy(self), self._workspace(min(LONGEST_CHUNK, n_rows))
        twin.task = self.task._replace(masks=np.ones(room["work"].shape[2], self.dtype), **room)
        return twin

    def on(self, cases: Cases | None) -> Self:
        """The same function and workspace, of other cases; or of none, to be sent elsewhere."""
        other, feed = copy.copy(self), self.task.feed[:0].copy()
        other.task = self.task._replace(
            feed=cases.feed(self.program, self.dtype) if cases else feed
        )
        other._case_weights = cases.weights if cases else np.zeros(0)
        return other

    def initial_weights(self) -> NDArray:
        """The flat vector. Its first `program.n_free` numbers determine the rest."""
        return self.program.pack().astype(self.dtype)

    def completed(self, weights: NDArray) -> NDArray:
        """A copy of the vector, with its curve tables made from its free weights."""
        weights = weights.copy()
        tabulate(self.task.instructions, weights, self.task.shapes)
        return weights

    def error(self, weights: NDArray, rows: Integers) -> float:
        """The mean error of some rows, by case weight, for a completed vector."""
        total = run(
            MEASURE, self.task, Update(), Stretch(), np.ascontiguousarray(rows), weights[None]
        )
        return float(total / self.weight_of(rows))

    def learning_error(self, weights: NDArray, rows: Integers) -> float:
        """The error that `error_and_gradient` gives, which a subclass may make another."""
        return self.error(weights, rows)

    def error_and_gradient(self, weights: NDArray, rows: Integers) -> tuple[float, NDArray]:
        """The error and its gradient by the free weights, for optimisers that set them."""
        state, weight = np.array([self.completed(weights), 0 * weights]), self.weight_of(rows)
        total = run(
            DIFFERENTIATE, self.task, Update(), Stretch(), np.ascontiguousarray(rows), state
        )
        return total / weight, state[GRADIENT, : self.program.n_free] / weight

    def weight_of(self, rows: Integers) -> float:
        return float(self._case_weights[rows].sum())

    def _row(self, layer: int) -> int:
        return int(self.program.rows[self.program.network.first_nodes[layer]])

    def _head(self, head: Head, first_target: int) -> tuple[float, ...]:
        size = self.program.network.layers[head.layer].size
        row, mean = self._row(head.layer) + head.node, self._row(head.mean_layer)
        last = self.program.feed_width - 1
        weight = last if head.weighed_by is None else first_target + head.weighed_by
        code = (
            self.program.place_of(parsed(head.formula, ERROR_VARIABLES)) if head.formula else (0, 0)
        )
        target = first_target + head.target
        return (head.error, row, size, target, weight, mean, head.scored, head.tolerance, *code)

    def _instructions(self, heads: Sequence[Head], dropping: Collection[int]) -> NDArray:
        instructions = self.program.instructions.copy()

        def activations_of(layer: int) -> NDArray[np.bool_]:
            offset = instructions["row"] - self._row(layer)
            size = self.program.network.layers[layer].size
            within: NDArray[np.bool_] = (offset >= 0) & (offset < size)
            return within & (instructions["kind"] >= codes.SOFTMAX)

        for layer in dropping:
            instructions["flags"][activations_of(layer)] |= codes.DROPS
        for head in heads:
            if head.error in (codes.BINARY_ENTROPY, codes.CROSS_ENTROPY):
                instructions["flags"][activations_of(head.layer)] &= ~codes.PASSES_BACK
        plain_relu = (instructions["kind"] == codes.RELU) & (
            instructions["flags"] & codes.DROPS == 0
        )
        instructions["flags"][(instructions["kind"] >= codes.RELU) & ~plain_relu] |= (
            codes.KEEPS_SLOPES
        )

        written = np.zeros(self.program.height, bool)
        written[self.program.rows[self.program.network.nodes([head.layer for head in heads])]] = (
            True
        )
        is_set = np.zeros_like(written)
        for op in instructions[::-1]:
            if op["kind"] == codes.DOT and op["flags"] & codes.PASSES_BACK:
                rows = slice(op["source"], op["source"] + op["depth"])
                if not written[rows].any():
                    op["flags"] |= codes.SETS_DELTAS
                    is_set[rows] = True
                written[rows] = True
            elif op["kind"] == codes.BIAS and is_set[op["row"] : op["row"] + op["size"]].all():
                op["flags"] |= codes.SETS_DELTAS
        return instructions

    def _shapes(self, feed: NDArray) -> NDArray:
        """What `tabulate` needs: each curve as it starts, and the share of cases past each knot."""
        shapes = self.initial_weights()
        for table in self.program.curve_tables:
            positions = feed[:, table.feed]
            below = positions.astype(np.int64)
            upper = np.bincount(below, positions - below, table.knots)
            at_knots = np.bincount(below, minlength=table.knots) - upper + np.r_[0, upper[:-1]]
            above = np.cumsum(at_knots[::-1])[::-1] / len(feed)
            table.rows(shapes)[:, codes.CURVES_PER_TABLE :] = above[:, None]
        return shapes


def _masks(dropout: float, stride: int, dtype: DTypeLike) -> NDArray:
    """A row of ones, then a pool from which each node takes its dropout mask at a random start."""
    pool = np.random.default_rng(0).permutation(MASK_STARTS + stride) / (MASK_STARTS + stride)
    return np.r_[np.ones(stride), (pool >= dropout) / (1 - dropout)].astype(dtype)
