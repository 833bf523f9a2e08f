"""Lloyd's k-means on the shared distance kernel, and what else RBF and PNN ask of rows."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from neuromine.cases.columns import Column, StateCoding
from neuromine.errors import NeuromineError
from neuromine.families.lesson import Lesson
from neuromine.families.prototypes import Singles, nearest
from neuromine.kernels.centroids import add_to_clusters
from neuromine.kernels.hashing import fold_in, fold_in_numbers
from neuromine.network.layers import Floats, Integers
from neuromine.training.objective import Cases

# More rows than this for each centre move it little.
ROWS_PER_CENTRE, _FEWEST_ROWS = 40, 2_000
_SPANS = (1e-9, 1e12)
# Beyond these, 1/2σ² is no number in float32.
SIGMAS = (1e-15, 1e15)


def check_scale(lesson: Lesson) -> None:
    """Squared distances must fit in float32, as they do under any encoding but none."""
    encoder, spans = lesson.encoder, np.ptp(lesson.cases.fields, axis=1)
    for field, (_, coding) in enumerate(encoder.numbers if lesson.stream else ()):
        if (coding.centre, coding.scale) == (0, 1):  # the sample may lack its ends
            spans[field] = max(spans[field], coding.most - coding.least)
    if (span := spans.max()) and not _SPANS[0] < span < _SPANS[1]:
        widest = encoder.columns[encoder.field_owners[spans.argmax()]].name
        raise NeuromineError(
            f'The widest input, "{widest}", spans {span:.3g}, and this algorithm measures '
            f'distances only from {_SPANS[0]:g} to {_SPANS[1]:g}. Use encoding="auto", which '
            "scales them."
        )


def centred(inputs: Floats, middle: Floats | None = None) -> Singles:
    """In float32, which would lose the differences between rows that lie far from zero."""
    middle = inputs.mean(axis=0) if middle is None else middle
    return np.subtract(inputs, middle, out=np.empty(inputs.shape, np.float32), casting="same_kind")


def equal_rows(rows: NDArray) -> tuple[Integers, Integers]:
    """Where each distinct row first occurs, in order, and which of those each row is."""
    hashes = np.ones(len(rows), np.int64)
    for column in rows.T:
        numbers = np.array(column, np.float64)
        numbers.flags.writeable = False  # as the kernel was compiled for
        fold_in_numbers(hashes, numbers)
    fold_in(hashes, np.zeros_like(hashes))
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[kinds]


def strata_of(targets: Sequence[Column], cases: Cases) -> Integers:
    """Each row's class under the first target that has classes, with one more for NULL."""
    for target, answers in zip(targets, cases.targets, strict=True):
        if isinstance(target.coding, StateCoding):
            return np.nan_to_num(answers, nan=len(target.coding.states)).astype(np.int64)
    return np.zeros(len(cases), np.int64)


def means(inputs: NDArray, clusters: Integers, weights: Floats) -> Floats:
    """Each cluster's, in order. Empty clusters are left out."""
    totals = np.bincount(clusters, weights)
    sums = np.zeros((len(totals), inputs.shape[1]))
    add_to_clusters(np.ascontiguousarray(inputs), clusters, weights / totals[clusters], sums)
    return sums[totals > 0]


def shared_out(sizes: Integers, count: int) -> Integers:
    """One for each, and its share of the rest, but never more than its size."""
    spare = (min(count, int(sizes.sum())) - len(sizes)) * np.cumsum(sizes - 1)
    counts: Integers = 1 + np.diff(spare // max(1, (sizes - 1).sum()), prepend=0)
    return counts


def allotted(strata: Integers, count: int) -> list[tuple[Integers, int]]:
    """Each stratum's rows, and how many of the centres it gets.

    With fewer centres than strata, all the rows are one stratum.
    """
    sizes = np.bincount(strata)
    sizes = sizes[sizes > 0]
    if count < len(sizes):
        return [(np.arange(len(strata)), count)]
    counts = shared_out(sizes, count)
    rows = np.split(np.argsort(strata, kind="stable"), np.cumsum(sizes)[:-1])
    return list(zip(rows, counts.tolist(), strict=True))


def first_distinct(inputs: NDArray, count: int) -> Integers:
    """The first `count` rows that differ, or as many as do."""
    firsts = equal_rows(inputs[: 2 * count])[0]
    return (firsts if len(firsts) >= count else equal_rows(inputs)[0])[:count]


def kmeans(
    inputs: Singles,
    weights: Floats,
    strata: Integers,
    count: int,
    steps: int,
    threads: int | None,
    carry_on: Callable[[float], bool] = lambda _: True,
) -> Integers:
    """Each row's cluster, numbered without gaps, of at most `count`. None spans two strata.

    The first rows are the first centres, so shuffle them. `carry_on` is told the share done.
    """
    clusters, first = np.empty(len(inputs), np.int64), 0
    for rows, own_count in allotted(strata, count):
        own, sampled = inputs[rows], max(_FEWEST_ROWS, ROWS_PER_CENTRE * own_count)
        centres, found = own[first_distinct(own, own_count)].astype(np.float64), None
        sample, sample_weights = own[:sampled], weights[rows[:sampled]]
        for step in range(steps):
            if not carry_on((first + own_count * step / steps) / count):
                break
            found, before = nearest(sample, centres, threads)[0], found
            if before is not None and np.array_equal(found, before):
                break
            centres = means(sample, found, sample_weights)
        clusters[rows] = first + nearest(own, centres, threads)[0]
        first += own_count
    numbers: Integers = np.cumsum(np.bincount(clusters) > 0) - 1
    return numbers[clusters]
