"""From sources as they were found to one typed table of cases, with each column's role."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa

from neuromine.cases import changes
from neuromine.cases.binding import bind
from neuromine.cases.changes import Series
from neuromine.cases.columns import Change, Origin, Timeline
from neuromine.cases.counters import Noticed, notice_counters
from neuromine.cases.derived import derived, with_derived
from neuromine.cases.nested import plan_nested
from neuromine.cases.roles import Assigned, Roles, assign_roles, uses_by_name
from neuromine.cases.tables import check_names, find_column, require_columns
from neuromine.cases.text import declared_dates
from neuromine.cases.uses import Use
from neuromine.cases.values import has_value
from neuromine.cases.windows import Window
from neuromine.databases.sources import Source
from neuromine.engines.request import Request
from neuromine.engines.sequences import in_time
from neuromine.errors import NeuromineError, listed
from neuromine.families.online import Settled
from neuromine.insight.profile import Profile, described_columns
from neuromine.insight.suspects import Examination
from neuromine.model import Model

Said = Sequence[tuple[str, Use]]


@dataclass(frozen=True)
class Prepared:
    """`table` has every row of the source, and `usable` marks those that can be learned from."""

    table: pa.Table
    usable: np.ndarray
    roles: Roles
    assigned: list[Assigned]
    order_by: str | None
    notice: Callable[[], Noticed | None]  # looks for counters, the first time that it is called
    notes: list[str]
    window: Window | None = None
    context: tuple[str, ...] = ()  # the columns that `seen_by` has added

    def seen_by(self, model: Model) -> "Prepared":
        """With the context in which a model that has a memory meets each row."""
        if not model.recurrence:
            return self
        context = model.encoder.labels[: len(model.network.context)]
        return replace(self, table=model.remembering(self.own(self.table)), context=context)

    def own(self, table: pa.Table) -> pa.Table:
        """Without any model's context, which another must not learn from."""
        return table.drop_columns(list(self.context))

    @cached_property
    def cases(self) -> pa.Table:
        return self.table if self.usable.all() else self.table.filter(self.usable)


def prepare(
    source: Source, nested: Mapping[str, Source], request: Request, holdout: float | None = None
) -> Prepared:
    """`holdout` keeps a forecast's choice of inputs from seeing the rows that will test it."""
    names = source.table.schema.names
    if not len(source.table):
        raise NeuromineError(f"{source.description} has no rows.")
    if request.columns:
        return _prepared_like(source, nested, request)
    own, of_nested, of_derived = _sorted_out(request.said, names, nested)
    uses = uses_by_name(own, names)
    order_by, group_by = request.split_columns(names)
    per = require_columns(request.per, names)
    source = typed_for(source, uses, order_by)
    table, notes = source.table, list(source.notes)
    roles = Roles(uses, group_by, source.spellings)
    roles.check_not_null(table)
    if strays := [name for name, use in uses.items() if use.parent]:
        raise NeuromineError(f'"{strays[0]}" is not in a nested table, so it has no parent.')

    assigned = assign_roles(table, roles)
    notice = cache(partial(notice_counters, table, assigned, order_by, per))
    counters = [name for name, use in uses.items() if use.differenced]
    if request.in_time:
        if counters or request.difference or nested:
            raise NeuromineError(
                "Series cannot be combined with differenced counters or nested tables. "
                "Work those out in a SELECT, and train on that."
            )
        table, roles, usable, window, said = in_time(table, roles, assigned, request, holdout)
        _answered(table, roles, usable)
        by_time = order_by if window else None
        assigned = assign_roles(table, roles)
        return Prepared(table, usable, roles, assigned, by_time, lambda: None, notes + said, window)
    if request.difference and (noticed := notice()):
        counters += noticed.counters
    children, usable = {}, np.ones(len(table), bool)
    if counters:
        series = _series(table, notice(), counters)
        roles = _with_changes(table, roles, series, [n for n in names if n in counters])
        usable = changes.previous_rows(table, series, min(counters, key=names.index)) >= 0
        notes.append(f"Differenced {series}: {listed(dict.fromkeys(counters))}.")
    elif request.difference:
        raise NeuromineError(
            'No column looks like a cumulative counter. Name one with --column "NAME=differenced", '
            "and its series with --order-by and --per."
        )
    for name, child in nested.items():
        use, child_uses = _nested_uses(name, of_nested[name], child.table.schema.names)
        child = typed_for(child, child_uses)
        children[name] = child.table
        Roles(child_uses).check_not_null(children[name])
        if not use.is_unused:
            plan = plan_nested(name, table, children[name], use, child_uses)
            mark = next(filter(None, (each.decimal for each in child.spellings.values())), None)
            origins = {n: replace(origin, decimal=mark) for n, origin in plan.origins.items()}
            roles = _with_origins(roles, origins, plan.uses, names)
            parent = next(iter(plan.origins.values())).parent
            roles = _as_key(roles, parent, f"the key of {name}") if plan.is_key else roles
            notes += [*child.notes, plan.note]
    for name, use in uses_by_name(of_derived, [*roles.origins] or names).items():
        role = use.role or roles[name].role
        use = roles[name] if use == Use(use.role) else use
        roles = replace(roles, uses={**roles.uses, name: replace(use, role=role)})
    if roles.origins:
        check_names([*names, *roles.origins])
        added = derived(table, roles.origins, children)
        table = pa.table([*table.columns, *map(added.get, roles.origins)], [*names, *roles.origins])
        assigned = assign_roles(table, roles)
    return Prepared(
        table, _answered(table, roles, usable), roles, assigned, order_by, notice, notes
    )


def _answered(table: pa.Table, roles: Roles, usable: np.ndarray) -> np.ndarray:
    usable = usable & roles.answered(table) if roles.target else usable
    if not usable.any():
        wanted = f"a value of {listed(roles.target)}" if roles.target else "a row before it"
        raise NeuromineError(f"No row has {wanted} to learn from.")
    return usable


def _prepared_like(source: Source, nested: Mapping[str, Source], request: Request) -> Prepared:
    """The rows as a model reads them to score them, under its own spelling of their names."""
    columns, table = request.columns, source.typed_like(request.columns)
    own = {find_column(column.name, table.schema.names): column.name for column in columns}
    table = table.rename_columns([own.get(name, name) for name in table.schema.names])
    used = [column for column in columns if column.coding]
    children = {name: child.typed_as_nested(name, columns) for name, child in nested.items()}
    table = with_derived(table, columns, used, children)
    for column, values in zip(used, bind(table, used), strict=True):
        table = table.set_column(table.schema.get_field_index(column.name), column.name, values)
    order_by, group_by = request.split_columns(table.schema.names)
    not_null = [(n, u) for n, u in request.said if u.not_null and find_column(n, own.values())]
    Roles(uses_by_name(not_null, table.schema.names)).check_not_null(table)
    usable = np.ones(len(table), bool)
    if change := next((c.origin for c in used if isinstance(c.origin, Change)), None):
        series = Series(change.order_by, change.per)
        usable = changes.previous_rows(table, series, change.counter) >= 0
    roles = Settled.of(columns, group_by)
    if request.order == "episodes" and order_by and group_by:
        roles = replace(roles, series=Timeline(order_by, (group_by,)))
        _answered(table, roles, usable)
        usable = has_value(table[order_by])
        return Prepared(table, usable, roles, roles.assigned, None, lambda: None, [*source.notes])
    usable = _answered(table, roles, usable)
    return Prepared(table, usable, roles, roles.assigned, order_by, lambda: None, [*source.notes])


def profile(source: Source, nested: Mapping[str, Source], request: Request) -> Profile:
    request.check_time()
    prepared = prepare(source, nested, request)
    table, examination = prepared.table, Examination(prepared.cases, prepared.assigned)
    strengths = examination.strongest
    return Profile(
        source=source.description,
        rows=len(table),
        rows_skipped=int((~prepared.usable).sum()),
        columns=described_columns(table, prepared.assigned, list(prepared.roles.uses), strengths),
        suspects=examination.suspects(prepared.notice()),
        notes=prepared.notes,
    )


def typed_for(source: Source, uses: Mapping[str, Use], order_by: str | None = None) -> Source:
    """Classes keep their spelling. Other text that may stay text is typed if nothing is lost."""
    dates = [name for name, use in uses.items() if use.date]
    textual = {n: use for n, use in uses.items() if use.keeps_text and n not in (order_by, *dates)}
    labels = [n for n, use in textual.items() if use.is_target and use.content != "existence-only"]
    source = source.dated(dates).typed(skip={*textual, *dates})
    source = source.typed_if_clean(textual.keys() - labels)
    table, spellings = declared_dates(source.table, dates, source.given)
    return replace(source, table=table, spellings=source.spellings | spellings)


def _sorted_out(
    said: Said, names: Sequence[str], nested: Mapping[str, Source]
) -> tuple[Said, dict[str, Said], Said]:
    """What is said of the source's columns, of each nested table, and of the columns they add."""
    own, of_derived = [], []
    of_nested: dict[str, list[tuple[str, Use]]] = {name: [] for name in nested}
    for name in nested:
        if find_column(name, names):
            raise NeuromineError(
                f'The nested table "{name}" has the name of a column. Use --nested OTHER=SOURCE.'
            )
    for given, use in said:
        owners = [n for n in nested if f"{given}.".casefold().startswith(f"{n}.".casefold())]
        owner = max(owners, key=len, default="")
        column = given[len(owner) + 1 :]
        of_item = any(given.casefold().startswith(f"{name}[".casefold()) for name in nested)
        summary = owner and (column.casefold() == "rows" or column.casefold().startswith("total "))
        if find_column(given, names) or not (owner or of_item):
            own.append((given, use))
        elif of_item or (summary and not find_column(column, nested[owner].table.schema.names)):
            of_derived.append((given, use))
        else:
            of_nested[owner].append((column, use))
    return own, dict(of_nested), of_derived


def _nested_uses(name: str, said: Said, names: Sequence[str]) -> tuple[Use, dict[str, Use]]:
    use = uses_by_name(((name, use) for column, use in said if not column), [name]).get(name, Use())
    if use != Use(use.role) or any(each.differenced for _, each in said):
        raise NeuromineError(
            f'The nested table "{name}" takes only a role, and its columns cannot be differenced.'
        )
    return use, uses_by_name((pair for pair in said if pair[0]), names)


def _series(table: pa.Table, noticed: Noticed | None, counters: Sequence[str]) -> Series:
    if noticed is None:
        raise NeuromineError(f"To difference {listed(counters)}, name the time with --order-by.")
    if clash := {noticed.series.order_by, *noticed.series.per} & {*counters}:
        raise NeuromineError(f"{listed(clash)} cannot both be differenced and define the series.")
    changes.check_series(table, noticed.series)
    return noticed.series


def _with_changes(table: pa.Table, roles: Roles, series: Series, counters: Sequence[str]) -> Roles:
    """Each counter's change takes over its role."""
    previous = changes.previous_rows(table, series)
    for counter in counters:
        name, use = f"{counter}_change", roles[counter]
        change = changes.change_of(table, counter, series, previous)
        content = use.content or "continuous" * (not use.coding)
        use = replace(use, role=use.role or "input", content=content, differenced=False)
        roles = _with_origins(roles, {name: change}, {name: use}, table.schema.names)
        roles = replace(
            roles,
            uses={**roles.uses, counter: Use("ignore")},
            reasons={**roles.reasons, counter: "differenced"},
        )
    return roles


def _with_origins(
    roles: Roles, origins: Mapping[str, Origin], uses: Mapping[str, Use], names: Sequence[str]
) -> Roles:
    if taken := [name for name in origins if find_column(name, names)]:
        raise NeuromineError(f'The source has a column "{taken[0]}", and that name is needed.')
    return replace(roles, uses={**roles.uses, **uses}, origins={**roles.origins, **origins})


def _as_key(roles: Roles, name: str, reason: str) -> Roles:
    if roles[name].role:
        return roles
    return replace(
        roles, uses={**roles.uses, name: Use("key")}, reasons={**roles.reasons, name: reason}
    )
