"""Grow a tree with scikit-learn's CART."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neuromine.cases.columns import StateCoding
from neuromine.families.lesson import Lesson
from neuromine.families.tree.axes import Split, axes_of
from neuromine.families.tree.nodes import Nodes
from neuromine.network.layers import Floats, Integers

# More rows than this choose no better splits. The leaves still count them all.
_MOST_ROWS = 500_000
_MOST_DIMENSIONS = 32
_MOST_ORDERS = 3
# States are ordered by the target only if they differ by more than chance would this often.
_CHANCE = 0.01


class Limits(NamedTuple):
    max_depth: int | None
    max_leaves: int
    min_leaf: int


def grow(lesson: Lesson, rows: Integers, limits: Limits) -> Nodes:
    """The unpruned tree of some rows. It takes the best split first, wherever that is."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    cases, sample = lesson.cases, rows[:_MOST_ROWS]
    weights, points = cases.weights[sample], _target_points(lesson, sample)
    axes = list(axes_of(lesson.encoder, partial(_orders, cases.fields, sample, points, weights)))
    ranks = np.empty((len(sample), len(axes)), np.float32, order="F")
    for place, axis in enumerate(axes):
        ranks[:, place] = axis.ranks(cases.fields, sample)
    settings: dict[str, Any] = {
        "max_depth": limits.max_depth,
        "max_leaf_nodes": limits.max_leaves,
        "min_samples_leaf": limits.min_leaf,
        "random_state": lesson.seed,
    }
    answers = cases.targets[0, sample]
    if (
        len(lesson.targets) == 1
        and isinstance(lesson.targets[0].coding, StateCoding)
        and not np.isnan(answers).any()
        and 2 * len(np.unique(answers)) <= len(answers)  # or scikit-learn would warn
    ):
        cart = DecisionTreeClassifier(criterion="entropy", **settings).fit(ranks, answers, weights)
    else:
        cart = DecisionTreeRegressor(**settings).fit(ranks, points, weights)

    tree = cart.tree_
    impurities = tree.impurity * tree.weighted_n_node_samples / weights.sum()
    parents, gains, splits = list[int](), list[float](), list[Split | None]()
    waiting = [(0, -1, sample)]
    while waiting:
        node, parent, own = waiting.pop()
        children = [tree.children_left[node], tree.children_right[node]]
        parents.append(parent)
        if children[0] < 0:
            gains.append(0.0)
            splits.append(None)
            continue
        axis, rank = axes[tree.feature[node]], tree.threshold[node]
        split = axis.split(rank, bool(tree.missing_go_to_left[node] == 0), cases.fields, own)
        passed = split.passes(cases.fields, own)
        if split.states is not None and (axis.ranks(cases.fields, own[passed]) <= rank).any():
            children.reverse()
        gains.append(max(0.0, impurities[node] - impurities[children].sum()))
        splits.append(split)
        waiting.append((children[1], len(parents) - 1, own[passed]))
        waiting.append((children[0], len(parents) - 1, own[~passed]))
    return Nodes.counted(np.array(parents), splits, np.array(gains), lesson, rows)


def _target_points(lesson: Lesson, rows: Integers) -> Floats:
    """(rows, dimensions), in which each target has a variance of 1 and a missing one is 0.

    Classes are the corners of a simplex, where squared error is the Gini index. Very many are
    projected at random, which nearly keeps their distances.
    """
    parts, random = [], np.random.default_rng(lesson.seed)
    for target, answers in zip(lesson.targets, lesson.cases.targets[:, rows], strict=True):
        known, points = ~np.isnan(answers), np.nan_to_num(answers)[:, None]
        if isinstance(target.coding, StateCoding) and (count := len(target.coding.states)) > 2:
            few = count <= _MOST_DIMENSIONS
            corners = np.eye(count) if few else random.normal(size=(count, _MOST_DIMENSIONS))
            points = corners[points[:, 0].astype(np.int64)]
        weights = lesson.cases.weights[rows] * known
        weights = weights / (weights.sum() or 1.0)
        points = (points - weights @ points) * known[:, None]
        parts.append(points / (np.sqrt(weights @ (points**2).sum(axis=1)) or 1.0))
    return np.hstack(parts)


def _orders(
    fields: Floats, rows: Integers, points: Floats, weights: Floats, field: int, n_states: int
) -> list[Floats]:
    """A category's states ranked along the main directions in which their targets differ.

    For two classes or a quantity that is the target's mean, along which the best split into two
    sets lies (Breiman et al. 1984); the rest follows Coppersmith, Hong and Hosking (1999).
    Such an order flatters many states of noise, so those keep the order that they have.
    """
    from scipy.special import chdtrc

    states = fields[field, rows].astype(np.int64)
    counts = np.bincount(states, weights, n_states)
    sums = np.column_stack([np.bincount(states, weights * y, n_states) for y in points.T])
    between = sums.T @ (sums / np.where(counts > 0, counts, 1)[:, None])
    variances, directions = np.linalg.eigh(between)
    freedom, orders = int(np.count_nonzero(counts)) - 1, []
    for place in range(1, 1 + min(_MOST_ORDERS, freedom, len(variances))):
        direction = directions[:, -place] * np.sign(directions[:, -place].sum() or 1.0)
        spread = float(weights @ (points @ direction) ** 2) / len(rows)
        if spread > 1e-12 and chdtrc(freedom, variances[-place] / spread) < _CHANCE:
            # A rare state's mean is drawn in, by as much of the differences as chance explains.
            prior = len(rows) * spread / float(variances[-place] - freedom * spread)
            means = sums @ direction / (counts + prior)
            orders.append(np.argsort(np.argsort(means, kind="stable")).astype(float))
    return orders or [np.arange(n_states, dtype=float)]
