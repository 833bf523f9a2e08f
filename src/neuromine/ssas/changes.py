"""The statements that create, train, clear and drop. Each does all its work before it writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pyarrow as pa

from neuromine.databases.record import check_name
from neuromine.errors import NeuromineError, listed
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.accuracy_text import headline
from neuromine.ssas import processing, syntax, views
from neuromine.ssas.catalog import TEST, Catalog
from neuromine.ssas.definitions import (
    MiningModel,
    ModelColumn,
    Structure,
    model_columns,
    structure_columns,
)
from neuromine.ssas.objects import Entry, Objects
from neuromine.ssas.parser import parse_script
from neuromine.ssas.queries import Queries, result_of
from neuromine.ssas.services import algorithm_for, settings_for
from neuromine.ssas.syntax import Name
from neuromine.ssas.values import constant
from neuromine.training.history import Report

_LIMITS = {"PERCENT": 99, "CASES": 2**62, "REPEATABLE": 2**62}


def _now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="seconds")


def _predicts(columns: Sequence[ModelColumn]) -> bool:
    return any(c.usage.startswith("PREDICT") or _predicts(c.columns) for c in columns)


@dataclass(frozen=True)
class Changes:
    """Each method returns what it did, in words."""

    objects: Objects
    queries: Queries
    report: Report

    def _find(self, name: Name, kind: str | None) -> Entry:
        with name.place.blamed():
            return self.objects.find(name.parts[0], kind)

    def _new_name(self, name: Name, kind: str) -> str:
        with name.place.blamed():
            check_name(name.last)
            self.objects.check_free(name.last, kind)
        return name.last

    def _defined(self, entry: Entry) -> Structure:
        if entry.structure is None:
            raise NeuromineError(
                f'"{entry.name}" was made by `train`, in no mining structure. DMX can query, '
                "rename and drop it."
            )
        return entry.structure

    def _catalog(self, session: bool) -> Catalog:
        return self.objects.temporary if session else self.objects.stored

    def _model(
        self,
        statement: syntax.CreateModel | syntax.AddModel | syntax.CopyModel,
        structure: Structure,
        columns: tuple[ModelColumn, ...],
    ) -> MiningModel:
        options, parameters = statement.options, {}
        with options.service.place.blamed():
            algorithm_for(options.service.last)
        for name, node in options.parameters:
            word = str(node) if isinstance(node, Name) else constant(node, self.queries.parameters)
            parameters[name.last.upper()] = word
            with name.place.blamed():
                settings_for(options.service.last, {name.last.upper(): word})
        if not _predicts(columns):
            raise statement.name.place.error(
                "The model needs a column that is PREDICT or PREDICT_ONLY."
            )
        model = MiningModel(
            self._new_name(statement.name, "MODEL"), options.service.last, parameters, columns,
            options.filter, options.drillthrough, statement.text, _now(),
        )  # fmt: skip
        processing.check_targets(columns, structure.columns, statement.name.place)
        processing.check_filters(structure, model, options.place)
        return model

    def create_structure(self, statement: syntax.CreateStructure) -> str:
        for word, limit in statement.limits.items():
            if not isinstance(limit.value, int) or limit.value > _LIMITS[word]:
                raise limit.place.error(
                    f"{word} takes a whole number{' up to 99' * (word == 'PERCENT')}."
                )
        percent, cases, seed = (getattr(statement.limits.get(word), "value", 0) for word in _LIMITS)
        columns = structure_columns(statement.columns, in_model=False)
        name = self._new_name(statement.name, "STRUCTURE")
        structure = Structure(name, columns, percent, cases, seed, statement.text, _now())
        with self._catalog(statement.session).changing(None, structure):
            return f"Created the structure {name}."

    def create_model(self, statement: syntax.CreateModel) -> str:
        columns = structure_columns(statement.columns, in_model=True)
        structure = Structure(
            f"{statement.name}_Structure",
            columns,
            statement=statement.text,
            created_at=_now(),
            is_implicit=True,
        )
        model = self._model(
            statement, structure, model_columns(statement.columns, columns, statement.name)
        )
        # Dropping a model leaves its structure, which must not stop the same script running again.
        left = [
            e
            for e in self.objects.entries()
            if e.kind == "STRUCTURE" and e.name.casefold() == structure.name.casefold()
        ]
        catalog = self._catalog(statement.session)
        old = next((e.structure for e in left if e.catalog is catalog), None)
        if not old or old.models or not old.is_implicit:
            self.objects.check_free(structure.name, "STRUCTURE")
        with catalog.changing(old, replace(structure, models=(model,))):
            return f"Created the model {model.name}, in the structure {structure.name}."

    def add_model(self, statement: syntax.AddModel) -> str:
        entry = self._find(statement.structure, "STRUCTURE")
        old = self._defined(entry)
        model = self._model(
            statement, old, model_columns(statement.columns, old.columns, statement.structure)
        )
        with entry.catalog.changing(old, replace(old, models=(*old.models, model))):
            return f"Added the model {model.name} to {old.name}."

    def copy_model(self, statement: syntax.CopyModel) -> str:
        entry = self._find(statement.original, "MODEL")
        old = self._defined(entry)
        assert entry.definition is not None
        model = self._model(statement, old, entry.definition.columns)
        new = replace(old, models=(*old.models, model))
        cases = entry.catalog.cases(old) if entry.record and old.cases_table else None
        done = self._train(
            entry.catalog, old, new, [model] * (cases is not None), cases, cache=False
        )
        return "\n".join([f"Added the model {model.name} to {old.name}.", *done])

    def insert(self, statement: syntax.Insert) -> str:
        entry = self._find(statement.name, statement.kind)
        old, view = self._defined(entry), ".".join(statement.name.parts[1:]).upper()
        if view not in ("", "COLUMN_VALUES"):
            raise statement.name.place.error("Only .COLUMN_VALUES may follow the name here.")
        trained = {e.name for e in self.objects.entries() if e.record and e.structure == old}
        wanted = [entry.definition] if entry.definition else list(old.models)
        models = [model for model in wanted if model.name not in trained and not view]
        # A model's own cases may be replaced once nothing has learned from them.
        refills = statement.source and (trained or (old.processed_at and not entry.definition))
        if refills or (entry.record and not view):
            what = f"MODEL [{entry.name}]" if trained == {entry.name} else f"STRUCTURE [{old.name}]"
            raise NeuromineError(
                f"{listed(sorted(trained)) or old.name} is already populated. "
                f"First run DELETE FROM MINING {what}."
            )
        if statement.source is None and old.cases_table:
            cases = entry.catalog.cases(old) if models else None
            done = self._train(entry.catalog, old, old, models, cases, cache=False)
            return "\n".join(done) or f"Every model of {old.name} is trained."
        filling, aliases = statement, entry.definition
        if statement.source is None:
            if old.binding is None:
                raise NeuromineError(
                    f'"{old.name}" holds no cases. List its columns, and give a source.'
                )
            [filling] = (
                each for each in parse_script(old.binding) if isinstance(each, syntax.Insert)
            )
            aliases = next(
                (m for m in old.models if m.name.casefold() == str(filling.name).casefold()), None
            )
        assert filling.source is not None
        source = self.queries.rows(filling.source)
        cases = processing.cases_of(old, filling.columns, source, filling.source.place, aliases)
        held = int(cases[TEST].to_numpy().sum())
        binding = None if self.queries.parameters and "@" in filling.text else filling.text
        new = replace(
            old, binding=binding, processed_at=_now(), rows_cached=len(cases), rows_held_out=held
        )
        done = self._train(entry.catalog, old, new, models, cases, cache=True)
        return "\n".join(
            [f"{old.name} holds {len(cases):,} cases, {held:,} of them for testing.", *done]
        )

    def _train(
        self,
        catalog: Catalog,
        old: Structure,
        new: Structure,
        models: Sequence[MiningModel],
        cases: pa.Table | None,
        *,
        cache: bool,
    ) -> list[str]:
        catalog.store.check_writable()
        results = [processing.train(new, model, cases, self.report) for model in models]
        with catalog.changing(old, new, cases if cache else None) as session:
            for record, fitted in results:
                catalog.store.save_in(session, record, *fitted)
        return [
            f"Trained {r.name} in {r.seconds:.1f} s: {headline(scores)} on {scores.tested_on}."
            + f" {r.rows_skipped:,} cases with no target were skipped." * bool(r.rows_skipped)
            + "".join(f"\n  {line}" for line in (*r.notes, *(each["text"] for each in r.suspects)))
            for r, _ in results
            for scores in [Evaluation.from_dict(r.scores)]
        ]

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
            self._clear(entry, old, [entry.name])
            return f"Cleared the model {entry.name}."
        new = replace(old, cases_table=None, rows_cached=0)
        if view == "CASES":
            self._clear(entry, new, [])
            return f"Deleted the cases of {old.name}. Its models still predict."
        self._clear(
            entry, replace(new, processed_at=None, rows_held_out=0), [m.name for m in old.models]
        )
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
        captions = entry.definition.captions | dict.fromkeys(
            nodes, str(constant(statement.value, parameters))
        )
        with entry.catalog.changing(
            old, self._with_model(entry, replace(entry.definition, captions=captions))
        ):
            return f"Set the caption of {len(nodes):,} node{'s' * (len(nodes) != 1)}."
