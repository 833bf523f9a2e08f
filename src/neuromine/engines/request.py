"""What the user says of a source's columns. It is kept with a model, to read its rows again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from neuromine.cases.tables import as_names
from neuromine.cases.uses import Use, as_pairs, parse_use
from neuromine.databases.sources import Reading

_SHORTHANDS = ("target", "ignore", "key", "input", "discrete", "continuous")
_READING = ("sheet", "missing", "decimal", "dates")
OPTIONS = (*_SHORTHANDS, *_READING, "columns", "difference", "per", "order_by", "group_by")


@dataclass(frozen=True)
class Request:
    said: tuple[tuple[str, Use], ...] = ()
    difference: bool = False  # whether to difference every counter that is noticed
    per: tuple[str, ...] = ()
    order_by: str | None = None
    group_by: str | None = None
    reading: Reading = field(default_factory=Reading)
    tested_by: str | None = None  # a column that marks the holdout, as a mining structure has

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Request":
        """From the `OPTIONS` that `train` and `profile` share."""
        said = [(name, word) for word in _SHORTHANDS for name in as_names(options.get(word))]
        said += as_pairs(options.get("columns"))
        return cls(
            tuple((name, parse_use(name, words)) for name, words in said),
            bool(options.get("difference")),
            tuple(as_names(options.get("per"))),
            options.get("order_by"),
            options.get("group_by"),
            Reading(**{name: options[name] for name in _READING if name in options}),
        )

    def to_dict(self) -> dict[str, Any]:
        said = [[name, {k: v for k, v in asdict(use).items() if v}] for name, use in self.said]
        reading = asdict(self.reading) | {"missing": list(self.reading.missing)}
        return asdict(self) | {"said": said, "reading": reading}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Request":
        said = [(n, Use(**u | {"order": tuple(u.get("order", ()))})) for n, u in data["said"]]
        return cls(
            tuple(said),
            data["difference"],
            tuple(data["per"]),
            data["order_by"],
            data["group_by"],
            Reading(**data["reading"]),
            data["tested_by"],
        )
