"""Look at a source through SQL alone, and settle everything that the statements depend on."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace

from neuromine.cases.columns import Column, as_tagged
from neuromine.cases.roles import Roles, assign_by_facts, uses_by_name
from neuromine.cases.tables import check_names
from neuromine.cases.values import kind_of, plain_type
from neuromine.databases.connection import Session
from neuromine.databases.record import Record
from neuromine.databases.sources import Source
from neuromine.engines.local import Job
from neuromine.engines.sql.blank import Blank, blank
from neuromine.engines.sql.control import Control
from neuromine.engines.sql.habits import Habits, habits_of
from neuromine.engines.sql.settings import Design, design
from neuromine.engines.sql.split import (
    FINGERPRINT,
    HELD_OUT,
    LEARNING,
    TESTING,
    Shares,
    Splitting,
    one_row,
)
from neuromine.engines.sql.statistics import SQLFacts, fit_columns
from neuromine.engines.sql.types import given_in, sampled
from neuromine.errors import NeuromineError, listed
from neuromine.export.sql.shapes import SOURCE
from neuromine.families.mlp.settings import Settings
from neuromine.insight.drift import summary_of
from neuromine.settings import declared

_NOTE = "It was trained in SQL, with no look for leaks. `neuromine profile` does that."


@dataclass(frozen=True)
class Plan:
    """`recipe` is the same for two plans if one may resume the other's training."""

    job: Job
    settings: Settings
    control: Control
    design: Design
    blank: Blank
    splitting: Splitting
    shares: Shares
    batches: int
    batch_rows: int
    has_testing: bool
    record: Record = field(repr=False)
    recipe: str


def plan(session: Session, job: Job, control: Control, source: Source, relation: str) -> Plan:
    """`source` describes `relation`, and needs no rows. The split is left in a temporary table."""
    habits, settings = habits_of(session.dialect), job.family
    assert isinstance(settings, Settings)
    splitting, n_rows = _splitting(session, habits, job, source, relation)
    answered = f"{relation} AS {SOURCE} WHERE {splitting.answered}"
    n_cases = int(one_row(session, f"SELECT COUNT(*) AS n FROM {answered}")[0])
    targets = [each for each in splitting.assigned if each.column.role == "target"]
    if not n_cases:
        names = listed(column.name for column, _ in targets)
        raise NeuromineError(f"No row has a value of {names} to learn from.")
    split = splitting.split
    held_out = split.percent(n_cases) / 100
    chosen = design(settings, control, splitting.assigned, max(1, round(n_cases * (1 - held_out))))
    copies_together = not split.group_by and splitting.has_copies(session)
    shares = Shares(held_out, chosen.validation, copies_together)

    table = habits.temporary("split")
    for statement in habits.create(table, splitting.query(shares)):
        session.execute(statement)
    counts = (
        f"COUNT(CASE nm_part WHEN {p} THEN 1 END) AS n{-p}" for p in (LEARNING, TESTING, HELD_OUT)
    )
    *sizes, fingerprint = one_row(
        session, f"SELECT {', '.join(counts)}, {FINGERPRINT} AS f FROM {table}"
    )
    n_learning, n_testing, n_held = map(int, sizes)
    if (parting := split.order_by or split.group_by) and round(held_out * n_cases) and not n_held:
        raise NeuromineError(
            f'Too many rows share a value of "{parting}" for {held_out:.0%} to be held out. '
            "Raise --holdout, or use a finer column."
        )
    if not n_learning:
        raise NeuromineError("No row is left to learn from. Lower --holdout or validation.")
    training = f"{table} WHERE nm_part <> {HELD_OUT}"
    columns, numbers = fit_columns(
        session, training, splitting.copied, splitting.assigned, settings.encoding
    )
    network = blank(columns, settings, chosen.hidden)

    scores = {
        "tested_on": split.description if n_held else "training rows",
        "targets": {},
        "tallied": [[t.name, as_tagged("coding", t.coding)] for t in network.model.targets],
        "inputs": {c.name: summary_of(numbers[c.name]) for c, _ in network.model.encoder.numbers},
    }
    values = {name: getattr(settings, name) for name in declared(settings)}
    values |= asdict(control) | asdict(chosen)
    again = {name: values[name] for name in asdict(chosen).keys() & declared(settings).keys()}
    record = Record(
        name=job.name,
        algorithm=job.algorithm.lower(),
        settings={name: value for name, value in values.items() if value is not None},
        source=source.description,
        split=asdict(split)
        | {"holdout": split.percent(n_cases), "engine": "sql", "copies_together": copies_together},
        rows_read=n_rows,
        rows_trained=n_learning + n_testing,
        rows_held_out=n_held,
        rows_skipped=n_rows - n_cases,
        seconds=0.0,
        kept_run=1,
        kept_step=0,
        scores=scores,
        notes=[*source.notes, *[job.unsplit_note] * (not n_held), _NOTE],
        suspects=[],
        request=job.request.to_dict()
        | {
            "settings": dict(job.settings) | again,
            "control": {name: value for name, value in asdict(control).items() if value != "auto"},
            "fingerprint": fingerprint,
            "source": source.location,
            "nested": {},
        },
        status="training",
    )
    batches = -(-n_learning // chosen.batch_size)
    return Plan(
        job=job,
        settings=settings,
        control=control,
        design=chosen,
        blank=network,
        splitting=splitting,
        shares=shares,
        batches=batches,
        batch_rows=n_learning // batches,
        has_testing=bool(n_testing),
        record=record,
        recipe=_recipe(record, network),
    )


def _recipe(record: Record, network: Blank) -> str:
    """A cap on time may change between a run and its resumption."""
    settings = {name: value for name, value in record.settings.items() if name != "max_seconds"}
    parts = [record.name.casefold(), record.algorithm, settings, record.split, record.source]
    parts += [record.request["said"], network.model.encoder.labels, network.model.outputs]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _splitting(
    session: Session, habits: Habits, job: Job, source: Source, relation: str
) -> tuple[Splitting, int]:
    request, found = job.request, session.schema_of(relation)
    check_names(found.names)
    uses = uses_by_name(request.said, found.names)
    order_by, group_by = request.split_columns(found.names)
    rows_sql = f"{relation} AS {SOURCE}"
    n_rows = int(one_row(session, f"SELECT COUNT(*) AS n FROM {rows_sql}")[0])
    if not n_rows:
        raise NeuromineError(f"{source.description} has no rows.")
    given = given_in(habits.dialect, found)
    types = dict(zip(source.table.schema.names, source.table.schema.types, strict=True))
    types = types or dict(zip(found.names, found.types, strict=True))
    spellings = dict(source.spellings)
    if source.in_database and session.dialect == "sqlite":
        for name in found.names:
            said = {name: uses[name]} if name in uses and name != order_by else {}
            given[name], own = sampled(session, rows_sql, name, given[name], source.given, said)
            types[name] = own.table[name].type if len(own.table) else types[name]
            spellings |= own.spellings

    def facts(name: str) -> SQLFacts:
        column = Column(name, "input", kind_of(types[name]), str(plain_type(types[name])))
        return SQLFacts(session, rows_sql, n_rows, column, given[name], types[name])

    for name in (name for name, use in uses.items() if use.not_null):
        if nulls := facts(name).nulls:
            raise NeuromineError(
                f'Column "{name}" is declared not-null, but is NULL in {nulls:,} of the rows.'
            )
    assigned = assign_by_facts(found.names, facts, Roles(uses, group_by, spellings), threads=1)
    split = replace(job.split, order_by=order_by, group_by=group_by)
    return Splitting(habits, relation, given, assigned, split), n_rows
