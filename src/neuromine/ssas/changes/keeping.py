"""DELETE, DROP, RENAME and UPDATE."""

from collections.abc import Sequence
from dataclasses import replace

from neuromine.ssas import syntax, views
from neuromine.ssas.changes.base import Changes
from neuromine.ssas.definitions import MiningModel, Structure
from neuromine.ssas.objects import Entry
from neuromine.ssas.queries import result_of
from neuromine.ssas.syntax import Name
from neuromine.ssas.values import constant


def _untrained(model: MiningModel) -> MiningModel:
    """Once it is trained again, a node of the same id stands for other cases."""
    return replace(model, captions={})


class Keeping(Changes):
    def _clear(self, entry: Entry, new: Structure | None, models: Sequence[str]) -> None:
        with entry.catalog.changing(entry.structure, new) as session:
            entry.catalog.store.drop_in(session, models)

    def delete(self, statement: syntax.Delete) -> str:
        view = ".".join(statement.name.parts[1:]).upper()
        entry = self._find(
            statement.name, statement.kind or ("STRUCTURE" if view == "CASES" else None)
        )
        old = self._defined(entry)
        if view not in ("", "CONTENT", "CASES") or (view == "CASES" and entry.definition):
            raise statement.name.place.error("DELETE takes .CONTENT, or a structure's .CASES.")
        if entry.definition:
            self._clear(entry, self._with_model(entry, _untrained(entry.definition)), [entry.name])
            return f"Cleared the model {entry.name}."
        new = replace(old, cases_table=None, rows_cached=0)
        if view == "CASES":
            self._clear(entry, new, [])
            return f"Deleted the cases of {old.name}. Its models still predict."
        models = tuple(map(_untrained, old.models))
        new = replace(new, models=models, processed_at=None, rows_held_out=0)
        self._clear(entry, new, [model.name for model in models])
        return f"Cleared the structure {old.name} and its models."

    def drop(self, statement: syntax.Drop) -> str:
        entry = self._find(statement.name, statement.kind)
        old = entry.structure
        if entry.kind == "STRUCTURE" and old:
            self._clear(entry, None, [model.name for model in old.models])
        else:
            others = old and replace(
                old, models=tuple(m for m in old.models if m != entry.definition)
            )
            self._clear(entry, others, [entry.name])
        return f"Dropped the {entry.kind.lower()} {entry.name}."

    def _with_model(self, entry: Entry, model: MiningModel | None) -> Structure | None:
        old = entry.structure
        return old and replace(
            old, models=tuple(model if model and m == entry.definition else m for m in old.models)
        )

    def rename(self, statement: syntax.Rename) -> str:
        entry, name = self._find(statement.name, statement.kind), statement.new_name.last
        if name.casefold() != entry.name.casefold():
            self._new_name(statement.new_name, statement.kind)
        new = self._with_model(entry, entry.definition and replace(entry.definition, name=name))
        if entry.kind == "STRUCTURE":
            new = replace(self._defined(entry), name=name)
        with entry.catalog.changing(entry.structure, new) as session:
            if entry.record:
                entry.catalog.store.rename_in(session, entry.name, name)
        return f"Renamed {entry.name} to {name}."

    def update(self, statement: syntax.Update) -> str:
        entry, place = self._find(statement.name, "MODEL"), statement.place
        if (statement.name.last.upper(), statement.column.last.upper()) != (
            "CONTENT",
            "NODE_CAPTION",
        ):
            raise statement.column.place.error(
                "UPDATE sets NODE_CAPTION of a model's .CONTENT, and nothing else."
            )
        old, parameters = self._defined(entry), self.queries.parameters
        assert entry.definition is not None
        ids = syntax.Item(place, Name(place, ("NODE_UNIQUE_NAME",)), None)
        scope = views.ContentScope(views.content_of(self.objects, entry.name), parameters)
        nodes = result_of(syntax.Select(place, (ids,), where=statement.where), scope)[0].to_pylist()
        if (caption := constant(statement.value, parameters)) is None:
            raise statement.value.place.error("A caption cannot be NULL.")
        captions = entry.definition.captions | dict.fromkeys(nodes, str(caption))
        with entry.catalog.changing(
            old, self._with_model(entry, replace(entry.definition, captions=captions))
        ):
            return f"Set the caption of {len(nodes):,} node{'s' * (len(nodes) != 1)}."
