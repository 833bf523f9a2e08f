"""A node's energy: the spread of its value times the size of the weights that leave it.

It is how far the node moves the sums that it feeds. One with little could give way to a bias.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuromine.network.forward import Forward
from neuromine.network.inputs import every_input
from neuromine.network.layers import COMPARING_RULES, Floats, Network

# Less than this, of a node's size, is rounding.
_NO_SPREAD = 1e-12


class Energy(NamedTuple):
    """Each array has a number for every node, counting from 0 through the network."""

    mean: Floats
    spread: Floats  # the standard deviation of its value
    outgoing: Floats  # see `outgoing_sizes`
    energy: Floats  # spread * outgoing
    share: Floats  # of its layer's energy; 0 throughout a layer that has none


def node_values(network: Network, fields: Floats, groups: Sequence[Floats] = ()) -> Floats:
    """(nodes, cases), the inputs first, with every state spelt out. Give it a sample of cases."""
    later = Forward(network, groups, range(1, len(network.layers)))(fields)
    return np.vstack([every_input(fields, groups).T, later])


def outgoing_sizes(network: Network) -> Floats:
    """√Σ (weight * the gain of the node that it enters)², over the weights that leave each node.

    A prototype's weights are places and not strengths, so each counts as 1. A curve counts as
    its mean steepness.
    """
    n_nodes = int(network.first_nodes[-1])
    squares = np.zeros(n_nodes)
    np.add.at(squares, network.feedback.source, network.feedback.weight**2)
    for layer in network.layers[1:]:
        node, source, weight = layer.links
        if layer.rule in COMPARING_RULES:
            weight = np.ones_like(weight)
        elif layer.rule == "curve":
            weight = weight * np.array([np.ptp(y) / np.ptp(x) for x, y in layer.curves])[node]
        weight = weight if layer.gain is None else weight * layer.gain[node]
        squares += np.bincount(network.nodes(layer.sources)[source], weight**2, n_nodes)
    return np.sqrt(squares)


def energy(network: Network, values: Floats, case_weights: Floats | None = None) -> Energy:
    """`values` is from `node_values`."""
    mean = np.average(values, axis=1, weights=case_weights)
    spread = np.sqrt(np.average((values - mean[:, None]) ** 2, axis=1, weights=case_weights))
    spread[spread < _NO_SPREAD * np.abs(mean)] = 0.0
    outgoing, first = outgoing_sizes(network), network.first_nodes
    own = spread * outgoing
    totals = np.repeat(np.add.reduceat(own, first[:-1]), np.diff(first))
    return Energy(mean, spread, outgoing, own, own / np.where(totals > 0, totals, 1.0))
