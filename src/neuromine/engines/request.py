"""What the user says of a source's columns. It is kept with a model, to read its rows again."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from neuromine.cases.columns import Column, as_tagged, from_tagged
from neuromine.cases.tables import as_names, require_columns
from neuromine.cases.text import Spelling
from neuromine.cases.uses import Use, as_pairs, parse_use
from neuromine.cases.windows import MOST_LAGS, MOST_STEPS, Window, Wish
from neuromine.databases.record import Record
from neuromine.databases.sources import Reading, nested_sources
from neuromine.errors import NeuromineError
from neuromine.families.registry import DEFAULT_ALGORITHM, DEFAULT_WITHOUT_TARGET, algorithm_named
from neuromine.settings import AUTO, Whole

_SHORTHANDS = ("target", "ignore", "key", "input", "discrete", "continuous")
_READING = ("sheet", "missing", "decimal", "dates", "max_memory")
_SERIES = ("difference", "per", "order_by", "group_by", *Wish._fields)
OPTIONS = (*_SHORTHANDS, *_READING, *_SERIES, "columns")
_COUNTS = {
    "horizon": Whole(1, MOST_STEPS),
    "lags": Whole(0, MOST_LAGS),
    "season": Whole(1, MOST_STEPS),
}


@dataclass(frozen=True)
class Request:
    said: tuple[tuple[str, Use], ...] = ()
    difference: bool = False  # whether to difference every counter that is noticed
    per: tuple[str, ...] = ()
    order_by: str | None = None
    group_by: str | None = None
    reading: Reading = field(default_factory=Reading)
    tested_by: str | None = None  # a column that marks the holdout, as a mining structure has
    columns: tuple[Column, ...] = ()  # in an update, the model's own: nothing is guessed
    wish: Wish = field(default_factory=Wish)
    order: str = ""  # the family's
    window: Window | None = None  # what the wish came to at training

    @property
    def in_time(self) -> bool:
        return bool(self.order or self.wish.horizon)

    @property
    def has_target(self) -> bool:
        return any(use.is_target for _, use in self.said)

    @property
    def usual_algorithm(self) -> str:
        return DEFAULT_ALGORITHM if self.has_target else DEFAULT_WITHOUT_TARGET

    def split_columns(self, names: Collection[str]) -> tuple[str | None, str | None]:
        """`order_by` and `group_by`, as a table with these columns spells them."""
        order_by, group_by = (
            next(iter(require_columns(name, names)), None)
            for name in (self.order_by, self.group_by)
        )
        return order_by, group_by

    def needs_all_rows(self, nested: Any) -> bool:
        """Whether a case depends on other rows than its own."""
        differenced = self.difference or any(use.differenced for _, use in self.said)
        return bool(self.in_time or differenced or nested_sources(nested))

    def check_time(self, algorithm: str = "") -> None:
        wanted = f"--algorithm {algorithm}" if self.order else "--horizon"
        if self.in_time and not self.order_by:
            raise NeuromineError(f"{wanted} needs the time: name its column with --order-by.")
        if self.order == "episodes" and not self.group_by:
            raise NeuromineError(f"{wanted} needs the episodes: name their column with --group-by.")
        if self.in_time and not self.has_target:
            raise NeuromineError(f"{wanted} needs a --target.")
        for key, value in self.wish._asdict().items():
            name = key.replace("_", "-")
            if value not in (None, ()) and self.order == "episodes":
                raise NeuromineError(
                    f"{wanted} learns the ends of episodes, and takes no --{name}."
                )
            if value not in (None, ()) and not (
                self.wish.horizon if name == "known" else self.in_time
            ):
                raise NeuromineError(f"--{name} is for a forecast. Add --horizon, the steps ahead.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Request":
        """From the `OPTIONS` that `train` and `profile` share."""
        said = [(name, word) for word in _SHORTHANDS for name in as_names(options.get(word))]
        said += as_pairs(options.get("columns"))
        counts = {name: options.get(name) for name in _COUNTS}
        for name, count in counts.items():
            if count is not None and not _COUNTS[name].holds(count):
                raise NeuromineError(f"--{name} is {_COUNTS[name]}, not {count!r}.")
        horizon, lags, season = (None if n is None else int(n) for n in counts.values())
        known = tuple(as_names(options.get("known")))
        return cls(
            tuple((name, parse_use(name, words)) for name, words in said),
            bool(options.get("difference")),
            tuple(as_names(options.get("per"))),
            options.get("order_by"),
            options.get("group_by"),
            Reading(**{name: options[name] for name in _READING if name in options}),
            wish=Wish(horizon, lags, season, known, bool(options.get("keep_ends")) or None),
        )

    def to_dict(self) -> dict[str, Any]:
        said = [[name, {k: v for k, v in asdict(use).items() if v}] for name, use in self.said]
        reading = asdict(self.reading) | {"missing": list(self.reading.missing)}
        del reading["max_memory"]  # that is about the machine, and not the rows
        data = asdict(replace(self, columns=(), window=None)) | {"said": said, "reading": reading}
        data["wish"] = self.wish._asdict() | {"known": list(self.wish.known)}
        data["window"] = self.window and self.window.to_dict()
        del data["columns"]
        return data | ({"columns": [*map(_as_data, self.columns)]} if self.columns else {})

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Request":
        said = [(n, Use(**u | {"order": tuple(u.get("order", ()))})) for n, u in data["said"]]
        wish = {"keep_ends": True} | data.get("wish", {})  # a record without it kept them
        return cls(
            tuple(said),
            data["difference"],
            tuple(data["per"]),
            data["order_by"],
            data["group_by"],
            Reading(**data["reading"]),
            data["tested_by"],
            tuple(map(_as_column, data.get("columns", ()))),
            Wish(**wish | {"known": tuple(wish.get("known", ()))}),
            data.get("order", ""),
            Window.from_dict(data["window"]) if data.get("window") else None,
        )


def _as_data(column: Column) -> dict[str, Any]:
    tagged = {tag: as_tagged(tag, getattr(column, tag)) for tag in ("coding", "origin")}
    return vars(column) | tagged | {"spelling": asdict(column.spelling)}


def _as_column(data: Mapping[str, Any]) -> Column:
    tagged = {tag: data[tag] and from_tagged(tag, data[tag]) for tag in ("coding", "origin")}
    return Column(**{**data, **tagged, "spelling": Spelling(**data["spelling"])})


@dataclass(frozen=True)
class Order:
    """All that a caller asks of a training, before any engine has checked it."""

    name: str
    algorithm: str
    settings: Mapping[str, Any]
    request: Request
    holdout: float | None
    seed: int

    @classmethod
    def of(
        cls,
        name: str,
        algorithm: str | None,
        holdout: float | None,
        seed: int,
        settings: Mapping[str, Any] | None,
        options: Mapping[str, Any],
    ) -> "Order":
        """Any of the `options` that are not about the columns or the file are settings."""
        settings = {**(settings or {}), **{k: v for k, v in options.items() if k not in OPTIONS}}
        request = Request.of(options)
        algorithm = algorithm or request.usual_algorithm
        if algorithm.lower() != AUTO:
            family = algorithm_named(algorithm).family
            request = replace(request, order=family.order)
            for column in map(settings.get, family.naming_columns):
                if request.in_time and isinstance(column, str):
                    request = replace(request, said=(*request.said, (column, Use("ignore"))))
        request.check_time(algorithm.lower())
        return cls(name, algorithm, settings, request, holdout, seed)

    @property
    def is_race(self) -> bool:
        return self.algorithm.lower() == AUTO

    def check_not_race(self, what: str) -> None:
        if self.is_race:
            raise NeuromineError(
                f"{what} needs one algorithm, and auto races several. Find the winner with "
                "neuromine train --algorithm auto, and name it."
            )

    def repeating(self, record: Record) -> "Order":
        """As a stored model was trained, but for any settings and holdout that this order gives."""
        if record.was_imported or record.request.get("structure"):
            raise NeuromineError(f"{record.label} was not made by train. Name a --target.")
        settings = {**record.request["settings"], **record.request.get("control", {})}
        holdout = record.split["holdout"] if self.holdout is None else self.holdout
        request, seed = Request.from_dict(record.request), self.seed or record.split["seed"]
        return Order(
            record.name, record.algorithm, settings | {**self.settings}, request, holdout, seed
        )
