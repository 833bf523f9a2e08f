"""What may follow USING, and its parameters as our algorithms' settings."""

import math
from collections.abc import Mapping
from typing import Any

from neuromine.cases.tables import MOST_COLUMNS
from neuromine.errors import NeuromineError, suggestion
from neuromine.families.registry import ALGORITHMS, Algorithm
from neuromine.settings import AUTO

TREES, CLUSTERING = "microsoft_decision_trees", "microsoft_clustering"
REGRESSION = "microsoft_linear_regression"
RUN_ON = {TREES: "tree", REGRESSION: REGRESSION, CLUSTERING: "kohonen"}
_USUAL_CLUSTER_COUNT = 10
# It takes the settings that every family has.
_RACE = Algorithm("base.Family", "The winner of a race between the families that suit the cases.")
# These shape Microsoft's own search for splits or terms. Ours is sized by testing instead.
_WITHOUT_EFFECT = {
    TREES: (
        "COMPLEXITY_PENALTY",
        "SCORE_METHOD",
        "SPLIT_METHOD",
        "FORCE_REGRESSOR",
        "MAXIMUM_OUTPUT_ATTRIBUTES",
    ),
    REGRESSION: ("FORCE_REGRESSOR", "MAXIMUM_OUTPUT_ATTRIBUTES"),
    CLUSTERING: (
        "CLUSTERING_METHOD",
        "MINIMUM_SUPPORT",
        "MODELLING_CARDINALITY",
        "STOPPING_TOLERANCE",
        "SAMPLE_SIZE",
        "MAXIMUM_STATES",
    ),
}
_NEAREST = {
    "microsoft_naive_bayes": "Microsoft_Logistic_Regression, which also weighs each input alone",
    "microsoft_association_rules": "Microsoft_Neural_Network or mlp with the nested table as "
    "PREDICT, which PredictAssociation can query",
    "microsoft_sequence_clustering": "mlp with the nested table as PREDICT, which ignores order",
    "microsoft_time_series": "`neuromine train --order-by --horizon`, then `neuromine forecast`",
}


def algorithm_for(service: str) -> str:
    name = service.lower()
    if name in _NEAREST:
        raise NeuromineError(f"There is no {service} here. The nearest is {_NEAREST[name]}.")
    if name not in (*ALGORITHMS, *RUN_ON, AUTO):
        raise NeuromineError(
            f'There is no algorithm "{service}".{suggestion(service, ALGORITHMS | RUN_ON)}'
        )
    if name in ALGORITHMS and ALGORITHMS[name].family.order:
        raise NeuromineError(
            f"{name} reads rows in the order of time, which a mining structure does not keep. "
            "Train it with `neuromine train --order-by`; a PREDICTION JOIN can then use it."
        )
    return RUN_ON.get(name, name)


def algorithm_behind(service: str) -> Algorithm:
    """Even one that DMX cannot train: the rowsets list the models that `train` made with it."""
    name = RUN_ON.get(service.lower(), service.lower())
    return ALGORITHMS.get(name) or ALGORITHMS.get(algorithm_for(service), _RACE)


def finds_clusters(service: str) -> bool:
    return algorithm_behind(service).family.clusters


def without_effect(service: str, parameters: Mapping[str, Any]) -> list[str]:
    idle = _WITHOUT_EFFECT.get(service.lower(), ())
    support = parameters.get("MINIMUM_SUPPORT")
    if service.lower() in RUN_ON and isinstance(support, float) and 0 < support < 1:  # a share
        idle += ("MINIMUM_SUPPORT",)
    return [name for name in parameters if name in idle]


def settings_for(service: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    idle = without_effect(service, parameters)
    settings = {name.lower(): value for name, value in parameters.items() if name not in idle}
    if service.lower() == CLUSTERING:  # a 0 leaves either to us
        settings.setdefault("segments", settings.pop("cluster_count", _USUAL_CLUSTER_COUNT) or AUTO)
        settings |= {"random_state": seed} if (seed := settings.pop("cluster_seed", 0)) else {}
    if service.lower() in RUN_ON:
        if "maximum_input_attributes" in settings:
            most = settings.pop("maximum_input_attributes")
            settings["max_inputs"] = (
                min(most or MOST_COLUMNS, MOST_COLUMNS) if type(most) is int else most
            )
        if "minimum_support" in settings:
            support = settings.pop("minimum_support")
            is_finite = isinstance(support, float) and math.isfinite(support)
            settings["min_leaf"] = int(support) if is_finite else support
    algorithm_behind(service).configured(settings)
    return settings
