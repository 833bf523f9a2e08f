"""What every family is given and returns, and the settings that they all have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.coding import ENCODINGS, fit_columns, tamed
from neuromine.cases.columns import Column, StateCoding
from neuromine.cases.encoder import Encoder, encode_targets
from neuromine.cases.roles import Roles
from neuromine.cases.splits import dealt, dealt_by_entity, shuffled
from neuromine.cases.values import Values
from neuromine.model import Model
from neuromine.network.layers import Floats, Network
from neuromine.settings import AUTO, Amount, OneOf, Whole, declared, setting
from neuromine.training.history import History, Report
from neuromine.training.objective import Cases


class Seed(Whole):
    def holds(self, value: Any) -> bool:
        return isinstance(value, np.random.RandomState) or super().holds(value)


@dataclass(frozen=True)
class Lesson:
    """Training rows, encoded and shuffled, with the columns that they came from."""

    columns: tuple[Column, ...]
    encoder: Encoder
    targets: Sequence[Column]
    cases: Cases
    seed: int
    entities: Values | None = None  # what each case belongs to, if rows come in groups

    def positions(self) -> list[Floats]:
        """Ways to spread the cases over 0 to 1 so that a range is a fair test; the best first."""
        strata = np.zeros(len(self.cases))
        for target, answers in reversed(list(zip(self.targets, self.cases.targets, strict=True))):
            if isinstance(target.coding, StateCoding):
                strata = np.nan_to_num(answers, nan=-1.0)
        grouped = [] if self.entities is None else [dealt_by_entity(self.entities, self.seed)]
        return [*grouped, dealt(strata)]


class Fitted(NamedTuple):
    model: Model
    history: History


@dataclass(eq=False, repr=False, kw_only=True)
class Family:
    """A way to train. Its fields are its settings, and `train` is all that it must add."""

    encoding: str = setting(
        AUTO,
        OneOf(ENCODINGS),
        "How numbers are scaled. auto is a z-score that wild values cannot upset.",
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

    def check_settings(self) -> None:
        for name, declaration in declared(self).items():
            declaration.check(getattr(self, name))

    def prepare(self, table: pa.Table, roles: Roles, weights: Floats | None = None) -> Lesson:
        """Fit the encoder to rows that each have a target, and encode them.

        The rows are first put in an order that depends only on what they hold. Everything after
        that, down to the rounding of sums, is then the same however they arrived.
        """
        self.check_settings()
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = (seed or np.random).randint(2**31)
        used = roles.used(table)
        if weights is not None and np.ptp(weights) > 0:
            used.append(pa.array(weights))
        order = shuffled(used, len(table), int(seed))
        table = pc.take(table, order, boundscheck=False)
        columns = fit_columns(table, roles, self.encoding, self.threads)
        encoder = Encoder(tuple(column for column in columns if column.role == "input"))
        targets = [column for column in columns if column.role == "target"]
        weights = np.ones(len(table)) if weights is None else weights[order]
        cases = Cases(
            fields=encoder.fields(encoder.bind(table))[0],
            groups=encoder.groups,
            targets=tamed(targets, encode_targets(targets, [table[t.name] for t in targets])),
            weights=weights / weights.mean(),
        )
        entities = table[roles.group[0]] if roles.group else None
        return Lesson(columns, encoder, targets, cases, int(seed), entities)

    def learn(self, lesson: Lesson, report: Report = lambda _: None) -> Fitted:
        network, history = self.train(lesson, report)
        return Fitted(Model(lesson.columns, network), history)
