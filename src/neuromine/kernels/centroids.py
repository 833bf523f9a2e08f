"""The step of k-means that follows the finding of each row's nearest centre."""

from typing import Any

from neuromine.kernels.compiling import kernel
from neuromine.kernels.lanes import at


@kernel
def add_to_clusters(rows: Any, clusters: Any, weights: Any, sums: Any) -> None:
    """sums[clusters[i]] += weights[i] * rows[i]. Any further columns of `sums` are left alone."""
    depth, width = rows.shape[1], sums.shape[1]
    for i in range(len(rows)):
        row, out, weight = at(rows, i * depth), at(sums, clusters[i] * width), weights[i]
        for k in range(depth):
            out[k] += weight * row[k]
