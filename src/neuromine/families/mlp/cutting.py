"""A committee between two trainings, as it is cut down; and the model that is left."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from neuromine.cases.columns import Column, Timeline
from neuromine.cases.encoder import Encoder
from neuromine.errors import NeuromineError
from neuromine.families import subnetworks
from neuromine.families.base import Fitted
from neuromine.families.lesson import Lesson
from neuromine.families.mlp.design import Design
from neuromine.families.mlp.member import CURVE_RATE
from neuromine.families.mlp.run import Run
from neuromine.families.mlp.settings import Settings
from neuromine.model import Model
from neuromine.network.layers import Integers, Network
from neuromine.network.views import leading_to
from neuromine.training.blas import one_blas_thread
from neuromine.training.history import History
from neuromine.training.objective import Cases, Head
from neuromine.training.pruning.knife import MOST_WEIGHTS, Knife
from neuromine.training.pruning.sweeping import Mask, inputs_read, with_inputs
from neuromine.training.trainer import Pace

PARTS = ("inputs", "nodes", "weights")
PRUNED = "pruned: the network does as well without it"


def check_prunable(weights: int) -> None:
    if weights > MOST_WEIGHTS:
        raise NeuromineError(
            f"The network has {weights:,} weights, and pruning takes at most {MOST_WEIGHTS:,}. "
            "Start from smaller hidden layers or fewer members."
        )


def hidden_layers(network: Network) -> list[int]:
    return [i for i, layer in enumerate(network.layers) if layer.name.startswith("hidden ")]


class _Survivor:
    """A trained member, as `Run` takes it."""

    def __init__(self, network: Network, heads: Sequence[Head], design: Design) -> None:
        self.network, self.heads, self.frozen = network, list(heads), set[int]()
        self.hidden, self.n_kept = hidden_layers(network), len(network.layers)
        features = {"curves": CURVE_RATE, "scores": 1.0}
        self.paces = {
            index: Pace(features[layer.name], design.feature_decay)
            if layer.name in features
            else Pace(1.0, design.weight_decay)
            for index, layer in enumerate(network.layers)
        }


@dataclass(frozen=True)
class Cutting:
    """`lesson` and `cases` are as for `Run`, with only the columns that some member still reads.

    The members learn by `heads`, of which the scored ones measure what a cut would cost.
    """

    settings: Settings
    lesson: Lesson
    cases: Cases
    members: Sequence[Network]
    heads: Sequence[Head]

    @property
    def n_weights(self) -> int:
        return sum(member.n_weights for member in self.members)

    @property
    def columns(self) -> set[str]:
        return {column.name for column in self.lesson.encoder.columns}

    def count(self, part: str) -> int:
        """How many inputs there are, or hidden nodes or weights in the largest member."""
        if part == "inputs":
            return len(self.lesson.encoder.columns)
        if part == "nodes":
            return max(len(member.nodes(hidden_layers(member))) for member in self.members)
        return max(member.n_weights for member in self.members)

    def cut(self, method: str, part: str, count: int, spared: Collection[str] = ()) -> Self:
        """Without the weakest few of a part. Members lose the same inputs, but their own nodes."""
        heads, encoder = [head for head in self.heads if head.scored], self.lesson.encoder
        with one_blas_thread():
            knives = [Knife(member, heads, self.cases, method) for member in self.members]
            if part == "inputs":
                is_spared = np.array([column.name in spared for column in encoder.columns])
                owners = np.where(is_spared[encoder.owners], -1, encoder.owners)
                labels = [knife.by_column(owners) for knife in knives]
                _cut_groups(knives, labels, min(count, len(encoder.columns) - 1))
            for knife, member in zip(knives, self.members, strict=True):
                if part == "nodes":
                    _cut_groups([knife], [knife.by_node(hidden_layers(member))], count)
                elif part == "weights":
                    knife.cut_to(self.count(part) - count)
            members = [knife.network() for knife in knives]
        seen = columns_read(members, encoder)
        lesson = subnetworks.seeing(seen, self.lesson)
        return replace(
            self,
            lesson=lesson,
            cases=replace(lesson.cases, targets=self.cases.targets),
            members=[with_inputs(member, seen[encoder.owners]) for member in members],
        )

    def run(self, design: Design, number: int) -> Run:
        """Ready to train on from here. Each `number` deals the rows differently."""
        members = [_Survivor(member, self.heads, design) for member in self.members]
        random = np.random.default_rng([self.lesson.seed, number, len(PARTS)])
        return Run(self.settings, design, self.lesson, self.cases, members, random)

    def widened(
        self, network: Network, history: History, whole: Encoder
    ) -> tuple[Network, History]:
        """A network that is made from these members, over the inputs that they began with."""
        seen = np.isin([column.name for column in whole.columns], [*self.columns])
        inputs = np.flatnonzero(seen[whole.owners])
        return subnetworks.widened(*without_idle_layers(network, history), inputs, whole.labels)


def _cut_groups(knives: Sequence[Knife], labels: Sequence[Integers], count: int) -> None:
    pairs, present = list(zip(knives, labels, strict=True)), np.unique(np.concatenate(labels))[1:]
    if len(present):
        costs = np.sum([knife.group_costs(own, present[-1] + 1) for knife, own in pairs], axis=0)
        weakest = present[np.argsort(costs[present], kind="stable")[:count]]
        for knife, own in pairs:
            knife.cut(np.isin(own, weakest))


def columns_read(networks: Sequence[Network], encoder: Encoder) -> Mask:
    read = np.any([inputs_read(network) for network in networks], axis=0)
    return np.bincount(encoder.owners, read) > 0


def without_idle_layers(network: Network, history: History) -> tuple[Network, History]:
    idle = [i for i, layer in enumerate(network.layers) if i and not layer.n_weights]
    kept = ~np.isin(np.arange(network.first_nodes[-1]), network.nodes(idle))
    return leading_to(network, network.outputs), _with_nodes(history, kept)


def without_unread_columns(fitted: Fitted) -> Fitted:
    """A column that is a target too, or that places a row in its series, stays listed as it is."""
    model, encoder = fitted.model, fitted.model.encoder
    targets = {target.name for target in model.targets}
    seen = columns_read([model.network], encoder)
    seen |= [c.name in targets or isinstance(c.origin, Timeline) for c in encoder.columns]
    gone = {column.name for column, read in zip(encoder.columns, seen, strict=True) if not read}

    def left_out(column: Column) -> Column:
        return replace(column, role="ignored", coding=None, reason=PRUNED)

    columns = tuple(left_out(column) if column.name in gone else column for column in model.columns)
    inputs = seen[encoder.owners]
    kept = np.r_[inputs, np.ones(model.network.first_nodes[-1] - len(inputs), bool)]
    model = Model(columns, with_inputs(model.network, inputs), model.outputs)
    return Fitted(model, _with_nodes(fitted.history, kept))


def _with_nodes(history: History, kept: Mask) -> History:
    """With its log renumbered. No logged weight touches a node that goes."""
    if not (log := history.weight_log):
        return history
    return replace(history, weight_log=subnetworks.renumbered(log, np.r_[0, np.cumsum(kept)]))


def as_one_run(runs: Sequence[Run], network: Network) -> History:
    """Trainings that each went on from the best of the one before. The log is of the last."""
    steps = [step for run in runs for step in run.committee.steps[: run.committee.best.number]]
    log, before = runs[-1].weight_log(network), len(steps) - runs[-1].committee.best.number
    log = log.set_column(0, "step", pa.array(log["step"].to_numpy() + before))
    log = log.filter(log["step"].to_numpy() <= len(steps))
    numbered = [replace(step, number=number) for number, step in enumerate(steps, 1)]
    return History([numbered], kept_step=len(steps), weight_log=log)
