"""The algorithms, their parameters and their functions, as the schema rowsets list them."""

from collections.abc import Iterator, Mapping
from typing import Any

from neuromine.families.registry import ALGORITHMS
from neuromine.settings import AUTO, Amount, OneOf, Whole, declared
from neuromine.ssas.definitions import CONTENTS, DISTRIBUTIONS, FLAGS
from neuromine.ssas.functions import TABLE_FUNCTIONS
from neuromine.ssas.rowset_columns import Row
from neuromine.ssas.services import RUN_ON, algorithm_behind, finds_clusters, settings_for

_SERVICES = (*(name for name, each in ALGORITHMS.items() if not each.family.order), *RUN_ON, AUTO)
# Analysis Services lists its own parameters in this order. Ours follow.
_MICROSOFTS = (
    "holdout_percentage", "holdout_seed", "maximum_input_attributes", "maximum_output_attributes",
    "maximum_states", "sample_size", "hidden_node_ratio",
)  # fmt: skip
_PARAMETER_TYPES: dict[type, str] = {Whole: "DBTYPE_I8", Amount: "DBTYPE_R8"}
_LIMITS = {"Count": "n", "Sum": "total", "Percent": "percent"}
# Each one's arguments, whether it returns a table, and what it gives.
FUNCTIONS = {
    "Predict": ("column [, options]", False, "The likeliest state, or the estimate."),
    "PredictAssociation": ("table [, options] [, n]", True, "The likeliest items."),
    "PredictProbability": ("column [, state]", False, "A state's probability."),
    "PredictAdjustedProbability": ("column [, state]", False, "The same, less for a common state."),
    "PredictSupport": ("column [, state]", False, "The probability times the training cases."),
    "PredictStdev": ("column", False, "An estimate's standard deviation."),
    "PredictVariance": ("column", False, "An estimate's variance."),
    "PredictHistogram": ("column", True, "Every state, with its statistics."),
    "PredictNodeId": ("column", False, "The leaf, or the output node, that gives the prediction."),
    "RangeMin": ("column", False, "The lower end of a bucket."),
    "RangeMid": ("column", False, "The middle of a bucket."),
    "RangeMax": ("column", False, "The upper end of a bucket."),
    **{
        name: (f"table, rank, {limit}", True, f"The first rows by rank, up to the {limit} given.")
        for name in TABLE_FUNCTIONS
        for limit in [_LIMITS[name.removeprefix("Top").removeprefix("Bottom")]]
    },
    "IsDescendant": ("'node'", False, "Whether a node of the content lies under this one."),
    "IsInNode": ("'node'", False, "Whether a model's case is in this node of the content."),
    "IsTrainingCase": ("", False, "Whether a case is for training."),
    "IsTestCase": ("", False, "Whether a case is held out."),
    "StructureColumn": ("'name'", False, "A column of the structure, in a model's cases."),
}
CLUSTER_FUNCTIONS = {
    "Cluster": ("", False, "The caption of the case's cluster."),
    "ClusterProbability": ("['caption']", False, "How far the case belongs to a cluster."),
    "ClusterDistance": ("['caption']", False, "The distance to a cluster's nearest unit."),
    "PredictCaseLikelihood": ("[option]", False, "The share of tested cases that are as unusual."),
}


def service_type(service: str) -> Row:
    if finds_clusters(service):
        return {"SERVICE_TYPE_ID": 2, "MODEL_TYPE": "Clustering"}
    return {"SERVICE_TYPE_ID": 1, "MODEL_TYPE": "Classification"}


def service_name(service: str) -> str:
    return service.title() if service.lower().startswith("microsoft_") else service.lower()


def _settings(service: str) -> list[dict[str, Any]]:
    places = {name: place for place, name in enumerate(_MICROSOFTS)}
    settings = algorithm_behind(service).described_settings()
    return sorted(settings, key=lambda setting: places.get(setting["name"], len(places)))


def _text(value: Any) -> str | None:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value)) or "0"
    return None if value is None else str(value).removesuffix(".0")


def parameters_text(service: str, given: Mapping[str, Any]) -> str:
    """With the defaults; but of an algorithm that is Microsoft's, only with those of theirs."""
    defaults = {each["name"]: each["default"] for each in _settings(service)}
    theirs = {name: value for name, value in defaults.items() if name in _MICROSOFTS}
    own = {name.lower(): value for name, value in given.items()}
    if service.lower() not in ALGORITHMS:  # it runs on one of ours, whose settings these become
        own |= settings_for(service, given)
    values = (theirs or defaults) | own
    return ", ".join(f"{n.upper()}={_text(v)}" for n, v in values.items() if v is not None)


def services() -> Iterator[Row]:
    contents = [*CONTENTS, "TABLE"]
    for service in _SERVICES:
        yield {
            "SERVICE_NAME": service_name(service),
            **service_type(service),
            "SERVICE_DISPLAY_NAME": service_name(service).replace("_", " "),
            "DESCRIPTION": algorithm_behind(service).description,
            "SUPPORTED_DISTRIBUTION_FLAGS": ",".join(DISTRIBUTIONS),
            "SUPPORTED_INPUT_CONTENT_TYPES": ",".join(contents),
            "SUPPORTED_PREDICTION_CONTENT_TYPES": ",".join(c for c in contents if c != "KEY"),
            "SUPPORTED_MODELING_FLAGS": ",".join(FLAGS),
            "ALLOW_INCREMENTAL_INSERT": False,
            "MSOLAP_SUPPORTS_DRILLTHROUGH": True,
        }


def service_parameters() -> Iterator[Row]:
    for service in _SERVICES:
        declarations = declared(algorithm_behind(service).family)
        for setting in _settings(service):
            domain = declarations[setting["name"]].domain
            kinds = (type for kind, type in _PARAMETER_TYPES.items() if isinstance(domain, kind))
            choices = ",".join(domain.choices) if isinstance(domain, OneOf) else setting["takes"]
            yield {
                "SERVICE_NAME": service_name(service),
                "PARAMETER_NAME": setting["name"].upper(),
                "PARAMETER_TYPE": next(kinds, "DBTYPE_WSTR"),
                "IS_REQUIRED": False,
                "PARAMETER_FLAGS": 1,  # it is for training
                "DESCRIPTION": setting["help"],
                "DEFAULT_VALUE": _text(setting["default"]),
                "VALUE_ENUMERATION": choices,
            }


def functions() -> Iterator[Row]:
    for service in _SERVICES:
        own = FUNCTIONS | (CLUSTER_FUNCTIONS if finds_clusters(service) else {})
        for name, (arguments, is_table, description) in own.items():
            yield {
                "SERVICE_NAME": service_name(service),
                "FUNCTION_NAME": name,
                "FUNCTION_SIGNATURE": f"{name}({arguments})",
                "RETURNS_TABLE": is_table,
                "DESCRIPTION": description,
            }
