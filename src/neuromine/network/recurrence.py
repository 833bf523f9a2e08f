"""A network's context units along series of cases, in float64."""

from collections.abc import Sequence

import numpy as np

from neuromine.kernels.recurrence import remember
from neuromine.network.layers import Floats, Integers, Layer, Links, Network
from neuromine.network.layout import aligned_zeros
from neuromine.network.program import Program
from neuromine.network.views import leading_to
from neuromine.threads import map_on_threads

_SERIES_AT_ONCE, _PADDING = 32, 8
_WORK_PER_CALL, _CASES_PER_BLOCK = 2e9, 4_096


def next_context(network: Network) -> Network:
    """A plain network, whose output is the context that a case leaves."""
    node, source, weight = network.feedback
    fed_back = np.unique(np.searchsorted(network.first_nodes, source, "right") - 1).tolist()
    links = Links(node, np.searchsorted(network.nodes(fed_back), source), weight)
    layers = (
        *network.layers,
        Layer("next context", len(network.context), "dot", tuple(fed_back), links),
    )
    return leading_to(Network(layers, network.outputs), [len(network.layers)])


class Recurrence:
    """The context units are the network's first inputs, and so the first of the fields."""

    def __init__(self, network: Network, groups: Sequence[Floats]) -> None:
        self._size, plain = len(network.context), next_context(network)
        self._program = Program(
            plain, groups, frozen=range(len(plain.layers)), always_fed=self._size
        )
        self._weights = self._program.pack()
        self._row = int(self._program.rows[plain.nodes(plain.outputs)[0]])

    def along(self, fields: Floats, lengths: Integers) -> Floats:
        """(context, cases) for series that lie end to end, each from a context of zero.

        `fields` lacks the context.
        """
        context, starts = np.zeros((self._size, fields.shape[1])), np.cumsum(lengths) - lengths

        def fill(series: Integers) -> None:
            cases = slice(starts[series[0]], starts[series[-1]] + lengths[series[-1]])
            own = context[:, cases]
            own[:, 1:] = self.after(np.vstack([own, fields[:, cases]]), lengths[series])[:, :-1]

        # Blocks fit the cache, but must have enough series to fill the lanes.
        n_blocks = min(fields.shape[1] // _CASES_PER_BLOCK, len(lengths) // _SERIES_AT_ONCE)
        if len(lengths):
            map_on_threads(fill, np.array_split(np.arange(len(lengths)), max(1, n_blocks)))
        context[:, starts[lengths > 0]] = 0
        return context

    def after(self, fields: Floats, lengths: Integers | None = None) -> Floats:
        """The context that each case leaves. With no `lengths`, each case stands alone."""
        program, n_cases = self._program, fields.shape[1]
        lengths = np.ones(n_cases, np.int64) if lengths is None else lengths
        longest_first = np.argsort(-lengths, kind="stable")
        series = (np.cumsum(lengths) - lengths)[longest_first], lengths[longest_first]
        feed, out = program.feed(fields, np.float64), np.zeros((n_cases, self._size))
        work = aligned_zeros((program.height + 1, _SERIES_AT_ONCE + _PADDING), np.float64)
        room = (work, np.ones(_SERIES_AT_ONCE), np.empty((2, _SERIES_AT_ONCE), np.int64))
        # Short calls leave room for Ctrl-C.
        steps = 1 + int(_WORK_PER_CALL / program.work / max(len(lengths), _SERIES_AT_ONCE))
        for first in range(0, int(lengths.max(initial=0)), steps):
            remember(
                program.instructions, self._weights, feed, *room, self._row,
                *series, first, first + steps, out,
            )  # fmt: skip
        return out.T
