"""One untrained member: learned features of each column, hidden layers, and its outputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.families.lesson import Lesson
from neuromine.families.mlp.activations import gains, of_layer
from neuromine.families.mlp.design import Design, scores_per_category
from neuromine.families.mlp.knots import Knots, curve_layer
from neuromine.families.mlp.settings import Settings
from neuromine.network.layers import Curve, Floats, Layer, Links, Network
from neuromine.training.objective import Head
from neuromine.training.trainer import Pace

# Curves learn at this share of the rate.
CURVE_RATE = 0.8
_CURVE_HEIGHT, _SCORE_HEIGHT = 0.7, 0.4
_ROWS_OF_AN_ABSENT_CLASS = 0.5


def biases_without_skill(counts: ArrayLike) -> Floats:
    odds: Floats = np.log(counts)
    return np.diff(odds) if len(odds) == 2 else odds - odds.mean()


def starting_biases(lesson: Lesson, number: int) -> Floats:
    """A target's output starts from the no-skill answer, so a rare class is not first unlearned."""
    coding, answers = lesson.targets[number].coding, lesson.cases.targets[number]
    if not isinstance(coding, StateCoding):
        return np.zeros(1)
    known = ~np.isnan(answers)
    rows = np.bincount(answers[known].astype(int), lesson.cases.weights[known], len(coding.states))
    return biases_without_skill(np.where(rows > 0, rows, _ROWS_OF_AN_ABSENT_CLASS))


def starting_curves(
    encoder: Encoder, knots: Mapping[int, Knots], design: Design, random: np.random.Generator
) -> Layer:
    """The first curve of a number starts as the number; the others vary it at random."""
    curves, sources, labels, waves = [], [], [], design.waves
    for source, (x, squashed, rank) in knots.items():
        for number in range(min(design.curves, len(x) - 1)):
            y = _CURVE_HEIGHT * squashed
            if number:
                wave = np.cos(np.pi * ((number + 1) * rank + random.uniform(0, 2)))
                y = (1 - 1.75 * waves) * random.normal() * y + waves * wave
            curves.append(Curve(x, y))
            sources.append(source)
            labels.append(f"{encoder.labels[source]} curve {number + 1}")
    return curve_layer("curves", curves, sources, labels)


def starting_scores(encoder: Encoder, groups: Iterable[int], random: np.random.Generator) -> Layer:
    """A few numbers per state, in place of a weight from each state to each hidden node."""
    parts: list[Links] = []
    labels: list[str] = []
    first_states = encoder.n_plain + np.cumsum([0, *map(len, encoder.groups)])
    for group in groups:
        (column, _), shares = encoder.categories[group], encoder.groups[group]
        scores = random.normal(size=(scores_per_category(len(shares)), len(shares)))
        if len(shares) == 2:
            scores = np.array([[-1.5, 1.5]])  # two draws could fall together
        node, state, weight = Links.of(_SCORE_HEIGHT * (scores - (scores @ shares)[:, None]))
        parts.append(Links(node + len(labels), state + first_states[group], weight))
        labels += [f"{column.name} score {number + 1}" for number in range(len(scores))]
    links = Links.joined(parts)
    return Layer("scores", len(labels), "dot", (0,), links, labels=tuple(labels))


class Member:
    """A network, with what the trainer must know of its layers.

    It has an output layer for each target. Layers from `n_kept` on are recall outputs, which
    exist only in training.
    """

    def __init__(
        self,
        settings: Settings,
        design: Design,
        lesson: Lesson,
        knots: Sequence[Knots],
        random: np.random.Generator,
    ) -> None:
        self._settings, self._design, self._lesson, self._random = settings, design, lesson, random
        encoder = lesson.encoder
        self._layers = [Layer("input", len(encoder.labels), "input", labels=encoder.labels)]
        self.heads: list[Head] = []
        self.paces: dict[int, Pace] = {}
        self.hidden: list[int] = []
        self.frozen: set[int] = set()

        # Which of the inputs the first dense layer reads as they are.
        self._direct = np.ones(len(encoder.labels), bool)
        sources = []
        if design.curves:
            self._direct[: len(encoder.numbers)] = self._direct[encoder.n_plain :] = False
            if encoder.numbers:
                layer = starting_curves(encoder, dict(enumerate(knots)), design, random)
                sources.append(self._add(layer, design.feature_decay, CURVE_RATE))
            if encoder.groups:
                layer = starting_scores(encoder, range(len(encoder.groups)), random)
                sources.append(self._add(layer, design.feature_decay))
        sources += [0] if self._direct.any() else []
        for depth, size in enumerate(design.hidden, 1):
            activation = of_layer(settings.activation, design.hidden, depth - 1)
            sources = [self._add_dense(f"hidden {depth}", size, sources, activation)]
            self.hidden += sources

        outputs = []
        for number, target in enumerate(lesson.targets):
            outputs.append(self._add_output(number, target, sources, scored=True))
        self.n_kept = len(self._layers)
        for _ in range(settings.recall_outputs):
            for number, target in enumerate(lesson.targets):
                self._add_output(number, target, sources, scored=False)
        self.network = Network(tuple(self._layers), tuple(outputs))

    def _add(self, layer: Layer, decay: float, rate: float = 1.0) -> int:
        self.paces[len(self._layers)] = Pace(rate, decay)
        self._layers.append(layer)
        return len(self._layers) - 1

    def _add_dense(
        self,
        name: str,
        size: int,
        sources: Sequence[int],
        activation: str | tuple[str, ...],
        *,
        bias: Floats | None = None,
        labels: Sequence[str] = (),
        blank: bool = False,
    ) -> int:
        read = np.concatenate(
            [np.ones(self._layers[i].size, bool) if i else self._direct for i in sources]
        )
        reach = self._design.initial_range
        if isinstance(reach, str):
            reach = 0.0 if blank else 1 / np.sqrt(read.sum())
        else:
            bias = None
        node, source = np.repeat(np.arange(size), read.sum()), np.tile(np.flatnonzero(read), size)
        links = Links(node, source, self._random.uniform(-reach, reach, len(node)))
        if bias is None:
            bias = self._random.uniform(-reach, reach, size)
        layer = Layer(
            name, size, "dot", tuple(sources), links, bias, activation, labels=tuple(labels)
        )
        layer = replace(layer, gain=gains(layer.activations, self._settings.steepness))
        return self._add(layer, self._design.weight_decay)

    def _add_output(self, number: int, target: Column, sources: list[int], *, scored: bool) -> int:
        _, activation, labels = self._settings.blame.form(target)
        # With nothing learned before it there is no symmetry to break, and zero is the best guess.
        layer = self._add_dense(
            f"output {target.name}", len(labels), sources, activation,
            bias=starting_biases(self._lesson, number), labels=labels, blank=sources == [0],
        )  # fmt: skip
        self.heads.append(self._settings.blame.head(target, layer, number, scored=scored))
        return layer
