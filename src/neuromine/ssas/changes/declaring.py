"""The statements that add a structure or a model."""

from contextlib import AbstractContextManager
from dataclasses import replace

from neuromine.databases.connection import Session
from neuromine.ssas import structure_cases, syntax
from neuromine.ssas.catalog import Catalog
from neuromine.ssas.changes.base import now
from neuromine.ssas.changes.filling import Filling
from neuromine.ssas.definitions import (
    MiningModel,
    ModelColumn,
    Structure,
    model_columns,
    structure_columns,
)
from neuromine.ssas.services import algorithm_for, finds_clusters, settings_for
from neuromine.ssas.values import argument
from neuromine.training.history import History

_LIMITS = {"PERCENT": 99, "CASES": 2**62, "REPEATABLE": 2**62}


class Declaring(Filling):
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
            word = argument(node, self.queries.parameters)
            parameters[name.last.upper()] = word
            with name.place.blamed():
                settings_for(options.service.last, {name.last.upper(): word})
        if not (any(c.holds_prediction for c in columns) or finds_clusters(options.service.last)):
            raise statement.name.place.error(
                "The model needs a column that is PREDICT or PREDICT_ONLY."
            )
        model = MiningModel(
            self._new_name(statement.name, "MODEL"), options.service.last, parameters, columns,
            options.filter, options.drillthrough, statement.text, now(),
        )  # fmt: skip
        structure_cases.check_filters(structure, model, options.place)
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
        structure = Structure(name, columns, percent, cases, seed, statement.text, now())
        with self._catalog(statement.session).changing(None, structure):
            return f"Created the structure {name}."

    def create_model(self, statement: syntax.CreateModel) -> str:
        columns = structure_columns(statement.columns, in_model=True)
        structure = Structure(
            f"{statement.name}_Structure",
            columns,
            statement=statement.text,
            created_at=now(),
            is_implicit=True,
        )
        model = self._model(
            statement, structure, model_columns(statement.columns, columns, statement.name)
        )
        with self._with_own_structure(replace(structure, models=(model,)), statement.session):
            return f"Created the model {model.name}, in the structure {structure.name}."

    def create_from_pmml(self, statement: syntax.CreateFromPMML) -> str:
        from neuromine.ssas.pmml_models import from_pmml

        name = self._new_name(statement.name, "MODEL")
        structure, record, model = from_pmml(name, statement.document, self.queries.parameters)
        with self._with_own_structure(structure, statement.session) as session:
            self._catalog(statement.session).store.save_in(session, record, model, History())
        made = f"Created the model {name} from PMML, in the structure {structure.name}."
        return "\n  ".join([made, *record.notes])

    def _with_own_structure(self, new: Structure, session: bool) -> AbstractContextManager[Session]:
        """Dropping a model leaves its structure, which must not stop a script running again."""
        catalog = self._catalog(session)
        left = (
            e.structure
            for e in self.objects.entries()
            if (e.kind, e.name.casefold(), e.catalog) == ("STRUCTURE", new.name.casefold(), catalog)
        )
        old = next(left, None)
        if not old or old.models or not old.is_implicit:
            self.objects.check_free(new.name, "STRUCTURE")
        return catalog.changing(old, new)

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
