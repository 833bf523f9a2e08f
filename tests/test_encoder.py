import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuromine import NeuromineError
from neuromine.cases import splits
from neuromine.cases.coding import fit_columns
from neuromine.cases.encoder import Encoder
from neuromine.cases.roles import Roles, assign_roles, uses_by_name
from neuromine.engines.request import Request


def columns_of(data, encoding="auto", **options):
    table = pa.table(data)
    roles = Roles(uses_by_name(Request.of(options).said, table.schema.names))
    return {c.name: c for c in fit_columns(table, assign_roles(table, roles), encoding)}


def encoder_of(data, encoding="auto", **roles):
    return Encoder(
        tuple(c for c in columns_of(data, encoding, **roles).values() if c.role == "input")
    )


def flags_of(encoder, data):
    return encoder.fields(encoder.bind(pa.table(data)))[1][0].tolist()


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("zscore", (np.array([1, 2, 6]) - 3) / np.std([1, 2, 6])),
        ("minmax", [0, 0.2, 1]),
        ("none", [1, 2, 6]),
    ],
)
def test_encodings(encoding, expected):
    data = {"x": [1.0, 2.0, 6.0]}
    np.testing.assert_allclose(encoder_of(data, encoding).transform(pa.table(data))[:, 0], expected)


def test_null_becomes_the_median_and_a_flag():
    encoder = encoder_of({"x": [1.0, 2.0, 9.0, None]})
    assert encoder.labels == ("x", "x is NULL")
    null, nan, median = encoder.transform(pa.table({"x": [None, np.nan, 2.0]})).tolist()
    assert null == nan == [median[0], 1]
    assert median[1] == 0


def test_one_wild_value_does_not_flatten_the_rest():
    x = np.r_[np.random.default_rng(0).normal(size=500), 1e15]
    assert encoder_of({"x": x}).transform(pa.table({"x": x[:-1]})).std() > 0.3


def test_a_new_state_gets_the_average_and_a_flag():
    encoder, new = encoder_of({"c": ["a", "a", "a", "b"]}), {"c": ["b", "z", None]}
    assert encoder.transform(pa.table(new)).tolist() == [[0, 1], [0.75, 0.25], [0.75, 0.25]]
    assert flags_of(encoder, new) == [False, True, True]


def test_null_empty_text_and_the_word_null_stay_apart():
    encoder = encoder_of({"c": [None, "", "NULL"] * 2})
    assert encoder.transform(pa.table({"c": ["", "NULL", None]})).tolist() == np.eye(3).tolist()


def test_rare_states_share_an_input_and_are_not_new():
    encoder = encoder_of({"c": [f"s{i}" for i in range(25)] * 6 + ["rare 1", "rare 2"]})
    new = {"c": ["rare 1", "unheard of"]}
    assert encoder.labels[-1] == "c is other"
    assert encoder.transform(pa.table(new))[:, -1].tolist() == [1, 1]
    assert flags_of(encoder, new) == [False, True]


@pytest.mark.parametrize("trained", [[3, 4], [3.0, 4.0], ["3", "4"], ["003", "004"]])
@pytest.mark.parametrize("given", [[3], [3.0], [Decimal("3.00")], ["3"]])
def test_a_category_is_the_same_in_any_type(trained, given):
    encoder = encoder_of({"c": trained}, discrete=("c",))
    same = trained != ["003", "004"] or given != ["3"]  # two texts match only exactly
    assert (encoder.transform(pa.table({"c": given})).tolist() == [[1, 0]]) == same


@pytest.mark.parametrize(
    ("trained", "given"),
    [(["FALSE", "TRUE"], [True]), ([False, True], ["Yes"]), ([False, True], [1])],
)
def test_booleans_match_their_spellings(trained, given):
    assert encoder_of({"c": trained}).transform(pa.table({"c": given})).tolist() == [[0, 1]]


def test_long_whole_numbers_are_categories_with_every_digit():
    addresses = pa.array([2**63 + 1, 2**63 + 2] * 20, pa.uint64())
    assert encoder_of({"a": addresses}).labels == (f"a = {2**63 + 1}", f"a = {2**63 + 2}")


def test_dates_give_a_trend_and_cycles():
    days = np.datetime64("2020-01-01") + np.arange(1000)
    encoder = encoder_of({"d": days})
    assert encoder.labels == ("d", "d year sin", "d year cos", "d week sin", "d week cos")
    a, b = encoder.transform(
        pa.table({"d": [datetime.date(2021, 3, 1), datetime.date(2021, 3, 8)]})
    )
    np.testing.assert_allclose(a[3:], b[3:], atol=1e-9)
    assert b[0] > a[0]
    assert flags_of(encoder, {"d": [datetime.date(2023, 1, 1), datetime.date(2090, 1, 1)]}) == [
        False,
        True,
    ]


def test_a_moment_is_the_same_in_any_zone_or_unit():
    hours = pa.array(np.datetime64("2024-03-01T00", "s") + 3600 * np.arange(200))
    encoder = encoder_of({"t": hours})
    assert "t day sin" in encoder.labels
    zoned = hours.cast(pa.timestamp("ns", "UTC")).cast(pa.timestamp("ns", "Asia/Tokyo"))
    np.testing.assert_allclose(*(encoder.transform(pa.table({"t": t})) for t in (hours, zoned)))


@given(
    st.lists(st.none() | st.floats(), min_size=2, max_size=40),
    st.lists(st.none() | st.floats(), min_size=1),
)
def test_any_floats_give_finite_inputs(trained, given):
    data = {"x": pa.array(trained, pa.float64()), "other": np.arange(len(trained)) % 2 / 2}
    table = pa.table({"x": pa.array(given, pa.float64()), "other": [0.0] * len(given)})
    assert np.isfinite(encoder_of(data).transform(table)).all()


def test_keys_and_constants_are_left_out_with_reasons(customers):
    columns = columns_of(customers.append_column("row", pa.array(range(1500))), target=("churn",))
    left_out = {name: (c.role, c.reason) for name, c in columns.items() if not c.coding}
    assert left_out == {
        "customer_id": ("key", "a key, as its values hardly repeat; --input keeps it"),
        "email": ("key", "a key, as its values hardly repeat; --input keeps it"),
        "row": ("key", "a key, as it counts the rows; --input keeps it"),
        "country": ("ignored", "the same in every row"),
    }


def test_measurements_that_never_repeat_are_not_keys():
    random = np.random.default_rng(0)
    data = {"price": random.choice(10**6, 300, replace=False), "x": random.normal(size=300)}
    assert {column.role for column in columns_of(data).values()} == {"input"}


def test_a_counter_is_kept_if_it_is_all_there_is_or_on_request():
    assert columns_of({"step": range(100)})["step"].role == "input"
    assert columns_of({"n": range(100), "x": [0.5, 1] * 50}, input=("n",))["n"].role == "input"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a", 1900 + np.arange(120)),
        ("b", 20240101 + np.arange(120) // 28 * 100 + np.arange(120) % 28),
        ("day_number", np.arange(120)),
        ("eventTime", 1_700_000_000 * 10**9 + np.arange(120) * 10**12),
    ],
)
def test_a_count_of_time_is_a_quantity_and_no_key(name, values):
    assert encoder_of({name: values, "x": [0.5, 1] * 60}).labels == (name, "x")


def test_sparse_free_text_counts_by_its_presence_and_is_not_kept():
    encoder = encoder_of({"remark": [None if i % 3 else f"secret {i}" for i in range(300)]})
    assert encoder.labels == ("remark is NULL", "remark is other")
    assert "secret" not in repr(encoder)


def test_null_is_flagged_only_where_training_had_none():
    assert flags_of(encoder_of({"x": [1.0, 2.0]}), {"x": [None, 1.0]}) == [True, False]
    assert flags_of(encoder_of({"x": [1.0, 2.0, None]}), {"x": [None, 1.0]}) == [False, False]


def test_columns_bind_by_name_in_any_order_and_case():
    encoder = encoder_of({"a": [1.0, 2.0], "b": [5.0, 9.0]}, "none")
    assert encoder.transform(pa.table({"B": [7], "extra": ["x"], "a": [1]})).tolist() == [[1, 7]]
    with pytest.raises(NeuromineError, match='needs the column "b"'):
        encoder.transform(pa.table({"a": [1]}))
    with pytest.raises(NeuromineError, match=r"The source's unused columns are: extra\.$"):
        encoder.transform(pa.table({"a": [1], "extra": [2]}))
    with pytest.raises(NeuromineError, match='"b", row 1: "many" is not a number'):
        encoder.transform(pa.table({"a": [1], "b": ["many"]}))


@given(
    st.lists(
        st.tuples(st.sampled_from([None, 0.0, -0.0, 2.5]), st.sampled_from([None, "", "a"])),
        min_size=1,
    ),
    st.randoms(),
)
def test_the_shuffle_forgets_the_order_that_rows_came_in(rows, random):
    def shuffled(rows):
        columns = [
            pa.array(c, t)
            for c, t in zip(zip(*rows, strict=True), ("double", "string"), strict=True)
        ]
        return [rows[i] for i in splits.shuffled(columns, len(rows), 3)]

    assert shuffled(rows) == shuffled(random.sample(rows, len(rows)))


def test_a_stratified_sample_has_each_class_in_its_share():
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [980, 20, 1]))
    assert np.bincount(strata[splits.stratified_sample(strata, 0.2)]).tolist() == [196, 4]
    assert not splits.stratified_sample(strata, 0.9)[strata == 2].any()


def test_a_very_common_row_is_scattered_while_copies_stay_together():
    own = np.random.default_rng(0).normal(size=(2, 600)).repeat(2, axis=1)
    x, y = np.c_[own, np.zeros((2, 800))]
    order = splits.shuffled([pa.array(x), pa.array(y)], len(x), 0)
    for part in np.split(x[order], 5):
        assert 0.3 < np.mean(part == 0) < 0.5
    copies = x[order][x[order] != 0]
    assert np.array_equal(copies[::2], copies[1::2])
