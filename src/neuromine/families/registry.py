"""The names that `--algorithm` takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from neuromine.errors import NeuromineError, suggestion
from neuromine.families.base import Family
from neuromine.families.mlp import MLP
from neuromine.settings import declared, look_up


@dataclass(frozen=True)
class Algorithm:
    """A family, and the settings in which this algorithm departs from its defaults."""

    family: type[Family]
    description: str
    preset: Mapping[str, Any] = field(default_factory=dict)

    def configured(self, settings: Mapping[str, Any]) -> Family:
        """The family with these settings. Text is parsed, as it comes from `--set` and DMX."""
        declarations, values = declared(self.family), dict(self.preset)
        for name, value in settings.items():
            declaration = look_up(declarations, name.lower())
            values[declaration.name] = declaration.parse(value) if isinstance(value, str) else value
        family = self.family(**values)
        family.check_settings()
        return family

    def described_settings(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "default": self.preset.get(name, setting.default),
                "takes": str(setting.domain),
                "help": setting.help,
            }
            for name, setting in declared(self.family).items()
        ]


ALGORITHMS = {
    "mlp": Algorithm(MLP, "A committee of networks over learned curves, sized from the data."),
    "linear": Algorithm(MLP, "No hidden layer: linear or logistic regression.", {"hidden": ()}),
    "backprop": Algorithm(
        MLP,
        "The textbook network: sigmoids, squared error, and descent with momentum.",
        {
            "activation": "sigmoid",
            "output": "sigmoid",
            "optimizer": "sgd",
            "members": 1,
            "curves": 0,
            "learning_rate": 0.5,
            "initial_range": 0.5,
        },
    ),
}
DEFAULT_ALGORITHM = "mlp"


def algorithm_named(name: str) -> Algorithm:
    if name.lower() not in ALGORITHMS:
        raise NeuromineError(f'There is no algorithm "{name}".{suggestion(name, ALGORITHMS)}')
    return ALGORITHMS[name.lower()]
