"""Fuzzy ART (Carpenter, Grossberg and Rosen 1991) and ART1 (Carpenter and Grossberg 1987).

A row I joins the category with the highest |I ∧ w| / (choice + |w|) among those that resonate,
|I ∧ w| / |I| >= vigilance, or else founds one. As a network: the features, their overlap with each
category, a step for each that resonates, and a winner among those and "no cluster".
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from neuromine.errors import NeuromineError
from neuromine.families.art.categories import Categories, Pace, Rule
from neuromine.families.art.epochs import LEARNER, ROWS_TRIED, in_memory, streamed, suited_vigilance
from neuromine.families.art.features import bit_layer, complement_layer, feature_rows, tops_of
from neuromine.families.art.shared import (
    CHOICE_SCALE,
    Resonant,
    best_match_layer,
    choice_links,
    has_points,
    overlap_layer,
)
from neuromine.families.base import Fraction
from neuromine.families.lesson import Lesson
from neuromine.families.prototypes import input_layer, one_each
from neuromine.families.sampled import sample_notes, sampled
from neuromine.model import NO_CLUSTER, Model
from neuromine.network.layers import Floats, Integers, Layer, Links, Network
from neuromine.settings import AUTO, Amount, OneOf, Whole, setting
from neuromine.training.history import History, Report

_FEATURES, _OVERLAPS = 1, 2
# Engines sum in their own orders, and must agree on a row that lies exactly on the bar.
_TOLERANCE = 1e-9
_FEWEST_WANTED, _MOST_WANTED = 3, 24
_PASSES_TO_SETTLE = 10


class Learned(NamedTuple):
    network: Network
    history: History
    labels: Integers  # the category that learned each case, or `NONE`


@dataclass(eq=False, repr=False, kw_only=True)
class ART(Resonant):
    clusters: ClassVar[bool] = True

    rule: str = setting(
        "fuzzy",
        OneOf(("fuzzy", "art1")),
        "fuzzy learns a range of each input. art1 learns the bits that a category's rows share.",
    )
    vigilance: Any = setting(
        AUTO,
        Fraction(),
        "How well a row must match a category to join it; the higher, the more categories. "
        f"auto aims at {_FEWEST_WANTED} to {_MOST_WANTED}, by the number of rows.",
    )
    choice: Any = setting(
        AUTO,
        Amount(zero=False),
        "The higher, the more a row prefers a close category to one that already covers it. "
        "auto is 0.001, or 1 for art1.",
    )
    epochs: Any = setting(
        AUTO,
        Whole(1, 1_000),
        "The most passes; they end when one changes nothing. auto is 1, or for art1 with "
        f"vigilance at auto, {_PASSES_TO_SETTLE}.",
    )

    @property
    def takes_values_as_given(self) -> bool:
        return self.rule == "art1" or self.encoding == "none"

    def check_settings(self) -> None:
        super().check_settings()
        if self.rule == "art1" and self.learning_rate != 1:
            raise NeuromineError("ART1 learns whole bits, so its learning_rate can only be 1.")

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        return self.resonate(None, sampled(lesson, LEARNER), report)[:2]

    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        return self.resonate(model, lesson, report)[:2]

    def resonate(self, model: Model | None, lesson: Lesson, report: Report) -> Learned:
        """Learn the cases in their order, after the categories of `model` if there is one."""
        pace, binary = Pace(self.max_seconds, self.threads, report), self.rule == "art1"
        choice = (1.0 if binary else 0.001) if self.choice == AUTO else self.choice
        features = model.network.layers[_FEATURES] if model else self._features(lesson)
        earlier = model.network.matrix(_OVERLAPS) if model else np.empty((0, features.size))
        rows, vigilance, epochs = feature_rows(features, lesson), self.vigilance, self.epochs
        if epochs == AUTO:
            # A template of bits wears down, and may then no longer match its own first rows.
            epochs = _PASSES_TO_SETTLE if binary and vigilance == AUTO else 1
        rule = Rule(0.0, choice, self.learning_rate)
        if vigilance == AUTO and model:
            vigilance = _vigilance_of(model.network)
        elif vigilance == AUTO:
            vigilance = suited_vigilance(lesson, features, rows, rule, epochs, self._wanted(lesson))
        rule = rule._replace(vigilance=vigilance)
        if lesson.stream:
            found = streamed(lesson, features, rule, self.max_categories, epochs, pace)
        else:
            found = in_memory(
                Categories(earlier, rule, self.max_categories, rows), rule, epochs, pace
            )
        templates, members, labels, steps, shown, is_full = found
        if is_full:
            wanted = self._wanted(lesson)
            suited = suited_vigilance(lesson, features, rows, rule, 1, wanted)
            advice = f"Lower the vigilance: {suited:g} gives about {wanted} on these rows."
            raise self.runaway(vigilance, int(members.sum()), advice)
        if not len(templates):
            raise NeuromineError("ART1 needs a row with at least one bit that is on.")

        if model and model.clusters:
            members[: len(earlier)] += model.clusters.counts[:-1]
        chosen = {"vigilance": vigilance, "choice": choice, "epochs": epochs}
        if (members <= 1).any() if binary else has_points(templates, features):
            chosen["holds_rows"] = True
        notes = [f"At a vigilance of {vigilance:g} it has {len(templates):,} categories."]
        notes += sample_notes(lesson, "The inputs' ranges", "the categories")
        if lesson.stream and self.vigilance == AUTO and lesson.n_rows > ROWS_TRIED:
            notes.append(f"The vigilance was chosen on {ROWS_TRIED:,} random rows.")
        if shown < lesson.n_rows:
            notes.append(f"The time ran out after {shown:,} rows of pass {len(steps)}.")
        history = History([steps], kept_step=len(steps), chosen=chosen, notes=tuple(notes))
        return Learned(_network(input_layer(lesson), features, templates, rule), history, labels)

    def _features(self, lesson: Lesson) -> Layer:
        if self.rule == "art1":
            return bit_layer(lesson)
        seen = np.ones(len(lesson.encoder.columns), bool)
        return complement_layer(lesson, seen, self.encoding == AUTO, "features")

    def _wanted(self, lesson: Lesson) -> int:
        wanted = np.clip(round(lesson.n_rows**0.5 / 3), _FEWEST_WANTED, _MOST_WANTED)
        return min(int(wanted), max(1, self.max_categories // 2))


def _network(inputs: Layer, features: Layer, templates: Floats, rule: Rule) -> Network:
    size, depth = templates.shape
    layers = [inputs, features, overlap_layer("categories", _FEATURES, templates)]
    ones = np.ones(size)
    if features.activation == "step":
        # A row's bits, and how far the overlap that it needs is above the half that any row needs.
        links = Links.of(np.outer([1.0, rule.vigilance], np.ones(depth)))
        layers.append(Layer("bits on", 2, "dot", (_FEATURES,), links, np.array([0, -0.5]), "relu"))
        needed = Links(np.arange(size), np.full(size, size + 1), -ones)
        sources, links, bar = (_OVERLAPS, 3), Links.joined([one_each(ones), needed]), 0.5
        layers.append(best_match_layer("most shared", _OVERLAPS, size, 1.0, 0.0))
        lacking = Links(np.zeros(2, np.int64), np.array([0, 2]), np.ones(2))
        distance = Layer("distance", 1, "dot", (3, 4), lacking, labels=("distance",))
    else:
        total = tops_of(features).sum()
        sources, links, bar = (_OVERLAPS,), one_each(ones), rule.vigilance * total  # type: ignore[assignment]
        distance = best_match_layer("distance", _OVERLAPS, size, 1 / total, 1.0)
    layers.append(
        Layer("resonance", size, "dot", sources, links, (_TOLERANCE - bar) * ones, "step")
    )

    # "No cluster" scores 0: above any category that does not resonate, and below any that does.
    choosing = choice_links(templates, rule.choice)
    links = Links.joined([choosing, one_each(3 * CHOICE_SCALE * ones, 0, size)])
    bias = np.r_[-2 * CHOICE_SCALE * ones, 0.0]
    labels = (*(f"category {number + 1}" for number in range(size)), NO_CLUSTER)
    sources = (_OVERLAPS, len(layers) - 1)
    layers.append(Layer("winner", size + 1, "dot", sources, links, bias, "winner", labels=labels))
    return Network((*layers, distance), (len(layers) - 1, len(layers)))


def _vigilance_of(network: Network) -> float:
    features = network.layers[_FEATURES]
    if features.activation == "step":
        return float(network.matrix(_OVERLAPS + 1)[1, 0])
    bias = network.layers[_OVERLAPS + 1].bias
    assert bias is not None
    return float(round((_TOLERANCE - bias[0]) / tops_of(features).sum(), 12))
