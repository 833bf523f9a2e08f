"""Fuzzy ARTMAP (Carpenter, Grossberg, Markuzon, Reynolds and Rosen 1992), with voting.

ART_a learns categories of the inputs and ART_b of the target, and a map field joins them. When a
row's category means another answer, match tracking raises the vigilance just past that match, and
the search goes on. As a network, for each voter: overlap, winner, map field; then their mean.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from neuromine.cases.columns import Column, StateCoding
from neuromine.families import subnetworks
from neuromine.families.art.categories import Pace, Rule
from neuromine.families.art.features import complement_layer, feature_rows, tops_of
from neuromine.families.art.map_field import (
    HIGH,
    LOW,
    MEAN,
    ROWS,
    ROWS_TO_BLEND,
    Blend,
    Voter,
    answer_layers,
    read_back,
    voter_layers,
)
from neuromine.families.art.shared import Resonant, best_match_layer, has_points
from neuromine.families.art.streaming import LEARNER, StreamVoting
from neuromine.families.art.voting import TARGET_REACH, Poll, Voting
from neuromine.families.base import Fraction
from neuromine.families.lesson import Lesson
from neuromine.families.prototypes import input_layer
from neuromine.families.sampled import sample_notes, sampled
from neuromine.model import Model, output_sizes
from neuromine.network.layers import Integers, Layer, Links, Network
from neuromine.settings import AUTO, Amount, OneOf, Whole, setting
from neuromine.training.history import History, Report

_TRACKING = {"plus": 1e-10, "minus": -1e-10}
_FIRST_TRIED = 16
# Twice the categories must lower the loss by this share, and past so many weights by more.
_LEAST_GAIN, _FEW_WEIGHTS = 0.01, 250_000
_LARGEST_CHEAP, _MOST_WEIGHTS = 128, 5_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class ARTMAP(Resonant):
    tunable = Resonant.tunable.doubling(voters=(0.0, 2.0))
    adjustable: ClassVar[tuple[str, ...]] = (*Resonant.adjustable, "categories", "match_tracking")

    vigilance: float = setting(
        0.0, Fraction(), "The least match at which a row joins a category. 0 makes the fewest."
    )
    target_vigilance: float = setting(
        0.9,
        Amount(below=0.999),
        "The same for a quantity's own categories. Each spans at most 1 minus this, of six "
        "standard deviations.",
    )
    choice: Any = setting(
        AUTO,
        Amount(zero=False),
        "The higher, the more a row prefers a close category to one that already covers it. "
        "auto is (columns / 12)², up to 2.",
    )
    voters: int = setting(5, Whole(1, 100), "How many networks learn, each in its own order.")
    categories: Any = setting(
        AUTO,
        Whole(1, 1_000_000),
        "With this many, a voter stops learning and only counts answers, which suits noisy rows. "
        "auto tests sizes if vigilance is 0, and otherwise sets none.",
    )
    epochs: int = setting(3, Whole(1, 1_000), "The most passes; they end when one changes nothing.")
    match_tracking: str = setting(
        "plus",
        OneOf(tuple(_TRACKING)),
        "After a wrong answer, plus seeks a better match; minus accepts an equal one, so that "
        "equal rows with different answers do not found ever more categories.",
    )

    def parts(self, lesson: Lesson) -> list[subnetworks.Part]:
        """Each target has its own voters, but they are built together, to share one `match`."""
        seen = np.ones(len(lesson.encoder.columns), bool)
        return [subnetworks.Part(list(range(len(lesson.targets))), seen)]

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        return self._trained(None, sampled(lesson, LEARNER), report)

    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        return self._trained(model, lesson, report)

    def _trained(
        self, model: Model | None, lesson: Lesson, report: Report
    ) -> tuple[Network, History]:
        pace, choice = Pace(self.max_seconds, self.threads, report), self.choice
        if choice == AUTO:
            choice = round(min(2.0, (len(lesson.encoder.columns) / 12) ** 2), 3)
        rule = Rule(self.vigilance, choice, self.learning_rate, _TRACKING[self.match_tracking])
        builder, polls = _Builder(lesson, choice), dict[str, Poll]()
        outputs = iter(model.network.outputs if model else ())
        order = np.arange(len(lesson.cases))
        if lesson.entities is not None:  # the last rows are a test, so a group must stay together
            order = np.argsort(lesson.positions()[0] > 0.8, kind="stable")
        for number, target in enumerate(lesson.targets):
            n_classes = len(target.coding.states) if isinstance(target.coding, StateCoding) else 0
            if model:
                own = [next(outputs) for _ in output_sizes(target)]
                place, voters, blend = read_back(model.network, own)
                features = model.network.layers[place]
            else:
                features = self._features(lesson, number)
                blank = Voter(np.empty((0, features.size)), np.empty((0, n_classes or 4)))
                voters = [blank] * self.voters
            answers, weights = lesson.cases.targets[number], lesson.cases.weights
            if len(known := order[~np.isnan(answers[order])]):
                rows = feature_rows(features, lesson)
                if not np.array_equal(known, np.arange(len(answers))):
                    rows = rows._replace(values=rows.values[known])
                voting = Voting(
                    rows, answers[known], weights[known], n_classes,
                    voters, rule, self.target_vigilance, self.epochs, lesson.seed, pace,
                )  # fmt: skip
                if lesson.stream:
                    voting = StreamVoting.of(voting, lesson, features, number)
                share = 1 / len(lesson.targets)
                poll = polls[target.name] = self._poll(voting, number * share, share)
                if model and len(voting.tested) < ROWS_TO_BLEND:
                    blend = blend if n_classes else blend._replace(base=poll.blend.base)
                else:
                    blend = poll.blend
                voters = poll.voters
            builder.add(target, features, voters, blend)
        history = self._history(polls, choice, builder.holds_rows)
        notes = sample_notes(lesson, "The ranges, first categories and calibration", "the votes")
        return builder.network(), replace(history, notes=history.notes + notes)

    def _features(self, lesson: Lesson, number: int) -> Layer:
        """A target that is an input for the others does not see itself."""
        [part] = [part for part in subnetworks.parts_of(lesson) if number in part.targets]
        if not part.seen.any():
            subnetworks.lesson_for(part, lesson, 1.0)  # which refuses it
        name = "features" + f" for {lesson.targets[part.targets[0]].name}" * (not part.seen.all())
        return complement_layer(lesson, part.seen, self.encoding == AUTO, name)

    def _poll(self, voting: Voting, start: float, share: float) -> Poll:
        sizes = np.array([len(voter.templates) for voter in voting.earlier])
        if self.categories == AUTO and not self.vigilance:
            if not sizes.any() or _is_exact(voting):
                return self._best_poll(voting, sizes, start, share)
            # Voters that stopped early grow as the square root of the rows.
            field = voting.earlier[0].field
            before = (field if voting.n_classes else field[:, ROWS]).sum()
            after = before + voting.weights.sum()
            per_root = sizes.mean() / np.floor(np.sqrt(before)).clip(1)
            room = np.floor(per_root * np.floor(np.sqrt([before, after])) + 1e-9) @ [-1, 1]
            limits = np.minimum(sizes + int(room), self.max_categories)
            return voting.poll(limits.tolist(), "Learning categories", start, start + share)
        limit = self.max_categories if self.categories == AUTO else self.categories
        limits = [min(limit, self.max_categories)] * len(sizes)
        poll = voting.poll(limits, "Learning categories", start, start + share)
        if poll.rows_learned is not None and (self.categories == AUTO or limit > limits[0]):
            advice = "Leave vigilance at 0 and categories at auto, which suit noisy rows too."
            raise self.runaway(self.vigilance, poll.rows_learned, advice)
        return poll

    def _best_poll(self, voting: Voting, sizes: Integers, start: float, share: float) -> Poll:
        """Try twice the room each time, until no voter fills it or the test stops improving."""
        weights_each = len(sizes) * voting.earlier[0].templates.shape[1]
        most = min(
            self.max_categories, max(_FIRST_TRIED, int(_MOST_WEIGHTS * share) // weights_each)
        )

        def limits(rung: int) -> Integers:
            return np.minimum(sizes + _FIRST_TRIED * 2**rung, most)

        def tried(rung: int) -> Poll:
            stage = (start + share * (1 - 0.75**step) for step in (rung, rung + 1))
            return voting.poll(
                limits(rung).tolist(), f"Trying {limits(rung).max():,} categories", *stage
            )

        def gain_needed(rung: int) -> float:
            return _LEAST_GAIN * max(1.0, float(limits(rung).max()) * weights_each / _FEW_WEIGHTS)

        best = poll = tried(rung := 0)
        failures = 0
        while poll.rows_learned is not None and limits(rung).min() < most and not voting.pace.is_up:
            poll = tried(rung := rung + 1)
            gain = 1 - poll.blend.loss / best.blend.loss
            if poll.is_whole and gain > gain_needed(rung):
                best, failures = poll, 0
            else:
                failures += 1
            # Gains shrink, so a costly size is tried only if the last gain would have paid for it.
            is_cheap = _FIRST_TRIED * 2**rung <= _LARGEST_CHEAP
            if failures > 1 or not (is_cheap or gain > gain_needed(rung + 1)):
                break
        return best

    def _history(self, polls: dict[str, Poll], choice: float, holds_rows: bool) -> History:
        """A step's error is the share of rows whose first choice was wrong."""
        notes = []
        for name, poll in polls.items():
            size = round(np.mean([len(voter.templates) for voter in poll.voters]))
            note = f"For {name}, a voter has about {size:,} categories."
            if poll.rows_learned is not None:
                note += " It stopped learning there, and counted the answers in each."
            notes.append(note + " The time ran out in the first pass." * (not poll.is_whole))
        runs = [poll.steps for poll in polls.values()]
        chosen = {"choice": choice} | ({"holds_rows": True} if holds_rows else {})
        return History(
            runs, kept_step=len(runs[0]) if runs else 0, chosen=chosen, notes=tuple(notes)
        )


def _is_exact(voting: Voting) -> bool:
    """Whether each category so far holds one meaning alone, as it does until a voter is full."""
    field = np.vstack([voter.field for voter in voting.earlier])
    if voting.n_classes:
        return bool(((field > 0).sum(axis=1) <= 1).all())
    mean = field[:, MEAN].clip(-TARGET_REACH, TARGET_REACH)
    return bool(((field[:, LOW] - 1e-9 <= mean) & (mean <= field[:, HIGH] + 1e-9)).all())


class _Builder:
    """The network, a target at a time."""

    def __init__(self, lesson: Lesson, choice: float) -> None:
        self._layers, self._choice = [input_layer(lesson)], choice
        self._several = len(lesson.targets) > 1
        self._features, self._outputs, self._matches = dict[str, int](), list[int](), list[int]()
        self.holds_rows = False

    def _added(self, *layers: Layer) -> range:
        self._layers += layers
        return range(len(self._layers) - len(layers), len(self._layers))

    def add(self, target: Column, features: Layer, voters: list[Voter], blend: Blend) -> None:
        if features.name not in self._features:
            [self._features[features.name]] = self._added(features)
        source, fields = self._features[features.name], []
        for number, voter in enumerate(voters, 1):
            tag = f" of voter {number}" * (len(voters) > 1) + f" for {target.name}" * self._several
            own = voter_layers(voter, target, blend, self._choice, source, len(self._layers), tag)
            overlaps, _, field = self._added(*own)
            size, weight = len(voter.templates), 1 / tops_of(features).sum()
            miss = best_match_layer(f"mismatch{tag}", overlaps, size, weight, 1.0)
            self._matches += self._added(miss)
            fields.append(field)
            self.holds_rows |= has_points(voter.templates, features)
        self._outputs += self._added(*answer_layers(target, blend, fields, self._layers[field]))

    def network(self) -> Network:
        links = Links.of(np.full((1, len(self._matches)), -1 / len(self._matches)))
        match = Layer("match", 1, "dot", tuple(self._matches), links, np.ones(1), labels=("match",))
        return Network((*self._layers, match), (*self._outputs, len(self._layers)))
