"""Decision trees: as models, as findings, and as a way to choose inputs."""

import json
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from agreement import agree_in_sql
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import neuromine
from neuromine.cases.roles import Roles
from neuromine.cases.uses import Use
from neuromine.cli import main
from neuromine.families.registry import ALGORITHMS
from neuromine.families.tree.family import Tree

REGIONS = ["Africa", "Asia", "Europe", "Pacific", "Polar", "West"]


@pytest.fixture
def mine():
    with neuromine.connect(":memory:") as connection:
        yield connection


def shops(n=2_000, seed=0):
    """`buys` follows the region and the humidity, and nothing else."""
    random = np.random.default_rng(seed)
    region, humidity = random.choice(REGIONS, n), random.integers(40, 100, n)
    likely = np.isin(region, ["Europe", "Pacific"]) & (humidity > 71)
    return pa.table(
        {
            "region": region,
            "humidity": humidity,
            "noise": random.normal(size=n),
            "colour": random.integers(0, 150, n).astype(str).astype(object) + "c",
            "buys": np.where(random.random(n) < np.where(likely, 0.9, 0.1), "yes", "no"),
        }
    )


def rules(found):
    return set(found.nodes["rule"].to_pylist()[1:])


@pytest.mark.parametrize("seed", range(3))
def test_it_grows_what_scikit_learn_grows(mine, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(500, 3))
    y = x[:, 0] * x[:, 1] + x[:, 2] + random.normal(size=500)
    x[random.random(x.shape) < 0.1] = np.nan
    table = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y}
    ours = {"max_leaves": 12, "min_leaf": 20, "validation": 0}
    theirs = {"max_leaf_nodes": 12, "min_samples_leaf": 20}
    model = mine.train("m", table, "y", algorithm="tree", holdout=0, **ours)
    expected = DecisionTreeRegressor(**theirs).fit(x, y).predict(x)
    np.testing.assert_allclose(model.predict(table)["predicted_y"], expected, atol=1e-9)

    classes = np.digitize(y, [-1, 1])
    cart = DecisionTreeClassifier(criterion="entropy", **theirs).fit(x, classes)
    found = mine.tree(table | {"y": classes}, "y", **ours)
    assert sorted(found.nodes["rows"].to_pylist()) == sorted(cart.tree_.n_node_samples)
    shares = found.inputs.sort_by("column")["share"]
    np.testing.assert_allclose(shares, cart.feature_importances_)


def test_pruning_is_scikit_learns():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 2))
    y = np.sin(2 * x[:, 0]) + x[:, 1] + random.normal(size=400)
    family = Tree(validation=0, min_leaf=10, random_state=0)
    table = pa.table({"a": x[:, 0], "b": x[:, 1], "y": y})
    whole = family.sized(family.prepare(table, Roles({"y": Use("predict-only")}))).nodes
    for price in (0.002, 0.01, 0.05, 1.0):
        cart = DecisionTreeRegressor(min_samples_leaf=10, ccp_alpha=price).fit(x, y / y.std())
        assert sorted(whole.pruned(price).rows) == sorted(cart.tree_.n_node_samples)


def test_it_finds_what_was_planted_and_no_more(mine):
    found = mine.tree(shops(), "buys")
    assert {"region in (Europe, Pacific)", "humidity < 71.5", "humidity >= 71.5"} < rules(found)
    assert set(found.inputs["column"].to_pylist()) == {"region", "humidity"}
    assert found.unused == ["noise", "colour"]
    assert len(found.nodes) == 5
    assert len(mine.tree(shops(), "buys", depth=1).nodes) == 3
    assert not len(mine.models())


def test_noise_gives_no_split(mine):
    sizes = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        y = random.normal(size=400) if seed % 2 else random.random(400) < 0.3
        table = shops(400, seed + 50).drop_columns("buys").append_column("y", pa.array(y))
        sizes.append(len(mine.tree(table, "y", seed=seed).nodes))
    assert sizes.count(1) >= 9

    model = mine.train("m", table, "y", algorithm="tree", holdout=0)
    mine.write("t", table)
    np.testing.assert_allclose(agree_in_sql(model)["predicted_y"], y.mean())
    np.testing.assert_allclose(model.predict(table)["stdev_y"], y.std(), rtol=0.01)


DAYS = np.datetime64("2011-01-01") + np.arange(1_100)
COUNT = np.arange(1_100)
SIZES = np.array(["S", "M", "L", "XL"])[COUNT % 4]


@pytest.mark.parametrize(
    ("x", "words", "y", "rule"),
    [
        (DAYS, "input", np.datetime64("2013-01-28") <= DAYS, "x >= 2013-01-28"),
        (DAYS, "input", ~np.is_busday(DAYS), "x's time of week >= Sat"),
        (DAYS[0] + COUNT.astype("m8[h]").astype("m8[us]"), "input", COUNT % 24 > 17,
         "x's time of day >= 17:30:00"),
        (COUNT % 24, "cyclical(24)", COUNT % 24 > 6, "x mod 24 >= 6.5"),
        (COUNT % 50 * 1000.0, "log", COUNT % 50 > 30, "x >= 30500"),
        (1.7e9 + COUNT % 9, "input none", COUNT % 9 > 3, "x >= 1700000003.5"),
        (pa.array(COUNT % 9, mask=COUNT % 5 == 0), "input", COUNT % 5 == 0, "x is NULL"),
        (pa.array(COUNT % 9, mask=COUNT % 5 == 0), "input", (COUNT % 5 == 0) | (COUNT % 9 > 6),
         "x >= 6.5 or NULL"),
        (pa.array(SIZES, mask=COUNT % 5 == 0), "input", COUNT % 5 == 0, "x is NULL"),
        (SIZES, "ordered(S, M, L, XL)", COUNT % 4 > 1, "x >= L"),
        (pa.array(SIZES, mask=COUNT % 5 == 0), "ordered(S, M, L, XL) unit",
         (COUNT % 4 > 1) & (COUNT % 5 > 0), "x < L or NULL"),
        (SIZES, "cyclical(S, M, L, XL)", COUNT % 4 > 2, "x >= XL"),
        (COUNT % 10, "ordered", COUNT % 10 > 6, "x >= 7"),
        (np.array(["a, b", "NULL", "c", "d"])[COUNT % 4], "input", COUNT % 4 < 2,
         'x in ("NULL", "a, b")'),
    ],
)  # fmt: skip
def test_a_rule_is_in_the_users_units_and_the_network_obeys_it(mine, x, words, y, rule):
    mine.write("t", pa.table({"x": x, "y": y}))
    found = mine.tree("t", "y", columns={"x": words})
    assert rule in rules(found)
    assert len(found.nodes) == 3
    model = mine.train("m", "t", "y", algorithm="tree", holdout=0, columns={"x": words})
    scored = agree_in_sql(model)
    assert scored["predicted_y"].equals(scored["y"])
    assert 0 < np.min(scored["probability_y_true"]) < np.max(scored["probability_y_true"]) < 1
    assert set(model.model.network.layers[2].labels) == rules(found)


def test_a_new_value_on_a_threshold_follows_the_rule(mine):
    x = np.arange(300) % 30 * 0.2
    model = mine.train("m", {"x": x, "y": x > 2.3}, "y", algorithm="tree")
    assert model.model.network.layers[1].labels == ("x >= 2.3",)
    mine.write("t", {"x": [2.29, 2.3]})
    assert agree_in_sql(model).sort_by("x")["predicted_y"].to_pylist() == [False, True]


def test_each_node_holds_the_rows_that_its_rules_select(mine):
    random, table = np.random.default_rng(1), shops(1_500).drop_columns("colour")
    gaps = pa.array(table["noise"].to_numpy(), mask=random.random(1_500) < 0.2)
    spend = table["humidity"].to_numpy() + 30 * random.normal(size=1_500)
    table = table.set_column(2, "noise", gaps)
    table = table.append_column("spend", pa.array(spend, mask=random.random(1_500) < 0.3))
    mine.write("t", table)
    found, wheres = mine.tree("t", ["buys", "spend"], validation=0, max_leaves=14), {None: "TRUE"}
    assert len(found.nodes) == 2 * 27
    for node in found.nodes.to_pylist():
        rule = re.sub("|".join(REGIONS), r"'\g<0>'", node["rule"].replace("all rows", "TRUE"))
        rule = rule.replace(" or NULL", f" OR {node['column']} IS NULL")
        where = wheres[node["node"]] = f"{wheres[node['parent']]} AND ({rule})"
        sums = "count(*) n, avg((buys = 'yes')::INT) yes, avg(spend) m, stddev_pop(spend) s"
        [true] = mine.read(f"SELECT {sums} FROM t WHERE {where}").to_pylist()
        assert node["rows"] == true["n"]
        if node["target"] == "buys":
            assert node["mix"][1] == {"state": "yes", "share": pytest.approx(true["yes"])}
        else:
            assert (node["mean"], node["stdev"]) == pytest.approx((true["m"], true["s"]))


def test_weights_count():
    x = np.arange(400) % 2
    y, weights = np.arange(400.0) % 4 + 10 * x, 1.0 + 2 * (np.arange(400) % 4 > 1)
    table, family = pa.table({"x": x, "y": y}), Tree(random_state=0)
    lesson = family.prepare(table, Roles({"y": Use("predict-only", "continuous")}), weights)
    expected = [np.average(y[x == side], weights=weights[x == side]) for side in (0, 1)]
    np.testing.assert_allclose(
        family.learn(lesson).model.predict(table[:2])["predicted_y"], expected
    )


def test_many_states_split_as_one_set_in_little_memory():
    random = np.random.default_rng(0)
    state, good = random.integers(0, 900, 20_000), random.random(900) < 0.5
    shop, noise = np.char.add("s", state.astype(str)), random.normal(size=20_000)
    table = pa.table({"shop": shop, "noise": noise, "y": good[state]})
    family = Tree(random_state=0, threads=1)
    lesson = family.prepare(table, Roles({"y": Use("predict-only")}))
    tracemalloc.start()
    model = family.learn(lesson).model
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 900 * 4 / 2
    assert model.network.layers[2].size == 2
    assert model.predict(table)["predicted_y"].equals(table["y"])


def test_neither_row_order_nor_threads_change_it(mine):
    table = shops(600)
    first = mine.tree(table, "humidity", threads=1, validation=0)
    assert first.nodes.equals(mine.tree(table[::-1], "humidity", threads=2, validation=0).nodes)


def test_a_target_that_is_an_input_is_not_split_on_itself(mine):
    found = mine.tree(shops(), columns={"buys": "predict", "humidity": "predict"})
    pairs = {(node["target"], node["column"]) for node in found.nodes.to_pylist()}
    assert {("buys", "humidity"), ("humidity", "buys")} < pairs
    assert all(target != column for target, column in pairs)
    assert len(found.figures()) == 3


def test_a_tree_chooses_the_inputs_of_another_algorithm(mine):
    table = shops()
    mine.train("m", table, "buys", algorithm="linear", inputs="tree")
    model = mine.model("m")
    assert list(model.model.left_out) == ["noise", "colour"]
    assert "noise, colour (of no use to a decision tree" in model.summary()
    assert len(model.predict(table.select(["region", "humidity"]))) == len(table)
    kept = mine.train("m", table, "buys", algorithm="linear", inputs="tree", input="noise")
    assert list(kept.model.left_out) == ["colour"]


def test_with_no_split_every_input_stays(mine):
    model = mine.train("m", shops(300), "noise", algorithm="linear", inputs="tree")
    assert not model.model.left_out
    assert "left no column out" in model.summary()


def test_an_estimator_chooses_among_an_arrays_columns():
    x = np.random.default_rng(0).normal(size=(500, 4))
    fitted = neuromine.MLPClassifier(inputs="tree", random_state=0).fit(x, x[:, 2] > 0)
    assert list(fitted.left_out_) == ["x0", "x1", "x3"]
    assert fitted.score(x, x[:, 2] > 0) > 0.97


def test_the_command(tmp_path, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(["tree", str(tmp_path / "s.parquet"), "--db", ":memory:", *words])
        return ended.value.code, *capsys.readouterr()

    name = "<b>wet</b>\x1b"
    pq.write_table(shops().rename_columns({"humidity": name}), tmp_path / "s.parquet")
    status, text, _ = run("--target", "buys", "--charts", str(tmp_path / "t.html"))
    assert status == 0
    assert re.search(r"─ region in \(Europe, Pacific\) +\d+ +no: \d+%, yes: \d+%", text)
    assert "\x1b" not in text
    page = (tmp_path / "t.html").read_text().replace("\\u003c", "<").replace("\\u0026", "&")
    assert "&lt;b&gt;wet" in page
    assert "<b>wet" not in page
    assert len(json.loads(run("--target", "buys", "--json", "--depth", "1")[1])["nodes"]) == 3
    assert "--replace" in run("--target", "buys", "--charts", str(tmp_path / "t.html"))[2]
    assert "--target" in run()[2]


def test_help_names_every_algorithm_and_imports_none():
    script = (
        "import atexit, sys; from neuromine.cli import main\n"
        "atexit.register(lambda: print('numpy' in sys.modules)); main(['train', '--help'])"
    )
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(ALGORITHMS) <= {word.strip(",.") for word in words}
    assert words[-1] == "False"
