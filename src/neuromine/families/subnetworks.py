"""A target that is an input for the others gets a network of its own, which cannot see it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import Column
from neuromine.cases.encoder import Encoder
from neuromine.errors import NeuromineError
from neuromine.families.lesson import Lesson
from neuromine.model import output_sizes
from neuromine.network.layers import Layer, Network
from neuromine.training.history import History
from neuromine.training.objective import Cases


class Part(NamedTuple):
    """Some of a lesson's targets by number, and which of its input columns they may see."""

    targets: list[int]
    seen: NDArray[np.bool_]


def parts_of(lesson: Lesson) -> list[Part]:
    """One part for the targets that are no inputs, and one for each of the others."""
    subjects = [column.subject for column in lesson.encoder.columns]
    groups: dict[object, list[int]] = {}
    for number, target in enumerate(lesson.targets):
        groups.setdefault(target.subject if target.subject in subjects else None, []).append(number)
    return [
        Part(numbers, np.array([own != subject for own in subjects]))
        for subject, numbers in groups.items()
    ]


def lesson_for(part: Part, lesson: Lesson, share: float) -> Lesson:
    whole, cases = lesson.encoder, lesson.cases
    targets = [lesson.targets[number] for number in part.targets]
    if not part.seen.any():
        raise NeuromineError(f'There is no other column to learn "{targets[0].name}" from.')
    encoder = Encoder(tuple(c for c, seen in zip(whole.columns, part.seen, strict=True) if seen))
    answers = cases.targets[part.targets]
    rows = np.flatnonzero(~np.isnan(answers).all(axis=0))
    fields = cases.fields[np.ix_(part.seen[whole.field_owners], rows)]
    return replace(
        lesson,
        encoder=encoder,
        targets=targets,
        cases=Cases(fields, encoder.groups, answers[:, rows], cases.weights[rows]),
        entities=None if lesson.entities is None else lesson.entities.take(rows),
        share=share,
    )


def joined(
    lesson: Lesson, parts: Sequence[Part], trained: Sequence[tuple[Network, History]]
) -> tuple[Network, History]:
    """The subnetworks side by side, over the whole input layer. Each adds its runs of steps."""
    encoder = lesson.encoder
    layers = [Layer("input", len(encoder.labels), "input", labels=encoder.labels)]
    outputs: dict[int, list[int]] = {}
    logs = []
    for part, (network, history) in zip(parts, trained, strict=True):
        inputs, offset = np.flatnonzero(part.seen[encoder.owners]), len(layers) - 1
        later = np.arange(network.first_nodes[-1] - len(inputs)) + sum(x.size for x in layers)
        if history.weight_log:
            logs.append(_renumbered(history.weight_log, np.r_[0, inputs + 1, later + 1]))
        target = lesson.targets[part.targets[0]]
        for layer in network.layers[1:]:
            layers.append(_moved(layer, network, inputs, layers[0].size, offset, target))
        answers = iter(network.outputs)
        for number in part.targets:
            outputs[number] = [next(answers) + offset for _ in output_sizes(lesson.targets[number])]
    histories = [history for _, history in trained]
    why = ", so that no target is learned from itself" * any(not p.seen.all() for p in parts)
    return Network(tuple(layers), tuple(i for n in sorted(outputs) for i in outputs[n])), replace(
        histories[0],
        runs=[run for history in histories for run in history.runs],
        weight_log=pa.concat_tables(logs) if logs else None,
        notes=(
            f"It is {len(parts)} subnetworks{why}.",
            *dict.fromkeys(note for history in histories for note in history.notes),
        ),
    )


def _moved(
    layer: Layer, network: Network, inputs: NDArray, n_inputs: int, offset: int, target: Column
) -> Layer:
    places, start = [inputs[:0]], 0
    for source in layer.sources:
        size = network.layers[source].size
        places.append(start + (np.arange(size) if source else inputs))
        start += size if source else n_inputs
    return replace(
        layer,
        name=layer.name if target.name in layer.name else f"{layer.name} for {target.name}",
        sources=tuple(source and source + offset for source in layer.sources),
        links=layer.links._replace(source=np.concatenate(places)[layer.links.source]),
    )


def _renumbered(log: pa.Table, node_ids: NDArray) -> pa.Table:
    moved = {name: node_ids[log[name].to_numpy()] for name in ("from_node", "to_node")}
    return pa.table({name: moved.get(name, log[name]) for name in log.schema.names})
