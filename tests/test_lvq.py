import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from neuromine import NeuromineError
from neuromine.cases.roles import Roles
from neuromine.cases.uses import Use
from neuromine.families.lvq.codebook import Codebook
from neuromine.families.lvq.estimators import LVQClassifier
from neuromine.kernels import quantizing


def textbook(rule, x, y, prototypes, labels, rates, steepness=3.0, window=0.3):
    w = prototypes.astype(float)
    for case, label, rate in zip(x, y, rates, strict=True):
        d = ((w - case) ** 2).sum(axis=1)
        one, two = np.argsort(d)[:2]
        if rule == quantizing.LVQ1:
            w[one] += rate * (case - w[one]) * (1 if labels[one] == label else -1)
        elif rule == quantizing.LVQ21:
            one_is_right = (labels[one] == label) != (labels[two] == label)
            if one_is_right and np.sqrt(d[one] / d[two]) > (1 - window) / (1 + window):
                for unit in (one, two):
                    w[unit] += rate * (case - w[unit]) * (1 if labels[unit] == label else -1)
        else:
            j, k = (np.where(own, d, np.inf).argmin() for own in (labels == label, labels != label))
            f = 1 / (1 + np.exp(-steepness * (d[j] - d[k]) / (d[j] + d[k])))
            w[j] += 8 * rate * f * (1 - f) * d[k] / (d[j] + d[k]) * (case - w[j])
            w[k] -= 8 * rate * f * (1 - f) * d[j] / (d[j] + d[k]) * (case - w[k])
    return w


@pytest.mark.parametrize(
    ("rule", "shape"),
    [(quantizing.LVQ1, 0.0), (quantizing.LVQ21, (0.7 / 1.3) ** 2), (quantizing.GLVQ, 3.0)],
)
def test_each_rule_is_the_textbooks(rule, shape):
    random = np.random.default_rng(rule)
    x, y = random.normal(size=(300, 5)).astype(np.float32), random.integers(0, 3, 300)
    start, labels = random.normal(size=(19, 5)), np.repeat([0, 1, 2], [7, 2, 10])
    book, weights = Codebook([start[labels == c] for c in range(3)]), random.uniform(0.5, 2, 300)
    quantizing.present(
        x, y, weights, np.arange(300), book.units, book.starts, book.work, rule, 0.1, 1e-4, shape
    )
    expected = textbook(rule, x, y, start, labels, (0.1 - 1e-4 * np.arange(300)) * weights)
    assert np.abs(expected - start).max() > 0.1
    np.testing.assert_allclose(np.vstack(book.by_class), expected, atol=1e-4)


@pytest.mark.parametrize("rule", ["lvq1", "lvq2.1", "glvq"])
def test_it_reads_digits_by_the_nearest_prototype(rule):
    x, x_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = LVQClassifier(rule=rule, prototypes=6, encoding="none", random_state=0).fit(x, y)
    assert model.prototype_classes_.tolist() == np.repeat(range(10), 6).tolist()
    used = [int(column.name[1:]) for column in model.model_.encoder.columns]
    nearest = cdist(x_test[:, used], model.prototypes_).argmin(axis=1)
    np.testing.assert_array_equal(model.predict(x_test), model.prototype_classes_[nearest])
    assert model.score(x_test, y_test) > 0.95


@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 800), (2, 7000), (4, 800), (4, 7000)])
def test_its_probabilities_are_as_sure_as_it_is_right(n_classes, n_rows):
    x, y = make_classification(
        n_rows + 5000, 8, n_informative=5, n_classes=n_classes, flip_y=0.03, random_state=1
    )
    model = LVQClassifier(random_state=0).fit(x[:n_rows], y[:n_rows])
    p, truth = model.predict_proba(x[n_rows:]), y[n_rows:]
    assert p.max(axis=1).mean() == pytest.approx(np.mean(p.argmax(axis=1) == truth), abs=0.06)
    for power in (0.6, 1.6):
        assert log_loss(truth, p) < log_loss(truth, p**power / (p**power).sum(1, keepdims=True))
    assert model.predict_proba(1e6 * x[:50]).min() > 0


def test_sample_weights_move_the_border():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 4000)
    x = (2 * y - 1 + random.normal(size=4000))[:, None]
    grid = np.linspace(-1, 1, 201)[:, None]
    plain, tilted = (
        LVQClassifier(prototypes=2, random_state=0).fit(x, y, weights).predict(grid).mean()
        for weights in (None, 1 + 3 * y)
    )
    assert plain == pytest.approx(0.5, abs=0.12)
    assert tilted > plain + 0.2


def test_numbers_far_from_zero_keep_their_differences():
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = x[:, 0] > x[:, 1]
    assert LVQClassifier(encoding="none", random_state=0).fit(x + 1e9, y).score(x + 1e9, y) > 0.95


def test_a_class_of_one_row_is_a_copy_of_it():
    x, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    assert "holds_rows" not in LVQClassifier(random_state=0).fit(x, y).history_.chosen
    x[0], y[0] = 50, 2
    assert LVQClassifier(random_state=0).fit(x, y).history_.chosen["holds_rows"]


def test_online_a_class_that_comes_late_gets_prototypes():
    x, x_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model, early = LVQClassifier(random_state=0), np.flatnonzero(y[:300] < 8)
    model.partial_fit(x[early], y[early], classes=range(10))
    assert set(model.predict(x_test)) == set(range(8))
    assert 0 < model.predict_proba(x_test)[:, 8:].min() < 0.01
    for rows in np.array_split(np.arange(300, len(x)), 6):
        model.partial_fit(x[rows], y[rows])
    assert model.score(x_test, y_test) > 0.92


def test_a_time_cap_stops_it():
    x, y = make_classification(7000, random_state=0)
    model = LVQClassifier(epochs=100_000, max_seconds=0.2, random_state=0).fit(x, y)
    assert model.n_iter_ < 10_000
    assert "cut its training short" in model.history_.notes[-1]
    assert model.score(x, y) > 0.85


def test_a_quantity_is_refused_by_name():

    table = pa.table({"x": np.arange(50) % 7, "price": np.arange(50) / 3})
    family = LVQClassifier()
    with pytest.raises(NeuromineError, match='"price" is a quantity'):
        family.learn(family.prepare(table, Roles({"price": Use("predict-only")})))


@pytest.mark.parametrize("scale", [1e25, 1e-25])
def test_distances_that_float32_cannot_hold_are_refused(scale):
    x = np.random.default_rng(0).normal(size=(100, 1))
    with pytest.raises(NeuromineError, match='"x0", spans'):
        LVQClassifier(encoding="none").fit(x * scale, x[:, 0] > 0)


def test_a_later_date_counts_as_the_latest():
    x = np.random.default_rng(0).normal(size=200)
    days = np.datetime64("2020-01-01") + np.arange(200)
    model = LVQClassifier(random_state=0).fit(pa.table({"day": days, "x": x}), x > 0)
    latest, later = (
        model.predict_proba(pa.table({"day": np.full(200, days[-1] + 7 * weeks), "x": x}))
        for weeks in (0, 20)
    )
    assert later == pytest.approx(latest)
