"""What training in SQL can be asked for, and what it refuses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from neuromine.cases.roles import Assigned
from neuromine.cases.uses import Use
from neuromine.databases.sources import nested_sources
from neuromine.engines.local import Job
from neuromine.engines.request import Order, Request
from neuromine.engines.sql.control import Control
from neuromine.errors import NeuromineError, listed
from neuromine.families.mlp.activations import NAMED, by_layer
from neuromine.families.mlp.design import hidden_sizes, validation_share
from neuromine.families.mlp.settings import Settings
from neuromine.families.registry import ALGORITHMS, algorithm_named
from neuromine.settings import AUTO, declared, described, look_up

MOST_BATCHES = 2_000
_HIDDEN, _RATE = (20,), 0.3
_BATCH_ROWS, _USUAL_BATCHES = 2_000, 200
_UPDATES, _FEWEST_EPOCHS, _MOST_EPOCHS = 1_000, 5, 300
# The only value of each that SQL can honour.
_FIXED = {
    "members": 1,
    "curves": 0,
    "optimizer": "sgd",
    "dropout": 0,
    "recall_outputs": 0,
    "inputs": "all",
    "max_inputs": Settings.max_inputs,
    "threads": None,
    "recoveries": 0,
    **{
        name: getattr(Settings, name)
        for name in (
            *("steepness", "error", "quantile", "huber", "tolerance", "class_weight"),
            *("knots", "case_weight", "rate_decay", "weight_elimination"),
        )
    },
}
_DEFAULTS = {"activation": "tanh", "weight_log": "all"}
_CONTENTS, _CODINGS = ("", "discrete", "continuous"), ("", "zscore", "minmax", "none", "one-hot")


@dataclass(frozen=True)
class Design:
    """What the settings that may be "auto" have come to."""

    hidden: tuple[int, ...]
    validation: float
    batch_size: int
    epochs: int
    patience: int
    learning_rate: float
    weight_decay: float


def job_for(order: Order, nested: Any) -> tuple[Job, Control]:
    _check_request(order.request, nested)
    settings, control = _configured(order.algorithm, order.settings)
    return Job(**vars(replace(order, settings=settings))), control


def _configured(algorithm: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], Control]:
    """The algorithm's settings, with those that this engine fixes; and the engine's own."""
    found = algorithm_named(algorithm)
    if not found.family.trains_in_sql:
        able = [name for name, each in ALGORITHMS.items() if each.family.trains_in_sql]
        raise NeuromineError(
            f"--engine sql cannot train {algorithm.lower()}. It trains {listed(able)}."
        )
    given, declarations, own = {k.lower(): v for k, v in given.items()}, declared(Control), {}
    for name in given.keys() & declarations.keys():
        value = given.pop(name)
        own[name] = declarations[name].parse(value) if isinstance(value, str) else value
        declarations[name].check(own[name])
    for name in given:
        look_up(declared(Settings) | declarations, name)
    family = found.configured(given)
    for name in sorted(given.keys() & _FIXED.keys()):
        if (value := getattr(family, name)) not in (_FIXED[name], AUTO):
            only = "" if _FIXED[name] is None else f" It has only {name}={_FIXED[name]}."
            raise NeuromineError(f"--engine sql cannot honour the setting {name}={value}.{only}")
    if by_layer(vars(family)["activation"]) not in [[[name]] for name in NAMED]:
        raise NeuromineError(
            f"--engine sql takes one activation for all nodes, of: {listed(NAMED)}."
        )
    fixed = {name: _FIXED[name] for name in ("members", "curves", "optimizer")}
    return _DEFAULTS | dict(found.preset) | given | fixed, Control(**own)


def described_settings(algorithm: str) -> list[dict[str, Any]]:
    own = described(Settings, _configured(algorithm, {})[0])
    return [*(each for each in own if each["name"] not in _FIXED), *described(Control, {})]


def _check_request(request: Request, nested: Any) -> None:
    several = sum(use.is_target for _, use in request.said) > 1
    options = {
        "--nested": nested_sources(nested),
        "--difference": request.difference,
        "--per": request.per,
    }
    options["--horizon"] = request.wish.horizon
    refused = [name for name, value in options.items() if value]
    refused += [
        f'{word} for "{name}"' for name, use in request.said if (word := _beyond(use, several))
    ]
    if refused:
        raise NeuromineError(
            f"--engine sql cannot honour {listed(refused)}. It takes quantities and categories: "
            "work out any others in a view or a SELECT, and train on that."
        )


def _beyond(use: Use, several_targets: bool) -> str:
    words = [
        use.content * (use.content not in _CONTENTS),
        use.coding * (use.coding not in _CODINGS),
        "differenced" * use.differenced,
        "date" * use.date,
        "parent" * bool(use.parent),
        "predict" * (use.role == "predict" and several_targets),
    ]
    return next(filter(None, words), "")


def design(settings: Settings, control: Control, assigned: Sequence[Assigned], rows: int) -> Design:
    """For `rows` training rows. A statement costs some milliseconds, so batches are large."""

    def chosen(name: str, automatic: Any, among: object = settings) -> Any:
        value = getattr(among, name)
        return automatic if isinstance(value, str) else value

    quantities = [use.content == "continuous" for c, use in assigned if c.role == "target"]
    validation = chosen("validation", validation_share(all(quantities), rows, 1))
    batch_size = chosen("batch_size", max(_BATCH_ROWS, -(-rows // _USUAL_BATCHES)))
    batches = -(-max(1, round(rows * (1 - validation))) // batch_size)
    if batches > MOST_BATCHES:
        raise NeuromineError(
            f"batch_size={batch_size} would make {batches:,} batches in a step; in SQL the limit "
            f"is {MOST_BATCHES:,}. Use {-(-rows // MOST_BATCHES):,} or more."
        )
    epochs = chosen("epochs", min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, _UPDATES // batches)))
    hidden = _HIDDEN if (sizes := hidden_sizes(settings)) is None else sizes
    # The error curves more steeply the more nodes feed an output, and a class's a quarter as much.
    feeding = hidden[-1] / 2 if hidden else sum(column.role == "input" for column, _ in assigned)
    steady_rate = (3 if any(quantities) else 12) / (1 + feeding)
    return Design(
        hidden=hidden,
        validation=validation,
        batch_size=batch_size,
        epochs=epochs,
        patience=chosen("patience", max(5, epochs // 4), control),
        learning_rate=chosen("learning_rate", min(_RATE, steady_rate)),
        weight_decay=chosen("weight_decay", 0.0),
    )
