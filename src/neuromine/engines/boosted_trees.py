"""scikit-learn's boosted trees on the encoder's fields: the usual one to beat on a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.cases.values import Values
from neuromine.families import subnetworks
from neuromine.families.lesson import Lesson
from neuromine.insight.scores import without_skill
from neuromine.model import Answer, Classes, Quantity
from neuromine.network.layers import Floats
from neuromine.threads import thread_count

_MOST_ROUNDS, _RATE, _STOPPING_SHARE = 500, 0.1, 0.1
_MOST_STATES = 250  # scikit-learn takes 255
# Below this, threads cost more than they save, and the rows spent on stopping would be missed.
_MANY_ROWS = 100_000


class BoostedTrees:
    """Trees for each target, which see only the columns that the network may use for it."""

    def __init__(self, lesson: Lesson, threads: int | None) -> None:
        self.encoder = encoder = lesson.encoder
        self._threads = thread_count(threads) if len(lesson.cases) > _MANY_ROWS else 1
        features, stops = self._features(lesson.cases.fields), _stopping_rows(lesson)
        categorical = np.arange(features.shape[1]) >= encoder.n_plain
        self._fitted: dict[int, tuple[Any, Callable[[Floats], Answer]]] = {}
        for part in subnetworks.parts_of(lesson):
            seen = part.seen[encoder.field_owners]
            for number in part.targets:
                truth = lesson.cases.targets[number]
                rows = ~np.isnan(truth)
                given = features[np.ix_(rows, seen)], truth[rows], stops[rows], categorical[seen]
                with threadpool_limits(self._threads, "openmp"):
                    self._fitted[number] = seen, _fit(lesson.targets[number], *given)

    def _features(self, fields: Floats) -> Floats:
        """(cases, fields). A state is its rank by rows; the rarest and the new count as missing."""
        features = fields.T.copy()
        for place, shares in enumerate(self.encoder.groups, self.encoder.n_plain):
            ranks = np.r_[np.argsort(np.argsort(-shares, kind="stable")), _MOST_STATES]
            own = ranks[fields[place].astype(np.int64)]
            features[:, place] = np.where(own < _MOST_STATES, own, np.nan)
        return features

    def answers(self, bound: Sequence[Values]) -> tuple[list[Answer], Any]:
        fields, flagged = self.encoder.fields(bound)
        features, fitted = self._features(fields), sorted(self._fitted.items())
        with threadpool_limits(self._threads, "openmp"):
            return [answer(features[:, seen]) for _, (seen, answer) in fitted], flagged


def _stopping_rows(lesson: Lesson) -> Any:
    """Whole groups if there are enough of them, as for the network's own early stopping."""
    ways = [positions < _STOPPING_SHARE for positions in lesson.positions()]
    return next((rows for rows in ways if rows.any()), ways[-1])


def _fit(
    target: Column, x: Floats, y: Floats, stops: Any, categorical: Any
) -> Callable[[Floats], Answer]:
    coding = target.coding
    classes = isinstance(coding, StateCoding)
    if classes:
        stops = stops & np.isin(y, y[~stops])
    if len(np.unique(y[~stops])) < 2 or not stops.any():  # too few rows to learn from
        return lambda x: without_skill(target, len(x))
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    haste = 2 if len(y) > _MANY_ROWS else 1  # so many rows bear longer steps
    trees = kind(
        max_iter=_MOST_ROUNDS // haste,
        learning_rate=_RATE * haste,
        l2_regularization=1.0,
        categorical_features=categorical,
        early_stopping=True,
        random_state=0,
    ).fit(x[~stops], y[~stops], X_val=x[stops], y_val=y[stops])
    spread = 0.0 if classes else float(np.mean((trees.predict(x[stops]) - y[stops]) ** 2)) ** 0.5
    if len(y) <= _MANY_ROWS:
        rounds = max(1, int(np.argmax(trees.validation_score_)))
        trees.set_params(max_iter=rounds, early_stopping=False).fit(x, y)

    def answer(x: Floats) -> Answer:
        if isinstance(coding, NumberCoding):
            mean = trees.predict(x) * coding.scale + coding.centre
            return Quantity(mean, np.full(len(x), spread * coding.scale))
        assert isinstance(coding, StateCoding)
        probabilities = np.zeros((len(x), len(coding.states)))
        probabilities[:, trees.classes_.astype(np.int64)] = trees.predict_proba(x)
        return Classes(probabilities)

    return answer
