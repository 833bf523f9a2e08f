"""TD(λ) (Sutton 1988): each prediction learns from those that follow it in its episode."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import NumberCoding
from neuromine.cases.roles import Roles
from neuromine.errors import NeuromineError
from neuromine.families.base import Family, Fraction, unless_auto
from neuromine.families.hybrid.modules import shape_of
from neuromine.families.hybrid.topology import Declared, modules_of
from neuromine.families.lesson import Lesson
from neuromine.families.mlp import spread
from neuromine.families.mlp.assembly import assemble
from neuromine.families.mlp.design import Design, first_design
from neuromine.families.mlp.lifting import Lifted, answering_layers
from neuromine.families.mlp.settings import Settings
from neuromine.families.td.episodes import EPISODES_TO_VALIDATE, Episodes
from neuromine.families.td.fitting import Fitting
from neuromine.families.td.outcomes import Outcomes
from neuromine.families.td.pupils import carried_on, hybrids, perceptrons
from neuromine.families.tunable import LAYERED
from neuromine.model import Model
from neuromine.network.forward import Forward
from neuromine.network.layers import Floats, Network
from neuromine.settings import AUTO, Amount, OneOf, Sizes, Whole, setting
from neuromine.training.blame import Blame
from neuromine.training.clock import Clock
from neuromine.training.history import History, Report

_HIDDEN_FOR_TRACES = (32,)
# News of an outcome travels back only so far in an epoch.
_FEWEST_EPOCHS, _MOST_EPOCHS, _UPDATING_EPOCHS = 12, 100, 4
_STEPS_FOR_TRACES = 300_000
# This many new outcomes count for as much as all that a spread knew before.
_EPISODES_BEHIND_A_SPREAD = 100


@dataclass(frozen=True)
class _Noted(Lesson):
    notes: tuple[str, ...] = ()  # on how the outcomes were read


@dataclass(eq=False, repr=False, kw_only=True)
class TD(Family):
    tunable = LAYERED
    order = "episodes"
    kept_whole: ClassVar[tuple[str, ...]] = ("topology",)
    adjustable = (*Family.adjustable, "trace_decay", "batch_size", "memory")

    trace_decay: float = setting(
        0.7,
        Fraction(),
        "λ. At 0 a step learns from the next step's prediction, and at 1 from the outcome alone.",
    )
    outcome: str = setting(
        "last",
        OneOf(("last", "sum")),
        "last predicts the target's last value in the episode. sum takes the target as rewards, "
        "and predicts their total from this row on.",
    )
    discount: float = setting(
        1.0, Fraction(), "γ. What comes n steps later counts γⁿ times. Only for quantities."
    )
    update: str = setting(
        "batch",
        OneOf(("batch", "step", "episode", "epoch")),
        "When the weights change. batch learns λ-returns in shuffled batches, by Adam. The others "
        "are plain steps along eligibility traces.",
    )
    hidden: Any = setting(
        AUTO,
        Sizes(4_096, 16),
        "The hidden layers' sizes; 0 is linear. auto is the default network's, or 32 with traces.",
    )
    activation: str = setting(
        "relu", OneOf(("relu", "silu", "tanh", "sigmoid")), "The hidden nodes' activation."
    )
    topology: Any = setting(
        None,
        Declared("a TOML file's path, or in Python a dict"),
        "A hybrid network in place of hidden layers: see hybrids.md.",
    )
    members: Any = setting(
        AUTO,
        Whole(1, 64),
        "Networks in the committee. auto is 4; if linear, hybrid or with traces, 1.",
    )
    epochs: Any = setting(AUTO, Whole(1, 10_000_000), "The most passes over the episodes.")
    batch_size: Any = setting(AUTO, Whole(1, 10**9), "For batch: rows per update of the weights.")
    learning_rate: Any = setting(
        AUTO, Amount(zero=False), "For batch, the peak rate. With traces, a level rate α."
    )
    validation: Any = setting(
        AUTO,
        Amount(below=1),
        "The share of episodes on which each member is tested, to stop at the best epoch. "
        "0 trains all epochs on all episodes.",
    )
    memory: int = setting(
        50_000,
        Whole(1, 10**12),
        "In learning online, the most earlier rows that new ones are weighed against. "
        "Lower follows a changing player more closely.",
    )

    def targets_to_test(self, table: pa.Table, roles: Roles) -> pa.Table:
        return self._outcomes(table, roles).table

    def prepare(self, table: pa.Table, roles: Roles, weights: Floats | None = None) -> Lesson:
        """The outcomes are worked out first, so even the codings ignore how they were given."""
        self.check_settings()
        table, roles, notes = self._outcomes(table, roles)
        return _Noted(**vars(super().prepare(table, roles, weights)), notes=notes)

    def _outcomes(self, table: pa.Table, roles: Roles) -> Outcomes:
        return Outcomes.of(table, roles, self.outcome == "sum", self.discount)

    def check_settings(self) -> None:
        super().check_settings()
        if self.topology is not None:
            modules_of(self.topology)
            if self.hidden != AUTO:
                raise NeuromineError("Give hidden or topology, but not both.")

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        episodes, clock = self._episodes(lesson), Clock(self.max_seconds)
        settings, design = self._design(lesson, episodes)
        if self.topology is None:
            pupils = perceptrons(settings, design, lesson)
        else:
            pupils = hybrids(self, design, lesson, clock, report)
        fitting = Fitting(self, design, pupils, lesson, episodes)
        learned = fitting.run(report, self.max_seconds if self.topology is None else clock.left)
        network = assemble(learned, lesson.targets, Blame())
        if any(isinstance(target.coding, NumberCoding) for target in lesson.targets):
            network = spread.with_spreads(network, lesson, *fitting.misses(learned))
        return network, fitting.history(network, getattr(lesson, "notes", ()))

    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        """A rate that is given for traces is taken as it is. Otherwise a network keeps only part
        of its move: the square root of the new rows' share of all that it remembers."""
        episodes, lifted = self._episodes(lesson), Lifted.of(model.network, lesson.targets, Blame())
        design, batch = self._design(lesson, episodes)[1], self.update == "batch"
        design = replace(
            design,
            members=len(lifted.members),
            validation=0.0,
            epochs=unless_auto(self.epochs, _UPDATING_EPOCHS if batch else 1),
            learning_rate=unless_auto(self.learning_rate, design.learning_rate / 2),
        )
        weight = float(lesson.cases.weights.sum())
        share = (weight / (weight + min(lesson.rows_before, self.memory))) ** 0.5
        fitting = Fitting(self, design, carried_on(lifted, self.topology), lesson, episodes)
        kept = share if batch or self.learning_rate == AUTO else 1.0
        learned = fitting.run(report, self.max_seconds, kept)
        network = _with_scaled_spreads(lifted.put_back(learned), model.network, lesson, episodes)
        history = fitting.history(network, getattr(lesson, "notes", ()))
        return network, replace(history, chosen={"epochs": design.epochs})

    def _episodes(self, lesson: Lesson) -> Episodes:
        return Episodes.of(lesson, self.discount, self.trace_decay)

    def _design(self, lesson: Lesson, episodes: Episodes) -> tuple[Settings, Design]:
        names = ("encoding", "hidden", "activation", "members", "epochs", "batch_size")
        given = {name: getattr(self, name) for name in (*names, "learning_rate", "validation")}
        if episodes.finished[episodes.is_last].sum() < EPISODES_TO_VALIDATE:
            given["validation"] = unless_auto(self.validation, 0.0)
        if self.topology is not None:
            given |= shape_of(modules_of(self.topology)) | {"members": unless_auto(self.members, 1)}
        if self.update != "batch":
            epochs = (
                _MOST_EPOCHS if self.update == "epoch" else _STEPS_FOR_TRACES // len(lesson.cases)
            )
            usual = {"hidden": _HIDDEN_FOR_TRACES, "members": 1, "epochs": epochs}
            given |= {name: unless_auto(given[name], usual[name]) for name in usual}
            given["curves"] = 0
        settings = Settings(**given)
        design = first_design(settings, lesson)
        epochs = unless_auto(self.epochs, min(max(design.epochs, _FEWEST_EPOCHS), _MOST_EPOCHS))
        return settings, replace(design, epochs=epochs)


def _with_scaled_spreads(new: Network, old: Network, lesson: Lesson, episodes: Episodes) -> Network:
    """Each spread keeps its shape, and is scaled toward the old network's errors on new rows."""
    cases, layers = lesson.cases, list(new.layers)
    means = answering_layers(old, lesson.targets)
    for target, mean, answers in zip(lesson.targets, means, cases.targets, strict=True):
        known = ~np.isnan(answers)
        if isinstance(target.coding, NumberCoding) and known.any():
            index = old.outputs[old.outputs.index(mean) + 1]
            predicted, spreads = Forward(old, cases.groups, [mean, index])(cases.fields[:, known])
            surprises = (predicted - answers[known]) / np.maximum(spreads, spread.SMALLEST_SPREAD)
            count = episodes.is_last[known].sum()
            trust = count / (count + min(_EPISODES_BEHIND_A_SPREAD, lesson.rows_before))
            ratio = 1 + trust * (np.average(surprises**2, weights=cases.weights[known]) - 1)
            layers[index] = replace(layers[index], bias=layers[index].bias + np.log(ratio) / 2)
    return replace(new, layers=tuple(layers))
