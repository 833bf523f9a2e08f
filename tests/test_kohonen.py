"""The Kohonen map, against its equations in plain NumPy and data whose structure is known."""

import datetime

import numpy as np
import pandas as pd
import pytest
from animals import ANIMALS
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import scale

from neuromine import KohonenMap, NeuromineError
from neuromine.families.kohonen.grid import Grid
from neuromine.families.kohonen.learning import Schedule, train_map
from neuromine.families.kohonen.rules import Won, batch_step, online_steps
from neuromine.families.registry import algorithm_named

GRIDS = [Grid(5, 7), Grid(9, 4, False), Grid(1, 6), Grid(6, 1), Grid(2, 2, False)]
MODES = pytest.mark.parametrize("mode", ["batch", "online"])


def places_of(grid):
    return np.array(
        [
            (c + r % 2 / 2, r * 3**0.5 / 2) if grid.hexagonal else (c, r)
            for r in range(grid.rows)
            for c in range(grid.columns)
        ]
    )


def bells(grid, radius):
    return np.exp(-cdist(places_of(grid), places_of(grid), "sqeuclidean") / (2 * radius**2))


def rows_and_units(grid, depth):
    random = np.random.default_rng(depth)
    return random.normal(size=(200, depth)).astype("f4"), random.normal(size=(len(grid), depth))


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_sides(grid):
    expected = np.argwhere(np.triu(np.isclose(cdist(places_of(grid), places_of(grid)), 1)))
    assert sorted(grid.sides.tolist()) == expected.tolist()


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_the_batch_rule(grid):
    x, units = rows_and_units(grid, 5)
    weights = np.linspace(0.1, 3, len(x))
    h = bells(grid, 1.3)[:, cdist(x, units).argmin(axis=1)] * weights
    found = batch_step(units, grid, Won.by(units, x, weights, 2).sums, 1.3)
    np.testing.assert_allclose(found, h @ x / h.sum(axis=1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize("depth", [1, 6])
@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_the_online_rule(grid, depth):
    x, units = rows_and_units(grid, depth)
    order, radii, rates = np.arange(60)[::-1] * 3, np.linspace(4, 2.5, 60), np.full(60, 0.03)
    found, total = online_steps(units, grid, x, order, radii, rates)
    for row, radius, rate in zip(x[order], radii, rates, strict=True):
        distances = np.linalg.norm(row - units, axis=1)
        units = units + rate * bells(grid, radius)[distances.argmin(), :, None] * (row - units)
        total -= distances.min()
    np.testing.assert_allclose(found, units, atol=1e-5)
    assert abs(total) < 1e-3


def test_the_online_rule_skips_only_what_is_negligible():
    grid = Grid(30, 9)
    x, units = rows_and_units(grid, 3)
    for row in range(30):
        found, _ = online_steps(units, grid, x, np.array([row]), np.array([1.5]), np.array([1.0]))
        h = bells(grid, 1.5)[cdist(x[[row]], units).argmin()]
        np.testing.assert_allclose((found - units)[:, 0] / (x[row] - units)[:, 0], h, atol=0.003)


@MODES
def test_a_chain_orders_itself_along_a_line(mode):
    x = np.random.default_rng(0).uniform(1000, 1001, (2000, 1)).astype("f4")
    units = train_map(x, (1, 10), schedule=Schedule(mode, final_radius=0.3)).weights[:, 0]
    np.testing.assert_allclose(units, 1000.05 + np.arange(10) / 10, atol=0.04)


@MODES
@pytest.mark.parametrize("grid", ["hexagonal", "rectangular"])
def test_its_errors_and_winners(mode, grid):
    x = scale(load_wine().data)
    found = KohonenMap(shape=(5, 6), grid=grid, mode=mode, encoding="none", random_state=0).fit(x)
    distances = cdist(x, found.weights_.reshape(30, -1))
    first, second = distances.argsort(axis=1).T[:2]
    places = places_of(Grid(5, 6, grid == "hexagonal"))
    apart = np.linalg.norm(places[first] - places[second], axis=1) > 1.42
    assert found.winners(x).tolist() == first.tolist()
    assert found.labels_.tolist() == found.segments_.ravel()[first].tolist()
    assert found.quantization_error(x) == pytest.approx(distances.min(axis=1).mean())
    assert found.topographic_error(x) == pytest.approx(apart.mean())
    assert apart.mean() < 0.15


@MODES
def test_as_the_neighbourhood_vanishes_it_becomes_k_means(mode):
    x = np.random.default_rng(0).normal(size=(1500, 4))
    found = KohonenMap(shape=(5, 6), mode=mode, final_radius=0.1, encoding="none", random_state=0)
    free = KMeans(30, random_state=0).fit(x).transform(x).min(axis=1).mean()
    assert found.fit(x).quantization_error(x) == pytest.approx(free, rel=0.03)


def test_the_size_follows_the_data():
    x = np.random.default_rng(0).normal(size=(900, 2))
    wide, round_ = (KohonenMap(encoding="none", grid="rectangular").fit(x * [s, 1]) for s in (5, 1))
    assert (wide.shape_, round_.shape_) == ((9, 16), (12, 12))


@MODES
@pytest.mark.parametrize("count", [2, 3, 5, 7])
def test_segments_are_the_planted_clusters_by_size(mode, count):
    x, y = make_blobs([100 + 40 * n for n in range(count)], 8, random_state=count)
    found = KohonenMap(mode=mode, random_state=0).fit(x)
    assert found.labels_.tolist() == (count - 1 - y).tolist()


def test_segments_can_be_set_and_rival_k_means():
    x = scale(load_wine().data)
    ours = KohonenMap(segments=3, random_state=0).fit(x).labels_
    assert adjusted_rand_score(ours, KMeans(3, n_init=5, random_state=0).fit_predict(x)) > 0.85
    few = KohonenMap(segments=5).fit([[0], [1]] * 9)
    assert few.labels_.max() == 1
    assert "too few units" in few.history_.notes[-1]


def test_a_few_outliers_do_not_hide_the_clusters():
    x, y = make_blobs(900, 4, centers=3, random_state=1)
    x[:5] = 150 + x[:5]
    assert adjusted_rand_score(y[5:], KohonenMap(random_state=0).fit(x).labels_[5:]) > 0.95


@MODES
def test_birds_hunters_and_grazers_have_regions_of_their_own(mode):
    x, kinds = ANIMALS.drop(["animal", "kind"]), np.array(ANIMALS["kind"])
    found = KohonenMap(shape=(10, 10), mode=mode, random_state=0).fit(x)
    coded = found.model_.encoder.transform(x)
    regions = kinds[cdist(found.weights_.reshape(100, -1), coded).argmin(axis=1)]
    touching = cdist(places_of(Grid(10, 10)), places_of(Grid(10, 10))) < 1.1
    assert connected_components(touching & (regions[:, None] == regions))[0] == 3
    assert found.history_.chosen["holds_rows"]


@MODES
def test_distance_finds_rows_whose_values_are_ordinary_but_do_not_go_together(mode):
    random = np.random.default_rng(0)
    turn = random.uniform(0, 6, 3000)
    x = np.column_stack([np.cos(turn), np.sin(turn), turn, np.cos(2 * turn)])
    x += random.normal(0, 0.05, x.shape)
    x[:30] = random.permuted(x, axis=0)[:30]
    found = KohonenMap(mode=mode, random_state=0).fit(x)
    assert roc_auc_score(np.arange(3000) < 30, found.distance(x)) > 0.97
    assert "holds_rows" not in found.history_.chosen


@MODES
def test_threads_change_nothing_and_weights_count(mode):
    x = np.random.default_rng(0).random((9000, 2))
    weights = np.where(x[:, 0] < 0.2, 16, 1)
    one, two = (
        KohonenMap(shape=(6, 6), mode=mode, threads=n, random_state=0).fit(x, None, weights)
        for n in (1, 2)
    )
    assert (one.weights_ == two.weights_).all()
    assert len(set(one.winners(x[weights > 1]))) > 18


@MODES
def test_short_of_time_the_neighbourhood_still_shrinks(mode):
    x = np.random.default_rng(0).random((2000, 2))
    usual = KohonenMap(mode=mode, random_state=0).fit(x)
    hurried = KohonenMap(mode=mode, epochs=10**6, max_seconds=0.5, random_state=0).fit(x)
    assert "cap of 0.5 s" in hurried.history_.notes[-1]
    assert hurried.quantization_error(x) < 1.5 * usual.quantization_error(x)


@MODES
def test_it_follows_new_rows_and_keeps_its_segments(mode):
    x, y = make_blobs([700, 500, 300], 3, random_state=3)
    found = KohonenMap(mode=mode, random_state=0).fit(x)
    moved, segments = x[y == 1] + 2, found.segments_
    before = found.quantization_error(moved), found.quantization_error(x[y != 1])
    found.partial_fit(moved)
    assert found.quantization_error(moved) < 0.7 * before[0]
    assert found.quantization_error(x[y != 1]) < 1.1 * before[1]
    assert (found.segments_ == segments).all()
    assert found.predict(x).tolist() == y.tolist()


def test_a_date_is_only_earlier_or_later():
    days = [datetime.date(2000, 1, 1) + datetime.timedelta(int(n**1.5)) for n in range(200)]
    found = KohonenMap().fit(pd.DataFrame({"born": days, "cars": [0, 1, 3, 1] * 50}))
    assert found.model_.encoder.labels == ("born", "cars")


def test_a_row_is_not_unusual_for_being_new():
    rows = pd.DataFrame({"day": pd.date_range("2020", periods=200), "cars": [0, 1, 3, 1] * 50})
    found, last = KohonenMap(random_state=0).fit(rows), rows["day"].max()
    latest, later = (rows.assign(day=last + pd.Timedelta(days=days)) for days in (0, 100))
    assert found.distance(later) == pytest.approx(found.distance(latest))


def test_unscaled_numbers():
    x = np.random.default_rng(0).random((500, 2))
    near, far = (KohonenMap(encoding="none", random_state=0).fit(x + s) for s in (0, 1e10))
    assert far.quantization_error(x + 1e10) == pytest.approx(near.quantization_error(x), rel=0.1)
    for size in (1e40, 1e-12):
        with pytest.raises(NeuromineError, match='"x1", spans'):
            KohonenMap(encoding="none").fit(x * [size, 2 * size])


def test_a_tree_cannot_choose_inputs_without_a_target():
    with pytest.raises(NeuromineError, match="this algorithm takes none"):
        KohonenMap(inputs="tree").fit(np.eye(5))


def test_the_shape_setting():
    kohonen = algorithm_named("kohonen")
    assert {kohonen.configured({"shape": s}).shape for s in ("4,6", "4 x 6", "(4, 6)")} == {(4, 6)}
    for wrong in ("7", "0,3", "1,1", "200,200", "big", (2.5, 3), 5):
        with pytest.raises(NeuromineError, match="rows and columns"):
            kohonen.configured({"shape": wrong})


def test_repeated_rows_can_be_copied_but_a_tight_cluster_is_not():
    twice = np.tile([[48_211.0, 31], [9_034, 64], [77_560, 45], [23_918, 22]], (2, 1))
    assert KohonenMap(shape=(8, 8), random_state=0).fit(twice).history_.chosen["holds_rows"]
    random = np.random.default_rng(0)
    tight = random.normal(0, 0.2, (400, 2)) + random.choice([0, 5], (400, 1))
    assert "holds_rows" not in KohonenMap(random_state=0).fit(tight).history_.chosen
