"""The kinds of module that a topology may hold. A kind's fields are the keys that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from neuromine.errors import NeuromineError, listed
from neuromine.families.kohonen.grid import Shape
from neuromine.network.layers import NODE_ACTIVATIONS
from neuromine.settings import AUTO, Amount, Domain, OneOf, Text, Whole, setting

INPUT, OUTPUT = "input", "output"
WINNER = "winner"
_ACTIVATIONS = tuple(name for name in NODE_ACTIVATIONS if name != "exp")
_MOST_NODES, _LONGEST_SIDE = 4_096, 100_000


def as_tuple(value: Any) -> tuple[Any, ...]:
    return () if value is None else tuple(value) if isinstance(value, tuple | list) else (value,)


@dataclass(frozen=True)
class _Some(Text):
    """One value of a domain, or a list of them."""

    each: Domain

    def holds(self, value: Any) -> bool:
        return bool(as_tuple(value)) and all(map(self.each.holds, as_tuple(value)))


class _Flag(Text):
    def holds(self, value: Any) -> bool:
        return isinstance(value, bool)


def _wholes(least: int, most: int, list_of: str) -> _Some:
    return _Some(f"{Whole(least, most)}, or a list with one for each {list_of}", Whole(least, most))


def _along(least: int) -> _Some:
    return _wholes(least, _LONGEST_SIDE, "dimension")


_NAMES = _Some("a name or a list of names", Text(""))


@dataclass(frozen=True, kw_only=True)
class Module:
    name: str
    reads: Any = setting(None, _NAMES, 'Earlier modules, or "input" for every column.')
    columns: Any = setting(None, _NAMES, "Columns to read, by name or by a pattern such as x_*.")

    def mistake(self, text: str) -> NeuromineError:
        return NeuromineError(f'In the topology, "{self.name}" {text}')

    @property
    def pace(self) -> float:
        """Its multiple of the learning rate, which is 0 if backpropagation leaves it alone."""
        return 1.0

    @property
    def learns(self) -> bool:
        return self.pace > 0

    @property
    def layer_names(self) -> list[str]:
        """Those that its layers may have, in order."""
        return [self.name]


@dataclass(frozen=True, kw_only=True)
class Output(Module):
    """The targets' nodes."""


@dataclass(frozen=True, kw_only=True)
class Tunable(Module):
    frozen: bool = setting(False, _Flag("true or false"), "Keep the weights that it starts with.")
    rate: float = setting(1.0, Amount(100, zero=False), "Its multiple of the learning rate.")

    @property
    def pace(self) -> float:
        return 0.0 if self.frozen else self.rate


@dataclass(frozen=True, kw_only=True)
class Dense(Tunable):
    nodes: int = setting(32, Whole(1, _MOST_NODES), "How many nodes.")
    activation: Any = setting(
        "relu",
        _Some(f"one of {listed(_ACTIVATIONS)}, or a list of them", OneOf(_ACTIVATIONS)),
        "A list is shared out among the nodes in order.",
    )


@dataclass(frozen=True, kw_only=True)
class Sparse(Dense):
    fan_in: Any = setting(
        AUTO, Whole(1, 10**6), "How many sources a node reads, at random. auto is a quarter."
    )


@dataclass(frozen=True, kw_only=True)
class Local(Dense):
    nodes: int = setting(4, Whole(1, _MOST_NODES), "How many nodes at each place.")
    grid: Any = setting(None, _along(1), "How its sources lie, the last dimension running fastest.")
    field: Any = setting(3, _along(1), "How many cells a node reads along each dimension.")
    stride: Any = setting(1, _along(1), "The step from one field to the next.")
    padding: Any = setting(0, _along(0), "How far the first field starts before the edge.")


@dataclass(frozen=True, kw_only=True)
class Curves(Tunable):
    nodes: int = setting(3, Whole(1, 16), "How many learned curves for each number.")

    @property
    def layer_names(self) -> list[str]:
        return [self.name, f"{self.name} scores"]


@dataclass(frozen=True, kw_only=True)
class RBM(Tunable):
    nodes: Any = setting(32, _wholes(1, _MOST_NODES, "layer"), "The hidden units of each machine.")
    epochs: Any = setting(AUTO, Whole(1, 100_000), "Passes over the rows in pretraining.")

    @property
    def layer_names(self) -> list[str]:
        depth = len(as_tuple(self.nodes))
        return [f"{self.name} bits", *(f"{self.name} {number + 1}" for number in range(depth))]


@dataclass(frozen=True, kw_only=True)
class Prototypes(Module):
    """Units that are placed without the targets, and then stay where they are."""

    response: str = setting(
        "soft",
        OneOf(("soft", WINNER)),
        "soft shares 1 among the units by nearness; winner gives it all to the nearest.",
    )
    width: float = setting(1.0, Amount(1e3, zero=False), "More makes a soft response broader.")

    @property
    def pace(self) -> float:
        return 0.0

    @property
    def layer_names(self) -> list[str]:
        return [self.name, f"{self.name} {WINNER}"]


@dataclass(frozen=True, kw_only=True)
class Kohonen(Prototypes):
    shape: Any = setting((8, 8), Shape(), "The map's rows and columns.")


@dataclass(frozen=True, kw_only=True)
class KMeans(Prototypes):
    nodes: int = setting(64, Whole(2, _MOST_NODES), "The most centres.")


TYPES: dict[str, type[Module]] = {
    kind.__name__.lower(): kind for kind in (Dense, Sparse, Local, Curves, RBM, Kohonen, KMeans)
}


def shape_of(modules: Sequence[Module]) -> dict[str, Any]:
    """The settings of the perceptron whose recipe suits these modules."""
    learning = [module for module in modules if module.learns and isinstance(module, Dense | RBM)]
    return {
        "hidden": tuple(size for module in learning for size in as_tuple(module.nodes)),
        "curves": max((m.nodes for m in modules if isinstance(m, Curves)), default=0),
    }
