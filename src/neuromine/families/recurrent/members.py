"""One recurrent network, untrained; and several side by side as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuromine.cases.columns import StateCoding
from neuromine.families.lesson import Lesson
from neuromine.families.mlp.member import biases_without_skill
from neuromine.families.subnetworks import widened
from neuromine.network.layers import Layer, Links, Network
from neuromine.settings import AUTO
from neuromine.training.blame import output_form
from neuromine.training.history import History

MEMORY, HIDDEN = "memory", 1


def untrained(
    lesson: Lesson,
    *,
    hidden: int,
    activation: str,
    of_outputs: bool,
    decay: float,
    reach: float | None,
    random: np.random.Generator,
) -> Network:
    """The context copies the hidden layer, or the outputs, and adds `decay` times itself.

    Weights start uniform in ± `reach`, or by default in ± 1/√(a node's inputs).
    """
    forms = [output_form(target, AUTO) for target in lesson.targets]
    n_context = sum(len(form.labels) for form in forms) if of_outputs else hidden
    n_inputs = n_context + len(lesson.encoder.labels)

    def drawn(size: int, width: int, busy: int) -> tuple[Links, np.ndarray]:
        limit = reach or 1 / np.sqrt(busy)
        weights = random.uniform(-limit, limit, (size, width + 1))
        return Links.of(weights[:, 1:]), weights[:, 0]

    # Only one of a category's inputs is on at a time.
    links, bias = drawn(hidden, n_inputs, n_context + len(lesson.cases.fields))
    layers = [
        Layer("input", n_inputs, "input"),
        Layer("hidden", hidden, "dot", (0,), links, bias, activation),
    ]
    for target, form in zip(lesson.targets, forms, strict=True):
        links, bias = drawn(len(form.labels), hidden, hidden)
        if reach is None:
            bias = 0 * bias
            if isinstance(target.coding, StateCoding):
                bias = biases_without_skill(np.maximum(target.coding.counts, 0.5))
        layers.append(
            Layer(
                f"output {target.name}", len(bias), "dot", (HIDDEN,), links, bias, form.activation,
                labels=tuple(form.labels),
            )
        )  # fmt: skip
    units = np.arange(n_context)
    sources = [n_inputs + hidden * of_outputs + units, *[units] * bool(decay)]
    weights = np.repeat([1.0, decay][: len(sources)], n_context)
    feedback = Links(np.tile(units, len(sources)), np.concatenate(sources), weights)
    return Network(tuple(layers), tuple(range(HIDDEN + 1, len(layers))), feedback)


def side_by_side(members: Sequence[Network], lesson: Lesson) -> Network:
    """Each with a context of its own, and then the mean of their answers."""
    each, stride = len(members[0].context), len(members[0].layers) - 1
    n_context, name = each * len(members), MEMORY
    while any(column.name.casefold().partition(" ")[0] == name for column in lesson.columns):
        name += "_"
    labels = [name, *(f"{name} {unit + 1}" for unit in range(1, n_context)), *lesson.encoder.labels]
    layers, feedback = list[Layer](), []
    for number, member in enumerate(members):
        inputs = np.r_[number * each + np.arange(each), np.arange(n_context, len(labels))]
        wide, (node, source, weight) = replace(member, feedback=Links.none()), member.feedback
        wide = widened(wide, History(), inputs, labels)[0]
        first = len(labels) + sum(layer.size for layer in layers)
        nodes = np.r_[inputs, first + np.arange(member.first_nodes[-1] - len(inputs))]
        feedback.append(Links(nodes[node], nodes[source], weight))
        layers += [
            replace(
                layer,
                sources=tuple(source and source + number * stride for source in layer.sources),
                member=number if len(members) > 1 else None,
            )
            for layer in wide.layers[1:]
        ]
    layers.insert(0, wide.layers[0])
    outputs = list(members[0].outputs)
    for place, target in enumerate(lesson.targets if len(members) > 1 else ()):
        own = layers[outputs[place]]
        sources = tuple(outputs[place] + number * stride for number in range(len(members)))
        means = np.tile(np.eye(own.size), len(members)) / len(members)
        name, outputs[place] = f"predicted {target.name}", len(layers)
        layers.append(
            Layer(name, own.size, "dot", sources, Links.of(means, means), labels=own.labels)
        )
    links = Links.joined(feedback)
    return Network(tuple(layers), tuple(outputs), links)
