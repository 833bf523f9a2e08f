"""Pretrain the modules that need it, and then train the whole network by backpropagation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from neuromine.cases.tables import MOST_COLUMNS
from neuromine.errors import NeuromineError, listed
from neuromine.families.base import Family
from neuromine.families.hybrid.features import Features
from neuromine.families.hybrid.member import Member
from neuromine.families.hybrid.modules import OUTPUT, RBM, Dense, Module, shape_of
from neuromine.families.hybrid.topology import Declared, described, modules_of
from neuromine.families.lesson import Lesson
from neuromine.families.mlp.design import first_design
from neuromine.families.mlp.family import MLP
from neuromine.families.mlp.run import Run
from neuromine.families.mlp.settings import Settings
from neuromine.families.mlp.updating import Update
from neuromine.model import Model
from neuromine.network.layers import Network
from neuromine.settings import AUTO, declared, setting
from neuromine.training.clock import Clock
from neuromine.training.history import History, Report

USUAL: dict[str, dict[str, Any]] = {
    "rbm": {"type": "rbm", "nodes": [32, 16]},
    "curves": {"type": "curves"},
    "hidden 1": {"type": "dense", "nodes": 60, "reads": ["rbm", "curves"]},
    "hidden 2": {"type": "dense", "nodes": 30},
    "output": {"reads": ["hidden 1", "hidden 2"]},
}


def _as_in_mlp(name: str, **changes: Any) -> Any:
    own = declared(MLP)[name]
    return setting(**{"default": own.default, "domain": own.domain, "help": own.help, **changes})


@dataclass(eq=False, repr=False, kw_only=True)
class Hybrid(Family):
    kept_whole: ClassVar[tuple[str, ...]] = ("topology",)
    adjustable = MLP.adjustable

    topology: Any = setting(
        AUTO,
        Declared("a TOML file's path, or in Python a dict"),
        "The modules and what each reads: see hybrids.md. auto is an RBM stack and learned "
        "curves under two dense layers, with a skip link.",
    )
    members: int = _as_in_mlp("members", default=1, help="Networks in the committee.")
    epochs: Any = _as_in_mlp("epochs")
    batch_size: Any = _as_in_mlp("batch_size")
    validation: Any = _as_in_mlp("validation")
    dropout: float = _as_in_mlp("dropout")
    optimizer: str = _as_in_mlp("optimizer")
    learning_rate: Any = _as_in_mlp("learning_rate")
    momentum: float = _as_in_mlp("momentum")
    weight_decay: Any = _as_in_mlp("weight_decay")
    weight_log: str = _as_in_mlp("weight_log")
    memory: int = _as_in_mlp("memory")
    # A grid wants all its cells, however weak each is alone.
    max_inputs: int = _as_in_mlp("max_inputs", default=MOST_COLUMNS)

    def _described(self) -> dict[str, Any]:
        return described(USUAL if self.topology == AUTO else self.topology)

    def check_settings(self) -> None:
        super().check_settings()
        modules_of(self._described())

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        topology, clock = self._described(), Clock(self.max_seconds)
        modules = modules_of(topology)
        settings = self._perceptron(modules)
        design, random = first_design(settings, lesson), np.random.default_rng(lesson.seed)
        features = Features(modules, lesson, design, clock, self.threads, report)
        members = [Member(modules, lesson, features, random) for _ in range(design.members)]
        run = Run(settings, design, lesson, lesson.cases, members, random)
        run.train("Training", clock.left, report)
        clock.ran_out |= run.committee.timed_out
        network = run.network()
        chosen = {name: value for name, value in asdict(design).items() if name in declared(self)}
        chosen |= {"topology": topology} | ({"holds_rows": True} if features.holds_rows else {})
        return network, History(
            runs=[run.committee.steps],
            kept_step=run.committee.best.number,
            weight_log=run.weight_log(network),
            chosen=chosen,
            notes=_unread(members[0].network, lesson) + clock.notes,
        )

    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        """Backpropagation carries on. Nothing is pretrained again, and what is frozen stays."""
        modules, layers = modules_of(self._described()), model.network.layers
        rates, hidden, index = {}, [], 1
        for module in modules[:-1]:
            for name in module.layer_names:
                if index < len(layers) and layers[index].name == name:
                    is_bits = isinstance(module, RBM) and name == module.layer_names[0]
                    rates[index] = 0.0 if is_bits else module.pace
                    hidden += [index] * (isinstance(module, Dense | RBM) and not is_bits)
                    index += 1
        if index == len(layers) or layers[index].name != f"{OUTPUT} {lesson.targets[0].name}":
            raise NeuromineError("The topology is not the one that this network was made from.")
        settings = self._perceptron(modules)
        return Update(settings, model.network, lesson, self.memory, hidden, rates).run(report)

    def _perceptron(self, modules: Sequence[Module]) -> Settings:
        """The MLP whose recipe suits these modules: the widest that learns sets the rate."""
        own = {name: getattr(self, name) for name in declared(self).keys() & declared(Settings)}
        return Settings(**own, **shape_of(modules))


def _unread(network: Network, lesson: Lesson) -> tuple[str, ...]:
    encoder, sources = lesson.encoder, network.connections().source - 1
    read = set(encoder.owners[sources[(sources >= 0) & (sources < len(encoder.labels))]].tolist())
    names = [column.name for owner, column in enumerate(encoder.columns) if owner not in read]
    return (f"No module of the topology reads {listed(names)}.",) if names else ()
