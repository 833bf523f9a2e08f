"""A tree as lists with an entry per node, and what each node predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromine.cases.columns import Column, StateCoding
from neuromine.families.lesson import Lesson
from neuromine.families.tree.axes import Mask, Split
from neuromine.network.layers import Floats, Integers

# A node's estimate starts as this many rows of its parent's, and for classes this many more that
# are spread evenly, so that no probability is zero.
_PARENT_ROWS, _EVEN_ROWS = 3.0, 0.25
# Added to the likeliest class, so that no engine's rounding settles a tie.
_LEAD = 1e-9


@dataclass(frozen=True, eq=False)
class Nodes:
    """Depth first: the root is 0, and a node's first child comes straight after it.

    Each target has `tallies`, a row per node: the weight of each class, or for a quantity the
    sums of w, wy and wy².
    """

    parents: Integers
    splits: Sequence[Split | None]
    gains: Floats  # the fall in impurity at each split, per row of the whole tree
    targets: Sequence[Column]
    rows: Integers
    tallies: Sequence[Floats]

    @classmethod
    def counted(
        cls,
        parents: Integers,
        splits: Sequence[Split | None],
        gains: Floats,
        lesson: Lesson,
        rows: Integers,
    ) -> "Nodes":
        size, cases = len(parents), lesson.cases
        leaves = cls(parents, splits, gains, (), rows[:0], ()).leaves_of(cases.fields, rows)
        counts, tallies = np.bincount(leaves, minlength=size), list[Floats]()
        for target, answers in zip(lesson.targets, cases.targets[:, rows], strict=True):
            weights, y = cases.weights[rows] * ~np.isnan(answers), np.nan_to_num(answers)
            if isinstance(target.coding, StateCoding):
                width = len(target.coding.states)
                cells = np.bincount(leaves * width + y.astype(np.int64), weights, size * width)
                tallies.append(cells.reshape(size, width).astype(float))
            else:
                sums = [np.bincount(leaves, weights * y**power, size) for power in range(3)]
                tallies.append(np.column_stack(sums))
        for node in range(size - 1, 0, -1):
            for totals in (counts, *tallies):
                totals[parents[node]] += totals[node]
        return cls(parents, splits, gains, lesson.targets, counts, tallies)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def is_leaf(self) -> Mask:
        return np.array([split is None for split in self.splits])

    @cached_property
    def paths(self) -> list[list[int]]:
        """For each node, those on the way to it: itself, but not the root."""
        paths: list[list[int]] = [[]]
        for node in range(1, len(self)):
            paths.append([*paths[self.parents[node]], node])
        return paths

    def side(self, node: int) -> int:
        """1 if the node's rows pass its parent's split, and else 0."""
        return int(node != self.parents[node] + 1)

    def rule(self, node: int) -> str:
        split = self.splits[self.parents[node]] if node else None
        return split.rules[self.side(node)] if split else "all rows"

    def leaves_of(self, fields: Floats, rows: Integers) -> Integers:
        leaves, waiting = np.empty(len(rows), np.int64), [np.arange(len(rows))]
        for node, split in enumerate(self.splits):
            own = waiting.pop()
            if split:
                passed = split.passes(fields, rows[own])
                waiting += [own[passed], own[~passed]]
            else:
                leaves[own] = node
        return leaves

    @cached_property
    def answers(self) -> list[Floats]:
        """For each target, a row per node: the classes' probabilities, or a mean and a stdev."""
        return [
            (self._classes if isinstance(target.coding, StateCoding) else self._quantity)(tallies)
            for target, tallies in zip(self.targets, self.tallies, strict=True)
        ]

    def _classes(self, counts: Floats) -> Floats:
        shares = counts + _EVEN_ROWS / counts.shape[1]
        for node, parent in enumerate(self.parents):
            shares[node] += _PARENT_ROWS * shares[parent] if node else 0.0
            shares[node] /= shares[node].sum()
        shares[np.arange(len(self)), shares.argmax(axis=1)] += _LEAD
        return shares / (1 + _LEAD)

    def _quantity(self, sums: Floats) -> Floats:
        means, variances = np.zeros(len(self)), np.ones(len(self))
        for node, (weight, total, squares) in enumerate(sums):
            parent = max(0, self.parents[node])
            means[node] = total / weight if weight else means[parent]
            scatter = max(0.0, squares - total * means[node])
            # The mean uses up one row, and one of the parent's stands in for it.
            variances[node] = (scatter + variances[parent]) / max(1.0, weight)
        return np.column_stack([means, np.sqrt(variances)])

    def losses(self, nodes: Integers, answers: Floats) -> Floats:
        """Each row's loss at its node, over all targets: log loss, or half the squared error."""
        total = np.zeros(nodes.shape)
        for target, ours, y in zip(self.targets, self.answers, answers, strict=True):
            if isinstance(target.coding, StateCoding):
                loss = -np.log(ours)[nodes, np.nan_to_num(y).astype(np.int64)]
            else:
                loss = (ours[nodes, 0] - y) ** 2 / 2
            total += np.where(np.isnan(y), 0.0, loss)
        return total

    def stand_ins(self, prices: Floats) -> Integers:
        """(prices, nodes): each node, or the ancestor that answers for it once the tree is pruned.

        This is cost-complexity pruning: a branch stays if it gains more than the price of each of
        its splits.
        """
        worth = np.where(self.is_leaf[:, None], 0.0, self.gains[:, None] - prices)
        for node in range(len(self) - 1, 0, -1):
            worth[self.parents[node]] += np.maximum(worth[node], 0)
        places = np.zeros(worth.shape, np.int64)
        for node, parent in enumerate(self.parents[1:], 1):
            stays = (places[parent] == parent) & (worth[parent] > 0)
            places[node] = np.where(stays, node, places[parent])
        return places.T

    def pruned(self, price: float) -> "Nodes":
        kept = np.unique(self.stand_ins(np.array([price])))
        inner = np.isin(kept, self.parents[kept])
        return Nodes(
            np.r_[-1, np.searchsorted(kept, self.parents[kept[1:]])],
            [self.splits[node] if split else None for node, split in zip(kept, inner, strict=True)],
            self.gains[kept] * inner,
            self.targets,
            self.rows[kept],
            [tallies[kept] for tallies in self.tallies],
        )

    def column_gains(self) -> dict[str, float]:
        """Each column that the tree splits on, with its share of the gain."""
        gains: dict[str, float] = {}
        for split, gain in zip(self.splits, self.gains / (self.gains.sum() or 1.0), strict=True):
            if split:
                gains[split.column] = gains.get(split.column, 0.0) + float(gain)
        return gains
