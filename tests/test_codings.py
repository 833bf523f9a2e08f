"""Content types and codings that the user chooses: their values, and the same in every runtime."""

import datetime
from itertools import combinations

import exported
import numpy as np
import pyarrow as pa
import pytest
import tsql
from agreement import agree_in_sql, assert_agree
from hypothesis import given
from hypothesis import strategies as st

import neuromine
from neuromine import NeuromineError
from neuromine.cases.buckets import bucket_edges
from neuromine.cases.uses import as_pairs, parse_use


def encoder_of(values, words):
    rows = {"x": values, "other": np.arange(len(values)) % 2}
    fitted = neuromine.MLPRegressor(columns={"x": words, "other": "ignore"}, epochs=1, members=1)
    return fitted.fit(rows, np.arange(len(values))).model_.encoder


def coded(values, words, new=None):
    return encoder_of(values, words).transform(pa.table({"x": values if new is None else new}))


def standard(values):
    return (values - np.mean(values)) / np.std(values)


@pytest.mark.parametrize(
    ("values", "words", "expected"),
    [
        ([1, 2, 6], "minmax", [[0], [0.2], [1]]),
        ([1, 10, 1000], "log", standard(np.log([[1], [10], [1000]]))),
        ([0, 1, 99], "log", standard(np.log1p([[0], [1], [99]]))),
        ([1, 2, 3, 100], "thermometer(quantile, 4)", np.tri(4, 3, -1)),
        ([0, 1, 2, 100], "thermometer(magnitude, 2)", [[0], [0], [0], [1]]),
        ([5, 7, 5], "one-hot", [[1, 0], [0, 1], [1, 0]]),
        (["M", "L", "S"], "ordered(S, M, L) unit", [[0.5], [1], [0]]),
        (["M", "L", "S"], "ordered(s, m, l)", [[1, 0], [1, 1], [0, 0]]),
        (["10+ km", "under 2 km", "2-10 km"], "unit", [[1], [0], [0.5]]),
        ([30, 10, 1000], "ordered unit", [[0.5], [0], [1]]),
        ([0, 6, 24], "cyclical(24)", [[0, 1], [1, 0], [0, 1]]),
        (["Jan", "Apr", "Jul"], "cyclical", [[0, 1], [1, 0], [0, -1]]),
        (["N", "E", "W"], "cyclical(N, E, S, W)", [[0, 1], [1, 0], [-1, 0]]),
        (["a", None, ""], "existence-only", [[0, 1], [1, 0], [0, 1]]),
        ([1.5, np.nan, 0.0], "existence-only", [[0, 1], [1, 0], [0, 1]]),
        ([1, 2, 3, 4], "discretized(equal_areas, 2)", [[1, 0], [1, 0], [0, 1], [0, 1]]),
    ],
)
def test_values(values, words, expected):
    np.testing.assert_allclose(coded(values, words), expected, atol=1e-12)


def test_an_ordered_number_that_is_new_falls_between_or_at_the_end():
    assert coded([1, 3, 5], "ordered unit", [-9, 3.2, 99]).ravel().tolist() == [0, 0.5, 1]


def test_buckets_have_round_names():
    values = np.r_[np.linspace(0, 9.37, 50), np.linspace(41.3, 47.7, 30), np.linspace(93.1, 99, 20)]
    [(_, coding)] = encoder_of(values, "discretized(3)").categories
    assert coding.counts == (50, 30, 20)
    assert coding.states == ("< 30", "30 - 70", ">= 70")


numbers = st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 2)), min_size=2, max_size=12)


@given(numbers, st.integers(2, 4))
def test_clusters_are_the_tightest_there_are(values, count):
    values = np.sort(values)

    def scatter(edges):
        parts = np.split(values, np.searchsorted(values, edges))
        return sum(len(part) * part.var() for part in parts)

    found = np.unique(values)
    best = min(map(scatter, combinations(found[1:], min(count, len(found)) - 1)))
    assert scatter(bucket_edges(values, "clusters", count)) <= best + 1e-9 * np.ptp(values) ** 2


@given(numbers, st.sampled_from(["equal-areas", "automatic", "magnitude"]), st.integers(2, 6))
def test_no_bucket_is_empty(values, method, count):
    edges = bucket_edges(np.sort(values), method, count)
    assert len(edges) < count
    assert np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1).all()


def test_equal_areas_beside_a_heavy_tie():
    values = np.r_[np.zeros(700), np.arange(1.0, 301)]
    assert bucket_edges(values, "equal-areas", 4) == [1, 101, 201]


@given(st.text(max_size=30) | st.text('log(), "ordered-=5', max_size=20))
def test_any_words_are_read_or_refused(text):
    try:
        [(name, words)] = as_pairs(f"x={text}")
        assert parse_use(name, words) == parse_use(name, f" {words} ")
    except NeuromineError as error:
        assert "x" in str(error)


def test_a_name_or_a_value_may_hold_the_marks_of_the_syntax():
    [(name, words)] = as_pairs('a=b=ordered("x=1, y", "(z)")')
    assert (name, parse_use(name, words).order) == ("a=b", ("x=1, y", "(z)"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"age": "logg"}, 'Did you mean "log"'),
        ({"plan": "log"}, "cannot be log"),
        ({"age": "discrete log"}, "cannot be both discrete and log"),
        ({"age": "key input"}, "both key and input"),
        ({"plan": "ordered"}, "do not show their order"),
        ({"plan": "ordered(basic, plus)"}, "lacks"),
        ({"income": "cyclical"}, "Give the period"),
        ({"age": "cyclical"}, "Give the period"),
        ({"income": "ordered"}, "may have 100"),
        ({"age": "discretized(1)"}, "from 2 to 100"),
        ({"income": "not-null"}, "NULL in 1.. of the rows, first in row"),
        ({"spend": "log"}, "coding of inputs"),
        ({"agee": "log"}, 'Did you mean "age"'),
    ],
)
def test_mistakes(mine, customers, columns, message):
    with pytest.raises(NeuromineError, match=message):
        mine.train("m", customers, "spend", columns=columns)


@pytest.mark.parametrize(
    "values",
    [
        ["3 days", "2 weeks", "1 year"],
        ["under $500", "$500-$1k", "$2k-$5k"],
        ["500-1 000", "1 000-2 000", "10 000+"],
        ["Q2 2023", "Q3 2023", "Q1 2024"],
    ],
)
def test_a_doubtful_order_is_asked_for(values):
    with pytest.raises(NeuromineError, match="do not show their order"):
        encoder_of(values, "ordered")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["(-10, -5]", "(-5, 0]", "(0, 3]"], "unit"),
        (["< -5", "-5 to 0", "0 to 3"], "unit"),
        ([".5 mi", "1 mi", "20 mi"], "unit"),
        ([2**62, 2**62 + 1, 2**62 + 2], "unit"),
        ([2.0, 1.5, 1.0], "ordered(2.0, 1.50, 1) unit"),
    ],
)
def test_orders(values, words):
    assert coded(values, words).ravel().tolist() == [0, 0.5, 1]


def test_a_files_categories_go_by_meaning_unless_that_would_merge_two(mine, tmp_path):
    rows = "".join(f"{n}.0,{v},{x},{n}\n" for n, v, x in [(1, "1.1", "NA"), (3, "1.10", 7)] * 20)
    (tmp_path / "t.csv").write_text(f"n,version,x,y\n{rows}")
    columns = {"n": "discrete", "version": "discrete", "x": "existence-only"}
    model = mine.train("m", "t.csv", "y", columns=columns, epochs=2)
    states = [column.coding.states for column in model.model.encoder.columns]
    assert states == [("1", "3"), ("1.1", "1.10"), ("Missing", "Existing")]
    new = {"n": ["3", "3.0"], "version": ["1.10", "1.1"], "x": [None, 1]}
    assert model.predict(new)["warnings"].null_count == 2


WORDS = {
    "amount": "log",
    "debt": "log",
    "age": "discretized(clusters, 4)",
    "height": "thermometer(magnitude, 5)",
    "size": "ordered(S, M, L, XL) unit",
    "stars": "ordered",
    "hour": "cyclical",
    "weekday": "cyclical",
    "born": "discretized thermometer",
    "note": "existence-only",
    "refund": "existence-only",
    "band": "predict discretized(3)",
    "kind": "predict",
    "complaint": "predict-only existence-only",
}


def coded_rows(n=500):
    random = np.random.default_rng(1)

    def holed(values, share=0.1):
        return pa.array(values, mask=random.random(n) < share)

    amount = np.round(random.lognormal(3, 2, n), 2) + 0.01
    return pa.table(
        {
            "id": np.arange(n),
            "amount": holed(amount),
            "debt": random.integers(-5, 90, n),
            "age": holed(random.integers(18, 90, n)),
            "height": random.normal(1.7, 0.1, n).astype(np.float32),
            "size": holed(random.choice(["S", "M", "L"], n)),
            "stars": random.integers(1, 6, n),
            "hour": holed(random.integers(0, 24, n)),
            "weekday": random.choice(["Mon", "Wed", "Sun"], n),
            "born": np.datetime64("1980-01-01") + random.integers(0, 9000, n),
            "note": holed(random.choice(["", "x"], n), 0.5),
            "refund": holed(random.normal(size=n), 0.5),
            "band": np.log(amount) + random.normal(size=n),
            "kind": np.where(amount > 20, "big", "small"),
            "complaint": pa.array(["late"] * n, mask=amount < 10),
        }
    )


def new_rows():
    rows = coded_rows()[:30].drop_columns(["complaint"])
    odd = [
        dict.fromkeys(rows.schema.names),
        {"amount": -3.0, "debt": -99, "age": 200, "height": 9.0, "size": "XXL", "stars": 0},
        {"amount": 1e300, "hour": -49, "weekday": "Funday", "born": datetime.date(2999, 1, 1)},
        {"size": "XL", "weekday": "Tue", "note": "new", "band": -99.0, "kind": "odd"},
    ]
    extra = [rows.to_pylist()[i] | change | {"id": 900 + i} for i, change in enumerate(odd)]
    return pa.concat_tables([rows, pa.Table.from_pylist(extra, rows.schema)])


@pytest.fixture(scope="module")
def model():
    with neuromine.connect(":memory:") as mine:
        mine.train("m", coded_rows(), columns=WORDS, epochs=20, members=2)
        yield mine.model("m")


def test_targets_of_each_content(model):
    scored = model.predict(new_rows())
    assert set(scored["predicted_complaint"].to_pylist()) == {"Missing", "Existing"}
    assert scored["predicted_band"][0].as_py()[0] in "<>0123456789"
    assert scored["warnings"].to_pylist()[31:] == [
        "amount, debt, age, height, size, stars", "amount, weekday, born", "band, kind",
    ]  # fmt: skip
    assert model.record.rows_skipped == 0
    assert min(model.evaluate().metrics[f"auc_{y}"] for y in ("band", "kind", "complaint")) > 0.8


def test_a_predicted_input_informs_the_other_targets_but_not_itself(model):
    rows = new_rows()[:30]
    flipped = np.where(rows["kind"].to_numpy() == "big", "small", "big")
    other = rows.set_column(rows.schema.get_field_index("kind"), "kind", [flipped])
    before, after = model.predict(rows), model.predict(other)
    assert before["probability_kind"].equals(after["probability_kind"])
    assert not before["probability_band"].equals(after["probability_band"])


def test_the_weight_log_of_subnetworks_names_their_weights(model):
    log = model.weight_log().to_pandas()
    to_node, from_node, weight = model.network.connections()
    weights = dict(zip(zip(from_node, to_node, strict=True), weight, strict=True))
    for link, path in log.groupby(["from_node", "to_node"]):
        assert np.isclose(path["weight"], weights[link]).any()


def test_in_sql(model, server):
    model.export("m.neuromine")
    server.write("t", new_rows())
    loaded = server.import_model("m.neuromine")
    assert_agree(
        model.model, agree_in_sql(loaded).sort_by("id").to_pydict(), model.predict(new_rows())
    )
    assert loaded.deploy("t").rows_compared == len(new_rows())


def test_for_sql_server(model):
    tsql.require_scriptdom()
    assert tsql.problems(model.to_sql("t", "tsql")) == []


@pytest.mark.parametrize("ending", ["onnx", "pmml"])
def test_in_other_runtimes(model, ending, tmp_path):
    model.export(f"m.{ending}")
    score = getattr(exported, f"score_{ending}")
    found = score((tmp_path / f"m.{ending}").read_bytes(), model.model, new_rows())
    assert_agree(model.model, found, model.predict(new_rows()))


def test_past_the_limit_the_strongest_inputs_stay(mine):
    random = np.random.default_rng(0)
    rows = {f"x{i}": random.normal(size=800) for i in range(40)}
    rows["city"] = random.choice(list("abc"), 800)
    rows["y"] = np.abs(rows["x7"]) + rows["x31"] / 2 + (rows["city"] == "b")
    model = mine.train("m", rows, "y", max_inputs=4, input="x0", epochs=5)
    assert [column.name for column in model.model.encoder.columns] == ["x0", "x7", "x31", "city"]
    assert "not among the 4 strongest" in model.left_out["x1"]
    assert "x1, x2" in model.summary()


def test_from_the_command_line(cli, mine, customers):
    mine.write("c", customers)
    words = ["--column", "income=log", "--column", "age=discretized(equal-areas, 4) unit"]
    assert cli("train", "m", "c", "--target", "churn", *words, "--db", "test.duckdb")[0] == 0
    shown = cli("show", "m", "--db", "test.duckdb")[1]
    assert "by its logarithm" in shown
    assert "4 states (< 3" in shown
