"""A child table's rows as columns of their parent case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.binding import StateNumbers
from neuromine.cases.columns import Column, Nested, StateCoding
from neuromine.cases.roles import Assigned, Roles, assign_roles
from neuromine.cases.tables import find_column, require_columns
from neuromine.cases.uses import Use
from neuromine.cases.values import (
    Values,
    as_numbers,
    distinct,
    is_null,
    kind_of,
    number_meant,
    plain_type,
    state_text,
    state_texts,
    unpacked,
)
from neuromine.errors import NeuromineError, listed
from neuromine.network.layers import Integers

MOST_ITEMS, MOST_PREDICTED_ITEMS = 250, 100
_CASES_FOR_AN_ITEM, _CASES_PER_RARE_ITEM = 5, 50


class Plan(NamedTuple):
    """The columns that a nested table adds, by name, and what to tell the user."""

    origins: dict[str, Nested]
    uses: dict[str, Use]
    note: str
    is_key: bool  # whether each case has a parent value of its own


def plan_nested(
    name: str, cases: pa.Table, child: pa.Table, use: Use, uses: Mapping[str, Use]
) -> Plan:
    """`use` is what was said of the nested table, and `uses` of its columns."""
    link, parent = _link(name, cases, child, uses)
    case, own = matches(cases[parent], child[link])
    if not (case >= 0).any():
        raise NeuromineError(
            f'No row of the nested table "{name}" belongs to a case: none has a {link} that is '
            f"among the cases' {parent}."
        )
    orphans = int((case < 0).sum())
    child, case = child.filter(case >= 0), case[case >= 0]
    others = assign_roles(
        child.drop_columns([link]), Roles({n: u for n, u in uses.items() if u.is_unused})
    )
    key = _item_column(name, others, {n: use for n, use in uses.items() if n != link})
    values = {n: u for n, u in uses.items() if n not in (link, key) and not u.is_unused}
    if key is not None and uses.get(key, Use()).is_target:
        raise NeuromineError(f'To predict the items, make "{name}" itself the target.')
    predicted = use.is_target or any(each.is_target for each in values.values())
    for value in values:
        if kind_of(child[value].type) != "number":
            raise NeuromineError(
                f'"{name}.{value}" holds {child[value].type}. Besides its key, a nested table '
                "gives only numbers. For a second list of items, nest it again under another name."
            )
    if key is not None and kind_of(child[key].type) not in ("text", "number"):
        raise NeuromineError(f'"{name}.{key}" holds {child[key].type}; items are text or numbers.')
    if key is None and predicted:
        raise NeuromineError(
            f'To predict "{name}", say which column lists its items: {name}.COLUMN=key.'
        )

    whole = Nested(name, link, parent)
    planned: dict[str, tuple[Nested, Use]] = {}
    if not predicted:  # a count or a total would give a predicted item away
        planned[f"{name}.rows"] = whole, Use("input", "continuous")
        for column, guess in others:
            if (
                column.role == "input"
                and column.kind == "number"
                and guess.content == "continuous"
                and column.name != key
            ):
                total = Nested(name, link, parent, value=column.name)
                planned[f"{name}.total {column.name}"] = total, Use("input", "continuous")
    note = f"{name} joins on {link}" + f" = {parent}" * (link != parent)
    if key is not None:
        most = MOST_PREDICTED_ITEMS if predicted else MOST_ITEMS // (1 + len(values))
        items, n_items = _commonest(child[key], case, most, len(own))
        for item in items:
            presence = Nested(name, link, parent, key, item, None, str(plain_type(child[key].type)))
            planned[f"{name}[{item}]"] = presence, Use(use.role or "input", "discrete")
            for value, said in values.items():
                amount = replace(presence, value=value)
                content = said.content or "continuous" * (not said.coding)
                said = said.joined(Use(said.role or "input", content), value)
                planned[f"{name}[{item}].{value}"] = amount, said
        kept = "all" if len(items) == n_items else f"the {len(items):,} commonest of"
        note += f", and uses {kept} {n_items:,} values of {key}"
    if not planned:
        raise NeuromineError(f'No value of "{name}.{key}" is in enough cases to be predicted.')
    note += f"; {orphans:,} of its rows belong to no case" * bool(orphans)
    return Plan(
        {n: origin for n, (origin, _) in planned.items()},
        {n: said for n, (_, said) in planned.items()},
        note + ".",
        _is_unique(cases[parent]),
    )


def _link(name: str, cases: pa.Table, child: pa.Table, uses: Mapping[str, Use]) -> tuple[str, str]:
    """The child's column and the case's: as given, or else the one shared name that is a key."""
    names = cases.schema.names
    pairs = [(n, *require_columns(use.parent, names)) for n, use in uses.items() if use.parent]
    if not pairs:
        shared = [(own, found) for own in child.schema.names if (found := find_column(own, names))]
        pairs = [(own, found) for own, found in shared if _is_unique(cases[found])]
        if len(pairs) > 1:  # each table's own `id` is no link
            pairs = [pair for pair in pairs if not _is_unique(child[pair[0]])]
        elif pairs and pairs[0][0].casefold() == "id" and _is_unique(child[pairs[0][0]]):
            pairs = []
    if len(pairs) != 1:
        raise NeuromineError(
            f'Say which one column of "{name}" refers to the case, as in --column '
            f'"{name}.COLUMN=parent(CASE_COLUMN)". It has {listed(child.schema.names)}.'
        )
    return pairs[0][0], pairs[0][1]


def _is_unique(values: Values) -> bool:
    return kind_of(values.type) != "other" and len(distinct(values)[0]) == len(values)


def _item_column(name: str, guessed: Sequence[Assigned], uses: Mapping[str, Use]) -> str | None:
    keys = [column for column, use in uses.items() if use.role == "key"]
    keys = keys or [
        c.name for c, _ in guessed if c.kind == "text" and c.role == "input" and c.name in uses
    ]
    keys = keys or [
        column.name
        for column, use in guessed
        if column.role == "input"
        and use.content == "discrete"
        and column.kind != "boolean"
        and column.name not in uses
    ]
    if len(keys) > 1:
        raise NeuromineError(
            f'The items of "{name}" could be {listed(keys)}. Choose one, as in --column '
            f'"{name}.{keys[0]}=key".'
        )
    return keys[0] if keys else None


def _commonest(items: Values, case: Integers, most: int, n_cases: int) -> tuple[list[str], int]:
    """The items that enough cases have, in order, and how many items there are."""
    found, places = distinct(items)
    counts = np.bincount(np.unique(case * len(found) + places) % len(found), minlength=len(found))
    enough = max(2, min(_CASES_FOR_AN_ITEM, n_cases // _CASES_PER_RARE_ITEM))
    common = np.flatnonzero((counts >= enough) & ~is_null(found))
    ranked = sorted(zip(-counts[common], map(str, state_texts(found.take(common))), strict=True))
    return sorted(item for _, item in ranked[:most]), len(found) - int(is_null(found).sum())


def _comparable(values: Values, other: Values) -> Values:
    """In a type where 3 equals 3.0, "3" and "003"."""
    values, other = unpacked(values), unpacked(other)
    if values.type == other.type and not isinstance(values.type, pa.UuidType):
        return values
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    found, places = distinct(values)
    states = state_texts(found)
    if kind_of(other.type) == "number":
        states = [state_text(number_meant(state)) or state for state in states]
    return pa.array(states, pa.string()).take(places)


def matches(parents: Values, links: Values) -> tuple[Integers, Integers]:
    """For each child row and each case, the number of its key. NULL matches nothing, as in SQL."""
    keys, own = distinct(_comparable(parents, links))
    links = _comparable(links, parents)
    links = links.cast(keys.type) if links.type != keys.type else links
    case = pc.index_in(links, value_set=keys, skip_nulls=True).fill_null(-1)
    return np.asarray(case, np.int64), own.astype(np.int64)


def nested_columns(cases: pa.Table, child: pa.Table, wanted: Sequence[Nested]) -> list[pa.Array]:
    """The columns of one nested table, for each case."""

    def column(name: str) -> Values:
        if (found := find_column(name, child.schema.names)) is None:
            raise NeuromineError(f'The nested table "{wanted[0].table}" needs the column "{name}".')
        return child[found]

    case, own = matches(cases[wanted[0].parent], column(wanted[0].link))
    items = tuple(dict.fromkeys(origin.item for origin in wanted if origin.item is not None))
    rows: dict[str | None, Integers] = {None: np.flatnonzero(case >= 0)}
    if key := next((origin.key for origin in wanted if origin.key is not None), None):
        numbering = StateNumbers(Column(key, "input", "text", "string"), StateCoding(items, ()))
        places = numbering(column(key))[0][rows[None]]
        order = np.argsort(places, kind="stable")
        parts = np.split(
            rows[None][order], np.searchsorted(places[order], range(1, len(items) + 1))
        )
        rows |= dict(zip(items, parts, strict=False))
    numbers = {}
    for name in {origin.value for origin in wanted if origin.value is not None}:
        if kind_of(column(name).type) != "number" and not is_null(column(name)).all():
            raise NeuromineError(f'"{wanted[0].table}.{name}" must hold numbers, as in training.')
        numbers[name] = as_numbers(column(name))

    def summary(origin: Nested) -> pa.Array:
        chosen, n_keys = rows[origin.item], int(own.max(initial=-1)) + 1
        if origin.value is None:
            counts = np.bincount(case[chosen], minlength=n_keys)[own]
            return pa.array(counts if origin.item is None else counts > 0)
        chosen = chosen[~np.isnan(numbers[origin.value][chosen])]
        # In order of size, the rounding of a sum does not depend on the order of the rows.
        chosen = chosen[np.argsort(numbers[origin.value][chosen])]
        totals = np.bincount(case[chosen], numbers[origin.value][chosen], n_keys)[own]
        return pa.array(totals, mask=np.bincount(case[chosen], minlength=n_keys)[own] == 0)

    return [summary(origin) for origin in wanted]
