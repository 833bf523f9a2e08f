"""The structures and models that DMX can name: stored ones, and those of this session."""

import time
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from neuromine.databases.connection import MEMORY, Database
from neuromine.databases.opening import open_database
from neuromine.databases.record import Record, split_label
from neuromine.databases.store import Store
from neuromine.engines.replay import Replay, Sources, read_again, replay
from neuromine.errors import NeuromineError, suggestion
from neuromine.ssas.attributes import Trained
from neuromine.ssas.catalog import Catalog
from neuromine.ssas.definitions import MiningModel, Structure
from neuromine.ssas.processing import lesson_of
from neuromine.ssas.trees import TALLIES, Tallies, leaf_tallies, trees_of

# Opening a database takes longer than a singleton query, so another program's change is looked
# for only this often. Our own are seen at once.
_SECONDS_BETWEEN_LOOKS = 1.0


class Entry(NamedTuple):
    """A structure; or a model, with its definition and its newest version if it has them."""

    kind: str  # STRUCTURE or MODEL
    name: str
    catalog: Catalog
    structure: Structure | None
    definition: MiningModel | None = None
    record: Record | None = None


class Objects:
    """`database` holds the data, if that is not the store's own."""

    def __init__(self, store: Store, database: Database | None = None) -> None:
        self.stored, self.database = Catalog(store), database or store.database
        self.data_sources: dict[str, Database] = {}
        self._entries: list[Entry] = []
        self._seen: tuple[tuple[int, ...], float] = ((), 0.0)
        self._loaded: dict[str, tuple[Entry, Trained]] = {}

    @cached_property
    def temporary(self) -> Catalog:
        """Where SESSION objects live."""
        return Catalog(Store(open_database(MEMORY)))

    @property
    def _catalogs(self) -> list[Catalog]:
        return [self.stored, self.temporary] if "temporary" in vars(self) else [self.stored]

    def close(self) -> None:
        for catalog in self._catalogs[1:]:
            catalog.store.database.close()

    def entries(self, *, fresh: bool = True) -> list[Entry]:
        writes = tuple(catalog.store.writes for catalog in self._catalogs)
        recent = time.monotonic() - self._seen[1] < _SECONDS_BETWEEN_LOOKS
        if fresh or writes != self._seen[0] or not recent:
            self._entries = [entry for catalog in self._catalogs for entry in _entries_of(catalog)]
            self._seen = writes, time.monotonic()
        return self._entries

    def find(self, name: str, kind: str | None = None, *, fresh: bool = True) -> Entry:
        entries = [each for each in self.entries(fresh=fresh) if kind in (None, each.kind)]
        found = [each for each in entries if each.name.casefold() == name.casefold()]
        if not found and not fresh:
            return self.find(name, kind)
        if not found:
            what = kind.lower() if kind else "model or structure"
            hint = suggestion(name, [each.name for each in entries])
            raise NeuromineError(f'There is no mining {what} "{name}".{hint}')
        if len({each.kind for each in found}) > 1:
            raise NeuromineError(
                f'"{name}" is both a model and a structure. Put MINING MODEL or MINING STRUCTURE '
                "before it."
            )
        return found[-1]

    def has(self, name: str, kind: str) -> bool:
        return any(e.kind == kind and e.name.casefold() == name.casefold() for e in self.entries())

    def check_free(self, name: str, kind: str) -> None:
        if self.has(name, kind):
            raise NeuromineError(
                f'There is already a mining {kind.lower()} "{name}". DROP it, or choose another '
                "name."
            )

    def trained(self, label: str) -> Trained:
        """The newest version, or with [name@2] that one. It is loaded once."""
        name, version = split_label(label)
        entry = self.find(name, "MODEL", fresh=False)
        if entry.record is None:
            raise NeuromineError(f'The model "{entry.name}" is not trained. Use INSERT INTO.')
        key = f"{entry.name}@{version}"
        if key not in self._loaded or self._loaded[key][0] != entry:
            record, model = entry.catalog.store.load(label)
            self._loaded[key] = entry, Trained(record, model, entry.definition, entry.structure)
        return self._loaded[key][1]

    def replay(self, trained: Trained) -> Replay:
        """A model's rows again: its structure's cached cases, or what `train` read."""
        record = trained.record
        if record.request.get("structure"):
            return replay(record, *_cached_sources(self.find(record.name, "MODEL")))
        return replay(record, *read_again(record, self.database)).seen_by(trained.model)

    def tallies(self, trained: Trained) -> Tallies | None:
        """The cases in a tree's leaves. `train` does not keep them, so its rows are read again."""
        if TALLIES in trained.record.scores or not (trees := trees_of(trained.model)):
            return trained.record.scores.get(TALLIES)
        with suppress(NeuromineError):
            if (again := self.replay(trained)).unchanged:
                return leaf_tallies(trees, again.training)
        return None


def _entries_of(catalog: Catalog) -> list[Entry]:
    records = {record.name.casefold(): record for record in catalog.store.records()}
    entries = []
    for structure in catalog.structures():
        entries.append(Entry("STRUCTURE", structure.name, catalog, structure))
        for model in structure.models:
            record = records.pop(model.name.casefold(), None)
            entries.append(Entry("MODEL", model.name, catalog, structure, model, record))
    return entries + [Entry("MODEL", r.name, catalog, None, None, r) for r in records.values()]


def training_sources(store: Store, name: str) -> Sources:
    """What a structure's model learned from, out of the cached cases."""
    return _cached_sources(Objects(store).find(name, "MODEL"))


def _cached_sources(entry: Entry) -> Sources:
    if entry.structure is None or entry.definition is None:
        raise NeuromineError(f'The mining structure of "{entry.name}" is gone.')
    return lesson_of(entry.structure, entry.definition, entry.catalog.cases(entry.structure))[0]
