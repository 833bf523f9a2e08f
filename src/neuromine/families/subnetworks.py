"""A target that is an input for the others gets a network of its own, which cannot see it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import Column
from neuromine.cases.encoder import Encoder
from neuromine.errors import NeuromineError
from neuromine.families.lesson import Lesson
from neuromine.model import Model, output_sizes
from neuromine.network.layers import Layer, Links, Network
from neuromine.training.history import History
from neuromine.training.objective import Cases

# Room for a measure's own name, within the 63 bytes of a column's.
_LONGEST_SUFFIX = 40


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


def seeing(seen: NDArray[np.bool_], lesson: Lesson) -> Lesson:
    """The lesson with only some of its input columns."""
    encoder = _seen(seen, lesson.encoder)
    change = partial(_with_fields, seen[lesson.encoder.field_owners], encoder.groups)
    return replace(lesson.changed(change), encoder=encoder)


def _with_fields(kept: NDArray[np.bool_], groups: Sequence[NDArray], cases: Cases) -> Cases:
    return replace(cases, fields=cases.fields[kept], groups=groups)


def _answering(targets: list[int], cases: Cases) -> Cases:
    answers = cases.targets[targets]
    return replace(cases, targets=answers).take(np.flatnonzero(~np.isnan(answers).all(axis=0)))


def lesson_for(part: Part, lesson: Lesson, share: float) -> Lesson:
    targets = [lesson.targets[number] for number in part.targets]
    if not part.seen.any():
        raise NeuromineError(f'There is no other column to learn "{targets[0].name}" from.')
    lesson = seeing(part.seen, lesson)
    rows = np.flatnonzero(~np.isnan(lesson.cases.targets[part.targets]).all(axis=0))
    lesson = lesson.changed(partial(_answering, part.targets))
    if lesson.stream:
        lesson.stream.subject = tuple(target.name for target in targets)
    return replace(
        lesson,
        targets=targets,
        entities=None if lesson.entities is None else lesson.entities.take(rows),
        share=share,
    )


def widened(
    network: Network, history: History, inputs: NDArray, labels: Sequence[str]
) -> tuple[Network, History]:
    """Over a wider input layer, in which its own inputs have the places `inputs`."""
    layers = [Layer("input", len(labels), "input", labels=tuple(labels))]
    for layer in network.layers[1:]:
        places = _places(layer, network, inputs, len(labels))
        layers.append(replace(layer, links=layer.links._replace(source=places[layer.links.source])))
    nodes = np.r_[inputs, len(labels) + np.arange(network.first_nodes[-1] - len(inputs))]
    node, source, weight = network.feedback
    log = history.weight_log and renumbered(history.weight_log, np.r_[0, nodes + 1])
    feedback = Links(nodes[node], nodes[source], weight)
    return Network(tuple(layers), network.outputs, feedback), replace(history, weight_log=log)


def joined(
    lesson: Lesson, parts: Sequence[Part], trained: Sequence[tuple[Network, History]]
) -> tuple[Network, History]:
    """The subnetworks side by side, over the whole input layer. Each adds its runs of steps,
    and its measures, whose names then end in its first target's."""
    encoder = lesson.encoder
    layers = [Layer("input", len(encoder.labels), "input", labels=encoder.labels)]
    outputs: dict[int, list[int]] = {}
    logs, measures = [], []
    for part, (network, history) in zip(parts, trained, strict=True):
        inputs, offset = np.flatnonzero(part.seen[encoder.owners]), len(layers) - 1
        later = np.arange(network.first_nodes[-1] - len(inputs)) + sum(x.size for x in layers)
        if history.weight_log:
            logs.append(renumbered(history.weight_log, np.r_[0, inputs + 1, later + 1]))
        target = lesson.targets[part.targets[0]]
        for layer in network.layers[1:]:
            layers.append(_moved(layer, network, inputs, layers[0].size, offset, target))
        answers = iter(network.outputs)
        for number in part.targets:
            outputs[number] = [next(answers) + offset for _ in output_sizes(lesson.targets[number])]
        for index in answers:
            name = network.layers[index].name + _suffix(target, part)
            layers[index + offset] = replace(layers[index + offset], name=name, labels=(name,))
            measures.append(index + offset)
    histories = [history for _, history in trained]
    holds_rows = any(history.chosen.get("holds_rows") for history in histories)
    why = ", so that no target is learned from itself" * any(not p.seen.all() for p in parts)
    answering = (*(index for number in sorted(outputs) for index in outputs[number]), *measures)
    first = next((history for history in histories if history.runs), histories[0])
    return Network(tuple(layers), answering), replace(
        first,
        chosen=first.chosen | ({"holds_rows": True} if holds_rows else {}),
        runs=[run for history in histories for run in history.runs],
        weight_log=pa.concat_tables(logs) if logs else None,
        notes=(
            f"It is {len(parts)} subnetworks{why}.",
            *dict.fromkeys(note for history in histories for note in history.notes),
        ),
    )


def parted(model: Model, parts: Sequence[Part]) -> list[Model]:
    """The reverse of `joined`: each subnetwork as a model of its own."""
    network, encoder, answers = model.network, model.encoder, iter(model.network.outputs)
    outputs = [[next(answers) for _ in output_sizes(target)] for target in model.targets]
    measures, models = [*answers], []
    firsts = [_earliest(network, [i for n in part.targets for i in outputs[n]]) for part in parts]
    for part, first, end in zip(parts, firsts, [*firsts[1:], len(network.layers)], strict=True):
        targets = [model.targets[number] for number in part.targets]
        own, inputs = _seen(part.seen, encoder), np.flatnonzero(part.seen[encoder.owners])
        layers = [Layer("input", len(inputs), "input", labels=own.labels)]
        for index, layer in enumerate(network.layers[first:end], first):
            places = _places(layer, network, inputs, network.layers[0].size)
            ending = _suffix(targets[0], part) if index in measures else f" for {targets[0].name}"
            layers.append(
                replace(
                    layer,
                    name=layer.name.removesuffix(ending),
                    sources=tuple(source and source - first + 1 for source in layer.sources),
                    links=layer.links._replace(source=np.searchsorted(places, layer.links.source)),
                )
            )
        kept = [i for n in part.targets for i in outputs[n]]
        kept += [index for index in measures if first <= index < end]
        subnetwork = Network(tuple(layers), tuple(index - first + 1 for index in kept))
        models.append(Model((*own.columns, *targets), subnetwork))
    return models


def _seen(seen: NDArray[np.bool_], whole: Encoder) -> Encoder:
    return Encoder(tuple(compress(whole.columns, seen)))


def _suffix(target: Column, part: Part) -> str:
    fits = target.name.isprintable() and len(target.name.encode()) <= _LONGEST_SUFFIX
    return f"_{target.name.strip() if fits else part.targets[0] + 1}"


def _earliest(network: Network, layers: Sequence[int]) -> int:
    """The first layer, after the input, that these depend on."""
    needed = set(layers)
    for index in range(max(layers), 0, -1):
        needed |= set(network.layers[index].sources) if index in needed else set()
    return min(needed - {0})


def _places(layer: Layer, network: Network, inputs: NDArray, n_inputs: int) -> NDArray:
    """Where each of a subnetwork layer's sources lies, once the input layer is the whole one."""
    places, start = [inputs[:0]], 0
    for source in layer.sources:
        size = network.layers[source].size
        places.append(start + (np.arange(size) if source else inputs))
        start += size if source else n_inputs
    return np.concatenate(places)


def _moved(
    layer: Layer, network: Network, inputs: NDArray, n_inputs: int, offset: int, target: Column
) -> Layer:
    places = _places(layer, network, inputs, n_inputs)
    return replace(
        layer,
        name=layer.name if target.name in layer.name else f"{layer.name} for {target.name}",
        sources=tuple(source and source + offset for source in layer.sources),
        links=layer.links._replace(source=places[layer.links.source]),
    )


def renumbered(log: pa.Table, node_ids: NDArray) -> pa.Table:
    moved = {name: node_ids[log[name].to_numpy()] for name in ("from_node", "to_node")}
    return pa.table({name: moved.get(name, log[name]) for name in log.schema.names})
