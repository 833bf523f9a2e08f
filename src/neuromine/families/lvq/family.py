"""LVQ1 and LVQ2.1 (Kohonen), and generalised LVQ (Sato and Yamada)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.roles import Assigned
from neuromine.errors import NeuromineError
from neuromine.families import subnetworks
from neuromine.families.base import Family, unless_auto
from neuromine.families.kmeans import check_scale
from neuromine.families.learned_dates import within_learned_dates
from neuromine.families.lesson import Lesson
from neuromine.families.lvq.codebook import Codebook, Prototypes, Shares, fitted_sharpness
from neuromine.families.lvq.learning import LEARNER, Learned, Pass, Rows, Run, falling
from neuromine.families.prototypes import input_layer
from neuromine.families.sampled import sampled, with_every_class, withheld
from neuromine.kernels import quantizing
from neuromine.model import Model
from neuromine.network.layers import Integers, Network
from neuromine.settings import AUTO, Amount, OneOf, Whole, setting
from neuromine.training.clock import cut_short
from neuromine.training.history import History, Report

_RATE = 0.1
_MOST_PER_CLASS, _MOST_IN_ALL, _MOST_WEIGHTS = 40, 600, 20_000_000
_PER_ROOT_OF_ROWS = 0.7
_ROWS_PRESENTED, _MOST_EPOCHS = 100_000, 30
_UPDATING_EPOCHS, _FEW_ROWS, _LEAST_SHARE = 6, 100, 0.001
# Probabilities are fitted to this many rows that were not learned. If that is over a tenth of them,
# they test prototypes that are trained for the purpose, and the model's own learn from every row.
_ROWS_TO_CALIBRATE, _FOLDS = 600, 5
# What a row tells of the logarithm of the sharpness, roughly.
_INFORMATION_PER_ROW = 0.2


@dataclass(eq=False, repr=False, kw_only=True)
class LVQ(Family):
    tunable = Family.tunable.doubling(prototypes=(-2.0, 3.0))
    adjustable = (*Family.adjustable, "rule", "steepness", "window")

    prototypes: Any = setting(
        AUTO,
        Whole(1, 10_000),
        "Prototypes per class, but no more than it has rows. auto grows with the root of its rows.",
    )
    rule: str = setting(
        "glvq",
        OneOf(("glvq", "lvq1", "lvq2.1")),
        "lvq1 moves the nearest prototype; lvq2.1 goes on to move the two nearest, at a border; "
        "glvq moves the nearest right and wrong ones, down the slope of a smooth count of errors.",
    )
    epochs: Any = setting(AUTO, Whole(1, 100_000), "Passes over the rows.")
    learning_rate: float = setting(
        _RATE, Amount(below=1, zero=False), "The first rate. It falls in a straight line to 0."
    )
    steepness: float = setting(
        8.0, Amount(below=100), "For glvq: the higher, the more it heeds only rows near a border."
    )
    window: float = setting(
        0.3, Amount(below=1, zero=False), "For lvq2.1: the border's width, relative to distance."
    )

    @property
    def streams(self) -> bool:
        return True

    @property
    def streams_in_order(self) -> bool:
        return True

    def code(self, table: pa.Table, assigned: Sequence[Assigned]) -> tuple[Column, ...]:
        return within_learned_dates(super().code(table, assigned), table)

    def parts(self, lesson: Lesson) -> list[subnetworks.Part]:
        for target in lesson.targets:
            if not isinstance(target.coding, StateCoding):
                raise NeuromineError(
                    f'lvq tells classes apart, and "{target.name}" is a quantity. Make it classes '
                    f'with --column "{target.name}=discretized", or use --algorithm rbf.'
                )
        shared = super().parts(lesson)
        return [part._replace(targets=[number]) for part in shared for number in part.targets]

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        check_scale(lesson := sampled(lesson, LEARNER))
        n_rows = lesson.n_rows
        usual = min(_MOST_EPOCHS, max(2, round(_ROWS_PRESENTED / n_rows)))
        passes = self._passes(unless_auto(self.epochs, usual), self.learning_rate)
        if lesson.stream:
            return self._streamed(lesson, passes, report)
        rows = Rows.of(lesson)
        wanted, everyone = self._wanted(lesson, _class_rows(lesson, rows)), np.arange(n_rows)
        if n_rows >= 10 * _ROWS_TO_CALIBRATE:
            [(learning, testing)], trials = lesson.folds(_ROWS_TO_CALIBRATE / n_rows, 1), []
        else:
            count = min(_FOLDS, -(-_ROWS_TO_CALIBRATE * _FOLDS // n_rows))
            learning, testing, trials = everyone, everyone[:0], lesson.folds(1 / _FOLDS, count)
        total = len(passes) * (len(learning) + sum(len(own) for own, _ in trials))
        run = Run(rows, lesson.seed, total, self.max_seconds, report)
        book = Codebook(rows.seeds(everyone, wanted))
        learned, tested = run.passes(book, learning, passes), [rows.shares(book, testing)]
        for learning, testing in trials:
            trial = Codebook(rows.seeds(learning, wanted))
            run.passes(trial, learning, passes)
            tested.append(rows.shares(trial, testing))
        return self._calibrated(lesson, rows, book, learned, tested)

    def _streamed(
        self, lesson: Lesson, passes: list[Pass], report: Report
    ) -> tuple[Network, History]:
        coding = lesson.targets[0].coding
        assert isinstance(coding, StateCoding)
        rows, wanted = Rows.of(lesson), self._wanted(lesson, np.array(coding.counts))
        starts = Rows.of(with_every_class(lesson, int(wanted.max())), rows.centre)
        book = Codebook(starts.seeds(np.arange(len(starts.classes)), wanted))
        fold = withheld(lesson, _ROWS_TO_CALIBRATE, 0.1)
        run = Run(rows, lesson.seed, len(passes) * lesson.n_rows, self.max_seconds, report)
        learned = run.streamed(book, lesson, fold, passes)
        tested = rows.shares(book, fold.testing_rows(lesson.cases))
        network, history = self._calibrated(lesson, rows, book, learned, [tested])
        note = (
            "The prototypes started from a sample, and learned from all the rows but "
            f"{fold.share:.1%}. Probabilities were fitted to {len(tested.rows):,} of those."
        )
        return network, replace(history, notes=(*history.notes, note))

    def _calibrated(
        self, lesson: Lesson, rows: Rows, book: Codebook, learned: Learned, tested: list[Shares]
    ) -> tuple[Network, History]:
        if weight := sum(rows.weights[each.rows].sum() for each in tested):
            wrong = sum(rows.weights[each.rows] @ (each.own > 0) for each in tested)
            learned.steps[-1] = replace(learned.steps[-1], testing_error=float(wrong / weight))
        sharpness = fitted_sharpness(tested, rows.weights, len(book.starts) - 1)
        return self._finished(lesson, rows.prototypes(book, sharpness), learned)

    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        """The rate falls with the new rows' share. A class gains prototypes as it gains rows."""
        rows, target = Rows.of(lesson), lesson.targets[0]
        assert isinstance(target.coding, StateCoding)
        old, everyone = Prototypes.of(model.network, target), np.arange(len(lesson.cases))
        kept = [own - rows.centre for own in old.by_class]
        # The new rows are a fair test of the old prototypes.
        tested = rows.shares(Codebook(kept), everyone[:_ROWS_TO_CALIBRATE])
        trust = _INFORMATION_PER_ROW * min(lesson.rows_before, _ROWS_TO_CALIBRATE)
        sharpness = fitted_sharpness([tested], rows.weights, len(kept), old.sharpness, trust)

        wanted = self._wanted(lesson, _class_rows(lesson, rows) + target.coding.counts)
        added = rows.seeds(everyone, np.maximum(0, wanted - [len(own) for own in kept]))
        book = Codebook([np.vstack(pair) for pair in zip(kept, added, strict=True)])
        weight = rows.weights.sum()
        share = max(_LEAST_SHARE, weight / (weight + lesson.rows_before))
        epochs = unless_auto(self.epochs, _UPDATING_EPOCHS if len(everyone) >= _FEW_ROWS else 1)
        passes = self._passes(epochs, self.learning_rate * share**0.25, fresh=False)
        run = Run(rows, lesson.seed, epochs * len(everyone), self.max_seconds, report)
        learned = run.passes(book, everyone, passes)
        return self._finished(lesson, rows.prototypes(book, sharpness), learned)

    def _passes(self, epochs: int, rate: float, *, fresh: bool = True) -> list[Pass]:
        if self.rule == "glvq":
            return falling(quantizing.GLVQ, self.steepness, rate, epochs)
        # LVQ2.1 only refines borders, and drives prototypes apart if it goes on for long.
        refining = 0 if self.rule == "lvq1" else (epochs + 1) // 2 if fresh else epochs
        ratio = ((1 - self.window) / (1 + self.window)) ** 2
        return [
            *falling(quantizing.LVQ1, 0, rate, epochs - refining),
            *falling(quantizing.LVQ21, ratio, rate, refining),
        ]

    def _wanted(self, lesson: Lesson, class_rows: Integers) -> Integers:
        if self.prototypes == AUTO:
            usual = np.minimum(_MOST_PER_CLASS, _PER_ROOT_OF_ROWS * np.sqrt(class_rows))
            usual *= min(1, _MOST_IN_ALL * lesson.share / max(1, usual.sum()))
            wanted = np.maximum(1, usual.astype(np.int64))
        else:
            wanted = np.full(len(class_rows), self.prototypes)
        wanted = np.minimum(wanted, class_rows)
        if (weights := int(wanted.sum()) * len(lesson.encoder.labels)) > _MOST_WEIGHTS:
            raise NeuromineError(
                f"These settings ask for {weights:,} weights; the limit is {_MOST_WEIGHTS:,}. "
                "Use fewer prototypes."
            )
        return wanted

    def _finished(
        self, lesson: Lesson, found: Prototypes, learned: Learned
    ) -> tuple[Network, History]:
        steps, holds_rows, timed_out = learned
        notes = [f"It has {sum(map(len, found.by_class)):,} prototypes."] * (lesson.share == 1)
        notes += [cut_short(self.max_seconds)] * timed_out
        n_rows = lesson.rows_before + lesson.n_rows
        return found.network(input_layer(lesson), lesson.targets[0], n_rows), History(
            runs=[steps],
            kept_step=len(steps),
            chosen={"epochs": len(steps)} | ({"holds_rows": True} if holds_rows else {}),
            notes=tuple(notes),
        )


def _class_rows(lesson: Lesson, rows: Rows) -> Integers:
    coding = lesson.targets[0].coding
    assert isinstance(coding, StateCoding)
    return np.bincount(rows.classes, minlength=len(coding.states))
