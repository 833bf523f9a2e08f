"""What every family is given and returns, and the settings that they all have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.coding import ENCODINGS, fit_columns, tamed
from neuromine.cases.columns import Column
from neuromine.cases.encoder import Encoder, encode_targets
from neuromine.cases.roles import Assigned, Roles, assign_roles, used_values
from neuromine.cases.series import by_series
from neuromine.cases.splits import shuffled
from neuromine.cases.strength import strongest_inputs
from neuromine.cases.tables import MOST_COLUMNS
from neuromine.cases.values import Values
from neuromine.errors import NeuromineError
from neuromine.families import online, subnetworks
from neuromine.families.autoregression import Remainder, own_lag
from neuromine.families.clusters import ROWS_COUNTED, cluster_column, cluster_counts
from neuromine.families.lesson import Lesson
from neuromine.families.tree import choice
from neuromine.families.tunable import Tunable
from neuromine.model import Model, memory_columns
from neuromine.network.layers import Floats, Integers, Network
from neuromine.settings import AUTO, Amount, OneOf, Whole, declared, setting
from neuromine.training.blame import Blame
from neuromine.training.history import History, Progress, Report
from neuromine.training.objective import Cases

# With shorter columns, threads would spend their time handing the interpreter to each other.
_ROWS_FOR_THREADS = 50_000


class Seed(Whole):
    def holds(self, value: Any) -> bool:
        return isinstance(value, np.random.RandomState) or super().holds(value)


@dataclass(frozen=True)
class Fraction(Amount):
    """Up to and including 1."""

    def holds(self, value: Any) -> bool:
        return super().holds(value) and value <= 1

    def __str__(self) -> str:
        return "a number from 0 to 1" if self.zero else "a number above 0, up to 1"


def unless_auto(value: Any, automatic: Any = None) -> Any:
    return automatic if value == AUTO else value


class Fitted(NamedTuple):
    model: Model
    history: History


@dataclass(eq=False, repr=False, kw_only=True)
class Family:
    """A way to train. Its fields are its settings, and `train` is all that it must add.

    One that `clusters` takes no target. Its network's first output has a node for each cluster, and
    the highest wins; a last node may be labelled `NO_CLUSTER`. Its second is named "distance".

    One with an `order` is given `Lesson.series`, and the rows that have no target. With "time" it
    may return context units; with "episodes" it is tested on other series, and not on later rows.

    One that has `train_on` learns online. Of its settings, an update may change only those that
    are `adjustable`: the rest are built into the model.
    """

    clusters: ClassVar[bool] = False
    order: ClassVar[str] = ""
    rows_counted: ClassVar[int] = ROWS_COUNTED  # for the sizes of its clusters
    with_a_target: ClassVar[str] = ""  # what to use instead, if it `clusters`
    kept_whole: ClassVar[tuple[str, ...]] = ()  # settings that may name a file; see `Job`
    naming_columns: ClassVar[tuple[str, ...]] = ()  # settings whose column is then no input
    prunable: ClassVar[bool] = False  # whether `shrink` can cut its network, and train that on
    trains_in_sql: ClassVar[bool] = False
    tunable: ClassVar[Tunable] = Tunable()
    adjustable: ClassVar[tuple[str, ...]] = (
        "epochs", "learning_rate", "max_seconds", "threads", "random_state",
    )  # fmt: skip

    encoding: str = setting(
        AUTO,
        OneOf(ENCODINGS),
        "How numbers are scaled. auto is a z-score that wild values cannot upset.",
    )
    inputs: str = setting(
        "all",
        OneOf(("all", "tree")),
        "tree learns only from the columns that a decision tree finds a use for, and those named "
        "as inputs.",
    )
    max_inputs: int = setting(
        500, Whole(1, MOST_COLUMNS), "The most input columns. Past it, the weakest are left out."
    )
    max_seconds: float | None = setting(
        None, Amount(zero=False), "A cap on the time spent learning. The best weights are kept."
    )
    threads: int | None = setting(
        None, Whole(1, 1024), "How many cores to use; all by default. It never changes a result."
    )
    random_state: Any = setting(None, Seed(0, 2**32 - 1), "The seed.")

    def train(self, lesson: Lesson, report: Report) -> tuple[Network, History]:
        raise TypeError(f"{type(self).__name__} is not a family that can be trained.")

    def train_on(self, model: Model, lesson: Lesson, report: Report) -> tuple[Network, History]:
        """Carry a model of this family forward on new rows, coded as its own were.

        There may be only one row, and a class may have had none yet.
        """
        raise NeuromineError("This algorithm cannot learn online. Train it again on all the rows.")

    @property
    def learns_online(self) -> bool:
        return type(self).train_on is not Family.train_on

    @property
    def streams(self) -> bool:
        """Whether, as it is set, `train` learns from all of a `Lesson.stream`."""
        return False

    @property
    def streams_in_order(self) -> bool:
        """Whether it must see the rows one after another, which only a `Spill` can show it."""
        return False

    @property
    def blame(self) -> Blame:
        """What it was asked to minimise."""
        return Blame()

    @property
    def error_measure(self) -> object:
        """Two trainings' errors, step by step, can be compared if this is equal."""
        return type(self), self.blame

    def judging_weights(
        self, targets: Sequence[Column], table: pa.Table, roles: Roles
    ) -> Floats | None:
        """How much it was asked to make each of these rows count; None if they count alike."""
        return None

    def needs_every_row(self, history: History) -> bool:
        """Whether the model would be incomplete without its holdout, and so learns that too."""
        return False

    def row_weights(self, table: pa.Table) -> Floats:
        """How much each row counts, by what it holds."""
        return np.ones(len(table))

    def weighed(self, lesson: Lesson) -> Lesson:
        """With the weights that follow from the targets."""
        return lesson

    def code(self, table: pa.Table, assigned: Sequence[Assigned]) -> tuple[Column, ...]:
        """The columns, with their codings."""
        return fit_columns(table, assigned, self.encoding, self._threads_for(table))

    def _threads_for(self, table: pa.Table) -> int | None:
        return self.threads if len(table) >= _ROWS_FOR_THREADS else 1

    def parts(self, lesson: Lesson) -> list[subnetworks.Part]:
        """Which targets share a network. `train` is called once for each part."""
        return subnetworks.parts_of(lesson)

    def targets_to_test(self, table: pa.Table, roles: Roles) -> pa.Table:
        """The rows, with the answers that they are to be scored against."""
        return table

    def resized(self, sizes: Sequence[int]) -> dict[str, Any]:
        """The settings that give it hidden layers of these sizes."""
        name = self.tunable.layers
        return {name: sizes[0] if isinstance(declared(self)[name].domain, Whole) else tuple(sizes)}

    def check_settings(self) -> None:
        for name, declaration in declared(self).items():
            declaration.check(getattr(self, name))
        if self.clusters and self.inputs == "tree":
            raise NeuromineError(
                "inputs=tree chooses columns by a target, and this algorithm takes none. "
                "Use --ignore."
            )

    def prepare(self, table: pa.Table, roles: Roles, weights: Floats | None = None) -> Lesson:
        """Fit the encoder to rows that each have a target, and encode them.

        The rows are first put in an order that depends only on what they hold. Everything after
        that, down to the rounding of sums, is then the same however they arrived.
        """
        self.check_settings()
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = (seed or np.random).randint(2**31)
        if isinstance(roles, online.Settled):
            used = [*roles.used(table), *(table[name] for name in filter(None, [roles.group]))]
        else:
            assigned = assign_roles(table, roles, self._threads_for(table))
            used = used_values(table, assigned, roles.group)
        if weights is not None and np.ptp(weights) > 0:
            used.append(pa.array(weights))
        series = None
        if self.order and roles.series:
            order, series = by_series(table, roles.series, int(seed))
        else:
            order = self.row_order(used, len(table), int(seed))
        table = pc.take(table, order, boundscheck=False)
        settled = isinstance(roles, online.Settled)
        columns = (
            roles.columns
            if isinstance(roles, online.Settled)
            else self._columns(table, assigned, roles)
        )
        encoder = Encoder(tuple(column for column in columns if column.role == "input"))
        targets = [column for column in columns if column.role == "target"]
        weights = np.ones(len(table)) if weights is None else weights[order]
        if settled:
            answers = online.checked_answers(targets, table)
            columns = online.with_ranges_of(table, columns)
        else:
            answers = tamed(targets, encode_targets(targets, [table[t.name] for t in targets]))
        cases = Cases(
            fields=encoder.fields(encoder.bind(table))[0],
            groups=encoder.groups,
            targets=answers.reshape(len(targets), len(table)),
            weights=weights / weights.mean(),
        )
        entities = None if roles.group is None else table[roles.group]
        lesson = Lesson(
            columns,
            encoder,
            targets,
            cases,
            int(seed),
            entities,
            timeline=roles.series,
            series=series,
            places=order,
        )
        narrows = self.inputs == "tree" and not settled
        return choice.narrowed(lesson, roles, self.threads) if narrows else lesson

    def row_order(self, used: Sequence[Values], n_rows: int, seed: int) -> Integers:
        return shuffled(used, n_rows, seed)

    def _columns(
        self, table: pa.Table, assigned: Sequence[Assigned], roles: Roles
    ) -> tuple[Column, ...]:
        assigned = strongest_inputs(table, assigned, roles, self.max_inputs, self.threads)
        if isinstance(roles, online.Opening):
            return online.opening_columns(self.code, table, assigned, roles.classes)
        return self.code(table, assigned)

    def learn(self, lesson: Lesson, report: Report = lambda _: None) -> Fitted:
        if any(own_lag(lesson, target) for target in lesson.targets):
            remainder = Remainder(lesson)
            network, history = remainder.completed(*self._by_parts(remainder.lesson, report, None))
        else:
            network, history = self._by_parts(lesson, report, None)
        if self.inputs == "tree":
            history = replace(history, notes=(*choice.notes(lesson), *history.notes))
        columns = (*memory_columns(network, lesson.timeline), *lesson.columns)
        if self.clusters:
            counts = self._cluster_sizes(network, lesson, report)
            columns = (*columns, cluster_column(columns, network, counts))
        return Fitted(Model(columns, network), history)

    def _cluster_sizes(self, network: Network, lesson: Lesson, report: Report) -> Floats:
        return cluster_counts(network, lesson, self.rows_counted, report)

    def learn_on(
        self, model: Model, lesson: Lesson, rows_before: int, report: Report = lambda _: None
    ) -> Fitted:
        """`model`, which has learned `rows_before` rows, carried forward on a `Settled` lesson."""
        seed = (lesson.seed + rows_before) % 2**32
        lesson = replace(lesson, rows_before=rows_before, seed=seed)
        network, history = self._by_parts(lesson, report, model)
        columns = online.counted(lesson.columns, lesson.cases.targets)
        if model.clusters:
            counts = cluster_counts(network, lesson, self.rows_counted, report)
            clusters = cluster_column(columns, network, counts)
            columns = (*columns, online.with_earlier_rows(clusters, model.clusters))
        return Fitted(Model(columns, network, model.outputs), history)

    def _by_parts(
        self, lesson: Lesson, report: Report, model: Model | None
    ) -> tuple[Network, History]:
        parts = self.parts(lesson)
        if len(parts) <= 1 and all(part.seen.all() for part in parts):
            return self.train_on(model, lesson, report) if model else self.train(lesson, report)

        def tell(progress: Progress) -> None:
            done = (len(trained) + progress.share_done) / len(parts)
            report(progress._replace(activity="Training subnetworks", share_done=done))

        share, trained = 1 / len(parts), list[tuple[Network, History]]()
        family = replace(self, max_seconds=self.max_seconds and self.max_seconds * share)
        earlier = subnetworks.parted(model, parts) if model else []
        for number, part in enumerate(parts):
            own = subnetworks.lesson_for(part, lesson, share)
            if not earlier:
                trained.append(family.train(own, tell))
            elif len(own.cases):
                trained.append(family.train_on(earlier[number], own, tell))
            else:
                trained.append((earlier[number].network, History()))
        return subnetworks.joined(lesson, parts, trained)
