"""A model's rows again, split as they were for its training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import Timeline
from neuromine.cases.roles import Roles, used_values
from neuromine.cases.splits import fingerprint
from neuromine.cases.tables import find_column
from neuromine.cases.uses import Use
from neuromine.databases.batches import opened
from neuromine.databases.connection import Database
from neuromine.databases.record import Record
from neuromine.databases.sources import Reading, Source, read_nested, read_source
from neuromine.engines.holdout import Split
from neuromine.engines.known_rows import known_rows
from neuromine.engines.large.holdout import RowSplit
from neuromine.engines.large.sampling import Sampled
from neuromine.engines.preparation import Prepared, prepare
from neuromine.engines.request import Request
from neuromine.engines.sql.split import FINGERPRINT_TOLERANCE, split_again
from neuromine.errors import NeuromineError
from neuromine.families.base import Family
from neuromine.families.registry import algorithm_named
from neuromine.memory import Budget
from neuromine.model import Model

Sources = tuple[Source, Mapping[str, Source]]


def was_streamed(record: Record) -> bool:
    return "rule" in record.split


def holdout_fingerprint(prepared: Prepared, held: NDArray[np.bool_]) -> str:
    tested = prepared.cases.filter(held)
    return f"{len(held)}:{fingerprint(used_values(tested, prepared.assigned), len(tested))}"


def held_among(new: NDArray[np.bool_], prepared: Prepared, split: Split) -> NDArray[np.bool_]:
    """An update's holdout, over all its cases."""
    held = new.copy()
    if new.any():
        held[new] = split.held_out(prepared.cases.filter(new), prepared.assigned)
    return held


@dataclass(frozen=True)
class Replay:
    """Unless it is `unchanged`, the model may have been trained on some of `holdout`."""

    record: Record
    prepared: Prepared
    split: Split
    sampled: Sampled | None = None  # its source, if it was trained in batches

    @property
    def notes(self) -> list[str]:
        """For every result that rests on these rows, if they are only some of the source's."""
        return self.sampled.caveats if self.sampled else []

    @property
    def tested_on(self) -> str:
        """What to call the `holdout`, or if there is none, the training rows."""
        rows = self.split.description if self.record.rows_held_out else "training rows"
        return "sampled " * bool(self.notes) + rows

    @cached_property
    def _in_sql(self) -> tuple[NDArray[np.bool_], float] | None:
        """The holdout and the fingerprint, if it was trained in the database."""
        if self.record.split.get("engine") != "sql":
            return None
        together = self.record.split["copies_together"]
        return split_again(self.prepared.cases, self.prepared.assigned, self.split, together)

    @cached_property
    def held(self) -> NDArray[np.bool_]:
        if self._in_sql:
            return self._in_sql[0]
        # With another seed, it is a fresh split of the sample.
        if self.sampled and self.split.seed == self.record.split["seed"]:
            numbers = self.sampled.numbers[self.prepared.usable]
            return RowSplit(**self.record.split["rule"]).marks(self.prepared.cases, numbers).held
        if known := self.record.request.get("known"):
            return held_among(~known_rows(self.prepared, known)[0], self.prepared, self.split)
        return self.split.held_out(self.prepared.cases, self.prepared.assigned)

    @cached_property
    def unchanged(self) -> bool:
        then = self.record.request["fingerprint"]
        if self.sampled:
            return bool(self.sampled.contents == then)
        if self._in_sql:
            return bool(abs(self._in_sql[1] - then) < FINGERPRINT_TOLERANCE)
        return bool(holdout_fingerprint(self.prepared, self.held) == then)

    @cached_property
    def training(self) -> pa.Table:
        return self.prepared.own(self.prepared.cases).filter(~self.held)

    @cached_property
    def tested(self) -> pa.Table:
        """All the cases, with the answers that they are scored against."""
        cases, roles = self.prepared.cases, self.prepared.roles
        return self.family().targets_to_test(cases, roles) if roles.series else cases

    @cached_property
    def holdout(self) -> pa.Table:
        return self.tested.filter(self.held)

    def seen_by(self, model: Model) -> "Replay":
        return replace(self, prepared=self.prepared.seen_by(model)) if model.recurrence else self

    def family(self, **changes: object) -> Family:
        return family_of(self.record, self.split.seed, **changes)


def family_of(record: Record, seed: int = 0, **changes: object) -> Family:
    """The model's algorithm, with the settings that it was given and these."""
    settings = {"random_state": seed, **record.request["settings"], **changes}
    return algorithm_named(record.algorithm).configured(settings)


def with_outcomes(record: Record, model: Model, table: pa.Table) -> pa.Table:
    """New episodes with the answers that their steps are scored against, or rows as they are."""
    request = record.request
    if request.get("order") != "episodes":
        return table
    wanted = (request["order_by"], request["group_by"], *(target.name for target in model.targets))
    found = [name for each in wanted if (name := find_column(each, table.schema.names))]
    if len(found) < len(wanted):
        return table
    order_by, group_by, *targets = found
    uses = dict.fromkeys(targets, Use("predict-only"))
    roles = Roles(uses, group_by, series=Timeline(order_by, (group_by,)))
    return family_of(record).targets_to_test(table, roles)


def read_again(
    record: Record,
    database: Database,
    source: Any = None,
    nested: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Sources:
    """What `train` read, with whatever is given in place of its source, children or options."""
    request = record.request
    if record.was_imported:
        raise NeuromineError(f"{record.label} was imported, without its training rows.")
    settled = Reading(**request.get("reading", {}) | {n: v for n, v in reading.items() if v})
    children = {name: where for name, (where, _) in request["nested"].items()} | dict(nested or {})
    source = request["source"] if source is None else source
    if source is None or any(child is None for child in children.values()):
        raise NeuromineError(
            f"{record.label} learned from rows that are not kept: a frame, or standard "
            "input. Give them again as the source."
        )
    if was_streamed(record):
        with opened(source, database, settled) as found:
            return Sampled.of(found, settled.budget), {}
    return read_source(source, database, settled), read_nested(children, database, settled)


def as_tested(record: Record) -> Record:
    """Of the fit that gave its scores."""
    if not record.learned_holdout:
        return record
    rows = record.rows_trained - record.rows_held_out
    return replace(record, split=record.split | {"refitted": False}, rows_trained=rows)


def replay(record: Record, source: Source, nested: Mapping[str, Source]) -> Replay:
    """Of a model that has learned its holdout, no row is held."""
    if record.learned_holdout:
        request, split = record.request | record.request["refit"], record.split | {"holdout": 0}
        record = replace(record, request=request, split=split, rows_held_out=0)
    sampled = Sampled.of(source, Budget.of(None)) if was_streamed(record) else None
    if sampled:
        sampled.announce()
        # What stayed text must do so again, or the rows' hashes would hold out others.
        typed = record.split.get("typed", source.untyped)
        source = replace(source, untyped=tuple(name for name in source.untyped if name in typed))
    prepared = prepare(source, nested, Request.from_dict(record.request))
    seed, holdout = record.split["seed"], record.split["holdout"]
    return Replay(
        record,
        prepared,
        Split(seed, holdout, prepared.order_by, prepared.roles.group, record.split["tested_by"]),
        sampled,
    )
