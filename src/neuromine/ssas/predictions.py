"""The names and functions of a prediction query. Each answer is worked out once, as a column."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from neuromine.cases.columns import Column
from neuromine.errors import NeuromineError
from neuromine.insight.clusters.membership import DISTANCE
from neuromine.model import Quantity
from neuromine.network.layers import Floats
from neuromine.ssas.attributes import NestedTable, Trained
from neuromine.ssas.bindings import bound_cases
from neuromine.ssas.cluster_answers import ClusterAnswers, names_cluster
from neuromine.ssas.functions import (
    OF_CLUSTERS,
    PREDICTION_FUNCTIONS,
    check_arguments,
    function_name,
)
from neuromine.ssas.items import OPTIONS, STATISTICS, predicted_items
from neuromine.ssas.prediction_statistics import Statistics
from neuromine.ssas.syntax import Call, Item, Join, Literal, Name, Node, Parameter
from neuromine.ssas.table_scope import TableScope
from neuromine.ssas.values import Value, constant, count_of

_NULL_OPTIONS = ("INCLUDE_NULL", "EXCLUDE_NULL")


def _word(node: Node) -> str:
    return node.last.upper() if isinstance(node, Name) and len(node.parts) == 1 else ""


class PredictionScope(TableScope):
    def __init__(
        self, trained: Trained, source: pa.Table, join: Join | None, parameters: Mapping[str, Any]
    ) -> None:
        super().__init__(source, parameters, [join.alias] if join else [])
        self._trained, self._model = trained, trained.model
        self._cases = bound_cases(trained, source, join)

    @cached_property
    def _scored(self) -> tuple[dict[str, Any], Any]:
        bound = self._model.encoder.bind(self._cases)
        if self._model.clusters:
            from neuromine.ssas.cluster_targets import answer_by_cluster

            targets = self._trained.by_cluster.items()
            own = {name: answer_by_cluster(self._trained, c, self._cases) for name, c in targets}
            return own, self._model.encoder.fields(bound)[1]
        answers, flagged = self._model.answers(bound)
        return {t.name: a for t, a in zip(self._model.targets, answers, strict=True)}, flagged

    @cached_property
    def _clusters(self) -> ClusterAnswers:
        return ClusterAnswers(self._trained, self._cases, self.parameters)

    @cached_property
    def _measured(self) -> dict[str, Floats]:
        if self._model.clusters and [*self._model.measures] == [DISTANCE]:
            return {DISTANCE: self._clusters.rows.distances}
        return self._model.measured(self._model.encoder.bind(self._cases))

    def _in_model(self, name: Name) -> Column | NestedTable | None:
        *owners, last = (part.casefold() for part in name.parts)
        if owners not in ([], [self._trained.name.casefold()]):
            return None
        own = self._trained.find(last)
        return own and self._trained.by_cluster.get(own.name, own)

    def _is_predicted(self, own: Column | NestedTable | None) -> bool:
        columns = own.columns if isinstance(own, NestedTable) else [own] if own else []
        return any(column.role == "target" for column in columns)

    def resolve(self, name: Name) -> Value:
        """A predictable column means its prediction, and an input the value that it was given."""
        own = self._in_model(name)
        if own and self._is_predicted(own):
            return replace(
                self._predicted(Call(name.place, "Predict", (name,)), "Predict"), name=own.name
            )
        if _word(name) == "$WARNINGS":
            return self.add(self._model.warnings(self._scored[1]), "$WARNINGS")
        if _word(name) == "$CLUSTER":
            return self.compile(Call(name.place, "Cluster", ()))
        measures = {f"${measure.upper()}": measure for measure in self._model.measures}
        if _word(name) in measures:
            return self.add(self._measured[measures[_word(name)]], _word(name))
        if (
            self.find(name) is None
            and isinstance(own, Column)
            and own.name in self._cases.schema.names
        ):
            return self.add(self._cases[own.name], own.name)
        if self.find(name) is None and (
            len(name.parts) == 1 or name.parts[0].casefold() not in self.owners
        ):
            if len(name.parts) == 1 and self.rows.num_columns:
                return (
                    super().resolve(name) if not own else self.add(pa.nulls(self.n_rows), name.last)
                )
            raise name.place.error(self._trained.lacking(str(name)))
        return super().resolve(name)

    def everything(self, item: Item) -> list[Value]:
        """The source's columns and the predictions; or with a name before it, one of the two."""
        owner = (item.alias or "").casefold()
        if owner not in ("", self._trained.name.casefold(), *self.owners):
            raise item.place.error(f'Nothing here is called "{item.alias}".')
        values = super().everything(item) if owner in ("", *self.owners) else []
        for name in (
            (*self._trained.scalars, *self._trained.tables) if owner not in self.owners else ()
        ):
            if self._is_predicted(
                self._in_model(own := Name(item.place, (self._trained.name, name)))
            ):
                values.append(self.shown(self.resolve(own)))
        if self._model.clusters and owner not in self.owners:
            values.append(self.resolve(Name(item.place, ("$CLUSTER",))))
        return values

    def table(self, node: Node) -> Value:
        """After FROM, a predictable table is all its items, with their statistics at hand."""
        own = self._in_model(node) if isinstance(node, Name) else None
        if isinstance(own, NestedTable) and self._is_predicted(own):
            return replace(self._items(own, {"INCLUSIVE"}, None), name=own.name)
        return super().table(node)

    def function(self, call: Call) -> Value | None:
        name = function_name(call)
        if name not in (*PREDICTION_FUNCTIONS, *OF_CLUSTERS):
            return None
        with call.place.blamed():
            if name not in OF_CLUSTERS and not any(map(names_cluster, call.arguments[:1])):
                return self._predicted(call, name)
            if not self._model.clusters:
                what = name if name in OF_CLUSTERS else "Cluster"
                raise NeuromineError(f"{what} is for a clustering model, and this is none.")
            return self.add(
                self._clusters.answer(call), "$CLUSTER" if name == "Cluster" else "Expression"
            )

    def _subject(self, call: Call) -> Column | NestedTable:
        node: Node | None = call.arguments[0] if call.arguments else None
        while isinstance(node, Call) and function_name(node) == "Predict" and node.arguments:
            node = node.arguments[0]
        if not isinstance(node, Name):
            raise call.place.error(f"{function_name(call)} takes a predictable column first.")
        own = self._in_model(node)
        if own is None:
            raise node.place.error(self._trained.lacking(str(node)))
        if not self._is_predicted(own):
            targets = ", ".join(each.name for each in self._model.predictions)
            if self._model.clusters:
                targets = ", ".join(["Cluster()", *self._trained.by_cluster])
            raise node.place.error(
                f'"{own.name}" is not predictable. The model predicts {targets}.'
            )
        return own

    def _predicted(self, call: Call, name: str) -> Value:
        own, rest = self._subject(call), call.arguments[1:]
        if isinstance(own, NestedTable):
            return self._table_function(call, name, own)
        if name == "PredictAssociation":
            raise call.place.error(f'"{own.name}" is not a nested table. Use Predict.')
        if name == "PredictNodeId":
            check_arguments(call, 1, 1)
            return self.add(self._node_ids(own))
        check_arguments(call, 1, 2)
        named = [node for node in rest if _word(node) not in _NULL_OPTIONS]
        states = [constant(node, self.parameters) for node in named]
        answer = self._scored[0][own.name]
        statistics = Statistics(self, self._trained, self._cases)
        if isinstance(answer, Quantity):
            return statistics.of_quantity(name, own, answer, states)
        return statistics.of_classes(name, own, answer.probabilities, states)

    def _node_ids(self, target: Column) -> pa.Array:
        from neuromine.ssas.answering_nodes import answering_nodes

        if self._model.clusters:
            return self._clusters.node_ids
        return answering_nodes(self._model, target.name, self._cases)

    def _table_function(self, call: Call, name: str, table: NestedTable) -> Value:
        if name not in ("Predict", "PredictAssociation", "PredictHistogram"):
            form = f"(SELECT {table.key}, {name}({table.key}) FROM {table.name})"
            if name == "PredictNodeId":
                form = f"Predict({table.name}, INCLUDE_NODE_ID)"
            raise call.place.error(f"For a nested table, write {form}.")
        options, most = {"INCLUDE_STATISTICS"} if name == "PredictHistogram" else set(), None
        for node in call.arguments[1:]:
            if isinstance(node, Literal | Parameter):
                most = count_of(node, self.parameters)
            elif _word(node) in (*OPTIONS, *_NULL_OPTIONS, *STATISTICS):
                options.add(_word(node))
            else:
                raise node.place.error(f"{name} takes a count, and any of {', '.join(OPTIONS)}.")
        return self._items(table, options, most)

    def _items(self, table: NestedTable, options: set[str], most: int | None) -> Value:
        trained = self._trained.record.rows_trained
        rows, hidden = predicted_items(
            table, self._cases, self._scored[0], options, most, trained, self._node_ids
        )
        return replace(self.add(rows), hidden=hidden)
