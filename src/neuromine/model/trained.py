"""A trained model: an encoder, a network, and the way back to the user's labels and units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuromine.cases.columns import (
    ClusterCoding,
    Column,
    Memory,
    Nested,
    NumberCoding,
    StateCoding,
    Timeline,
)
from neuromine.cases.derived import ingredients_in, with_columns, with_derived
from neuromine.cases.encoder import Encoder
from neuromine.cases.series import Panel
from neuromine.cases.tables import check_free
from neuromine.cases.values import Values, states_as
from neuromine.errors import NeuromineError, listed
from neuromine.model.outputs import (
    WARNINGS,
    Answer,
    Classes,
    Prediction,
    Quantity,
    name_outputs,
    output_sizes,
)
from neuromine.network.forward import Forward
from neuromine.network.layers import Floats, Network
from neuromine.network.recurrence import Recurrence
from neuromine.threads import map_on_threads

_FIELDS_PER_BLOCK, _WORK_PER_BLOCK = 2**17, 2**28


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """`columns` is every source column, used or not; `outputs` is each target's column names.

    A model with no target has one more column, with a `ClusterCoding`, that stands in for one. Any
    outputs of the network after the targets' are `measures`: single nodes, such as a distance, that
    become prediction columns under their layers' names.
    """

    columns: tuple[Column, ...]
    network: Network
    outputs: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.outputs:
            object.__setattr__(self, "outputs", name_outputs(self.targets))
        sizes = [self.network.layers[index].size for index in self.network.outputs]
        if self.network.layers[0].size != len(self.encoder.labels):
            raise NeuromineError("The network's inputs do not match the columns' codings.")
        remembered = [isinstance(column.origin, Memory) for column in self.encoder.flagged_columns]
        if np.flatnonzero(remembered).tolist() != self.network.context.tolist():
            raise NeuromineError("The network's context units do not match the columns.")
        wanted = [size for target in self.targets for size in output_sizes(target)]
        if sizes != wanted + [1] * len(self.measures):
            raise NeuromineError("The network's outputs do not match the targets.")

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(tuple(column for column in self.columns if column.role == "input"))

    @cached_property
    def targets(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.role == "target")

    @property
    def clusters(self) -> ClusterCoding | None:
        coding = self.targets[0].coding if self.targets else None
        return coding if isinstance(coding, ClusterCoding) else None

    @cached_property
    def measures(self) -> dict[str, int]:
        """Each one's layer, by name."""
        extra = self.network.outputs[sum(len(output_sizes(target)) for target in self.targets) :]
        return {self.network.layers[index].name: index for index in extra}

    @cached_property
    def predictions(self) -> list[Prediction]:
        groups: dict[tuple[str, bool], list[int]] = {}
        for number, target in enumerate(self.targets):
            groups.setdefault((target.basket or target.name, bool(target.basket)), []).append(
                number
            )
        return [
            Prediction(name, own, sum((self.outputs[self.targets[i].name] for i in own), ()), many)
            for (name, many), own in groups.items()
        ]

    def owned_items(self, prediction: Prediction) -> list[Column]:
        """The items of a basket, if the case's own are known and so are not to be predicted."""
        known = any(column.basket == prediction.name for column in self.encoder.columns)
        return [self.targets[i] for i in prediction.targets if known and prediction.is_basket]

    @cached_property
    def needed(self) -> list[Column]:
        """The columns that scoring reads."""
        owned = [item for each in self.predictions for item in self.owned_items(each)]
        return list({column.name: column for column in (*owned, *self.encoder.columns)}.values())

    def completed(
        self,
        table: pa.Table,
        nested: Mapping[str, pa.Table] | None = None,
        *,
        targets: bool = False,
    ) -> pa.Table:
        """`table` with the columns that are worked out from other rows."""
        wanted = [*self.needed, *self.targets] if targets else self.needed
        return self.remembering(with_derived(table, self.columns, wanted, nested or {}))

    @cached_property
    def timeline(self) -> Timeline | None:
        """If its answer for a row depends on the rows before it in time."""
        origins = (column.origin for column in self.encoder.columns)
        return next((origin for origin in origins if isinstance(origin, Timeline)), None)

    @cached_property
    def recurrence(self) -> Recurrence | None:
        return Recurrence(self.network, self.encoder.groups) if len(self.network.context) else None

    def remembering(self, table: pa.Table) -> pa.Table:
        """`table`, which has every other input, with the context in which each row is met."""
        if not (self.recurrence and self.timeline):
            return table
        names = self.encoder.labels[: len(self.network.context)]
        others = Encoder(tuple(c for c in self.encoder.columns if c.name not in names))
        panel = Panel(ingredients_in(table, self.columns, [self.timeline]), self.timeline)
        fields = others.fields(others.bind(table))[0].take(panel.rows, axis=1)
        context = self.recurrence.along(fields, panel.lengths)
        # A row that is in no series has the context of a first step, which is zero.
        places = np.zeros(len(table), np.int64)
        places[panel.rows] = np.arange(len(panel.rows))
        context = context if len(panel.rows) else np.zeros((len(names), 1))
        columns = map_on_threads(lambda unit: pa.array(unit.take(places)), [*context])
        return with_columns(table, dict(zip(names, columns, strict=True)))

    @property
    def left_out(self) -> dict[str, str]:
        return {c.name: c.reason for c in self.columns if c.role in ("key", "ignored")}

    @cached_property
    def _n_weights(self) -> int:
        return self.network.n_weights

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.network, self.encoder.groups)

    @cached_property
    def _forward_without_spreads(self) -> Forward:
        """Each quantity's own layer stands in for its spread's."""
        layers, outputs = [], iter(self.network.outputs)
        for target in self.targets:
            own = [next(outputs) for _ in output_sizes(target)]
            layers += [own[0]] * len(own)
        return Forward(self.network, self.encoder.groups, layers)

    @cached_property
    def labels(self) -> dict[str, pa.Array]:
        """Each discrete target's classes in their original type, and each basket's items."""
        labels = {
            target.name: states_as(target.coding.states, target.label_type)
            for target in self.targets
            if isinstance(target.coding, StateCoding)
        }
        for name, numbers, _, is_basket in self.predictions:
            origins = [o for i in numbers if isinstance(o := self.targets[i].origin, Nested)]
            if is_basket:
                labels[name] = states_as([o.item for o in origins], origins[0].key_type)
        return labels

    def answers(
        self, bound: Sequence[Values], threads: int | None = None, *, spreads: bool = True
    ) -> tuple[list[Answer], NDArray[np.bool_]]:
        """An answer per target, and the encoder's flags, for columns from `encoder.bind`.

        Without `spreads` it is quicker, and a quantity's `stdev` is meaningless.
        """
        forward = self._forward if spreads else self._forward_without_spreads
        nodes, flagged = self._nodes(forward, bound, threads)
        return list(self._decoded(nodes)), flagged

    def measured(self, bound: Sequence[Values], threads: int | None = None) -> dict[str, Floats]:
        return self._measures_in(self._nodes(self._forward, bound, threads)[0])

    def _measures_in(self, nodes: Floats) -> dict[str, Floats]:
        return dict(zip(self.measures, nodes[len(nodes) - len(self.measures) :], strict=True))

    def _nodes(
        self, forward: Forward, bound: Sequence[Values], threads: int | None
    ) -> tuple[Floats, NDArray[np.bool_]]:
        n_cases, block = len(bound[0]), max(1024, _FIELDS_PER_BLOCK // len(bound))
        block = min(block, max(256, _WORK_PER_BLOCK // self._n_weights))

        def score(values: Sequence[Values]) -> tuple[Floats, NDArray[np.bool_]]:
            fields, flagged = self.encoder.fields(values)
            return forward(fields), flagged

        if n_cases <= block // 2:
            nodes, flagged = score(bound)
        else:
            # An even number of equal blocks keeps two threads busy to the end.
            block = -(-n_cases // (2 * -(-n_cases // (2 * block))))
            parts = [[v[i : i + block] for v in bound] for i in range(0, n_cases, block)]
            scored = map_on_threads(score, parts, threads)
            nodes, flagged = (np.hstack(each) for each in zip(*scored, strict=True))
        return nodes, flagged

    def _decoded(self, nodes: Floats) -> Iterator[Answer]:
        row = 0
        for target in self.targets:
            own = nodes[row : row + sum(output_sizes(target))]
            row += len(own)
            if isinstance(target.coding, NumberCoding):
                coding = target.coding
                yield Quantity(own[0] * coding.scale + coding.centre, own[1] * coding.scale)
            else:
                yield Classes(
                    (own if len(own) > 1 or self.clusters else np.vstack([1 - own, own])).T
                )

    def added_names(self, source_names: Sequence[str], prefix: str = "") -> list[str]:
        """The names of the prediction columns, having checked that a source leaves them free."""
        names = [prefix + name for each in self.predictions for name in each.names]
        names += [prefix + name for name in (*self.measures, WARNINGS)]
        check_free(names, source_names)
        return names

    def predict(
        self,
        table: pa.Table,
        prefix: str = "",
        threads: int | None = None,
        nested: Mapping[str, pa.Table] | None = None,
    ) -> pa.Table:
        """`table` with the predictions added."""
        source_names = table.schema.names
        names = self.added_names(source_names, prefix)
        cases = self.completed(table, nested)
        nodes, flagged = self._nodes(self._forward, self.encoder.bind(cases), threads)
        answers, added = list(self._decoded(nodes)), list[Any]()
        for prediction in self.predictions:
            own = [answers[number] for number in prediction.targets]
            if isinstance(own[0], Quantity):
                added += own[0]
            elif prediction.is_basket:
                added += self._next_item(prediction, own, cases)
            else:
                coding, states = self.targets[prediction.targets[0]].coding, own[0].probabilities
                assert isinstance(coding, StateCoding)
                chosen = coding.chosen(states)
                label = self.labels[prediction.name].take(chosen)
                added.append(label)
                if not self.clusters:
                    added += [states[np.arange(len(chosen)), chosen], *states.T]
        added += [*self._measures_in(nodes).values(), self.warnings(flagged)]
        return pa.Table.from_arrays([*table.columns, *added], names=[*source_names, *names])

    def _next_item(self, prediction: Prediction, answers: list[Any], cases: pa.Table) -> list[Any]:
        """The likeliest item that the case lacks, its probability, and every item's."""
        items = np.array([answer.probabilities[:, 1] for answer in answers])
        owned = [cases[item.name].to_numpy() for item in self.owned_items(prediction)]
        open_items = np.where(owned, -1.0, items) if owned else items
        best = open_items.max(0)
        winner = pa.array(open_items.argmax(0), mask=best < 0)
        return [self.labels[prediction.name].take(winner), pa.array(best, mask=best < 0), *items]

    def warnings(self, flagged: NDArray[np.bool_]) -> pa.Array:
        """The flagged columns' names, in source order. Each distinct pattern is worded once."""
        rows = np.flatnonzero(flagged.any(axis=0))
        if not len(rows):
            return pa.nulls(flagged.shape[1], pa.string())
        names = [column.name for column in self.encoder.flagged_columns]
        order = [self.encoder.places[column.name] for column in self.encoder.columns]
        packed = np.ascontiguousarray(np.packbits(flagged[:, rows][order], axis=0).T)
        _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        texts = [", ".join(names[i] for i in order if flagged[i, row]) for row in rows[first]]
        places = np.full(flagged.shape[1], len(texts))
        places[rows] = pattern
        return pa.array([*texts, None], pa.string()).take(places)

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns, "network": self.network, "outputs": self.outputs}

    def __repr__(self) -> str:
        return (
            f"Model({listed(target.name for target in self.targets)} from "
            f"{len(self.encoder.columns)} columns, {self.network.n_weights:,} weights)"
        )
