"""Parts of a network as networks: what one output needs, and a committee's members apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuromine.network.layers import Layer, Links, Network


def leading_to(network: Network, outputs: Sequence[int]) -> Network:
    """Only the layers that these outputs read."""
    needed = {0, *outputs}
    for index in reversed(range(len(network.layers))):
        needed |= {*network.layers[index].sources} if index in needed else set()
    places = {index: place for place, index in enumerate(sorted(needed))}
    layers = (network.layers[index] for index in places)
    return Network(
        tuple(replace(x, sources=tuple(places[i] for i in x.sources)) for x in layers),
        tuple(places[index] for index in outputs),
    )


def with_members(network: Network, output: int) -> tuple[Network, list[int]]:
    """Add a layer for each member's own answer. A lone network is its only member."""
    pooled = network.layers[output]
    sources = [network.layers[index] for index in pooled.sources]
    members = sorted({source.member for source in sources if source.member is not None})
    if pooled.member is not None or len(members) < 2:
        return network, [output]
    node, source, weight = pooled.links
    owner = np.repeat(
        [-1 if s.member is None else s.member for s in sources], [s.size for s in sources]
    )[source]

    def alone(member: int) -> Layer:
        kept = (owner == member) | (owner < 0)
        scaled = weight * np.where(owner < 0, 1, len(members))
        return replace(pooled, links=Links(node[kept], source[kept], scaled[kept]))

    layers = (*network.layers, *map(alone, members))
    return Network(layers, network.outputs), list(range(len(network.layers), len(layers)))
