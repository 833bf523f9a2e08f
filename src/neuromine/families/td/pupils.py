"""The networks that TD(λ) teaches: the default network's members, or a declared topology's."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neuromine.families.hybrid.features import Features
from neuromine.families.hybrid.member import Member as HybridMember
from neuromine.families.hybrid.modules import RBM
from neuromine.families.hybrid.topology import modules_of
from neuromine.families.lesson import Lesson
from neuromine.families.mlp.design import Design
from neuromine.families.mlp.family import check_size
from neuromine.families.mlp.knots import place_knots
from neuromine.families.mlp.lifting import Lifted
from neuromine.families.mlp.member import Member
from neuromine.families.mlp.settings import Settings
from neuromine.network.layers import Network
from neuromine.training.clock import Clock
from neuromine.training.history import Report
from neuromine.training.objective import Head
from neuromine.training.trainer import Pace

if TYPE_CHECKING:
    from neuromine.families.td.family import TD


class Pupils(NamedTuple):
    """Networks of one shape, and what a trainer must know of their layers."""

    networks: Sequence[Network]
    heads: Sequence[Head]
    paces: Mapping[int, Pace]
    frozen: Collection[int] = ()
    holds_rows: bool = False


def perceptrons(settings: Settings, design: Design, lesson: Lesson) -> Pupils:
    check_size(design, lesson)
    numbers = lesson.cases.fields[: len(lesson.encoder.numbers) if design.curves else 0]
    knots = [place_knots(row, design.knots) for row in numbers]
    random = np.random.default_rng(lesson.seed)
    members = [Member(settings, design, lesson, knots, random) for _ in range(design.members)]
    return Pupils([member.network for member in members], members[0].heads, members[0].paces)


def hybrids(family: "TD", design: Design, lesson: Lesson, clock: Clock, report: Report) -> Pupils:
    modules, random = modules_of(family.topology), np.random.default_rng(lesson.seed)
    features = Features(modules, lesson, design, clock, family.threads, report)
    members = [HybridMember(modules, lesson, features, random) for _ in range(design.members)]
    networks, first = [member.network for member in members], members[0]
    return Pupils(networks, first.heads, first.paces, first.frozen, features.holds_rows)


def carried_on(lifted: Lifted, topology: Any) -> Pupils:
    """A finished network's members, each layer at the pace of the module that made it."""
    rates: dict[str, float] = {}
    for module in [] if topology is None else modules_of(topology):
        rates |= dict.fromkeys(module.layer_names, module.pace)
        if isinstance(module, RBM):
            rates[module.layer_names[0]] = 0.0  # it only turns the inputs into bits
    layers = enumerate(lifted.members[0].layers[1:], 1)
    paces = {index: Pace(rates.get(layer.name, 1.0)) for index, layer in layers}
    frozen = [index for index, pace in paces.items() if not pace.rate]
    return Pupils(lifted.members, lifted.heads, paces, frozen)
