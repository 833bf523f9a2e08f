"""DMX queries, against `predict` and plain pandas."""

import datetime

import numpy as np
import pytest
from dmx import KINDS, bank, open_bank

import neuromine
from neuromine import DMXError

LOANS, FEES = (table.to_pandas() for table in bank())
SHAPED = """SHAPE {OPENQUERY(Bank, 'SELECT * FROM loan')}
APPEND ({OPENQUERY(Bank, 'SELECT * FROM fee')} RELATE id TO loan_id) AS f"""
JOIN = f"""Risk PREDICTION JOIN {SHAPED} AS t ON Risk.Purpose = t.purpose AND t.amount = Risk.[Sum Lent]
AND [Risk].[Months] = [t].[months] AND Risk.Secured = t.secured AND Risk.Fees.Kind = t.f.kind"""
BASKET = """Terms NATURAL PREDICTION JOIN
(SELECT 'car' AS purpose, '10' AS Amount, (SELECT 'LATE' AS Kind UNION SELECT 'wire' AS Kind) AS Fees) AS q"""


@pytest.fixture(scope="module")
def mine():
    with neuromine.connect(":memory:") as connection:
        open_bank(connection)
        yield connection


@pytest.fixture(scope="module")
def expected(mine):
    cases = LOANS.rename(columns={"amount": "Sum Lent", "id": "Loan Id"})
    fees = FEES.rename(columns={"loan_id": "Loan Id"})
    return mine.model("Risk").predict(cases, nested={"Fees": fees}).to_pandas()


def test_a_join_gives_what_predict_gives(mine, expected):
    found = mine.dmx(
        f"""SELECT t.id, Outcome, t.outcome, Predict([Outcome], INCLUDE_NULL) AS p, PredictProbability(Outcome),
        PredictProbability(Risk.Outcome, 'DEFAULT') AS risk, PredictSupport(Outcome, 'paid') AS n FROM {JOIN}"""
    )
    assert found.schema.names == ["id", "Outcome", "outcome", "p", "Expression", "risk", "n"]
    assert (
        found["Outcome"].to_pylist() == found["p"].to_pylist() == [*expected["predicted_Outcome"]]
    )
    assert found["outcome"].to_pylist() == [*LOANS["outcome"]]
    np.testing.assert_allclose(found["Expression"], expected["probability_Outcome"])
    np.testing.assert_allclose(found["risk"], expected["probability_Outcome_default"])
    trained = mine.model("Risk").record.rows_trained
    np.testing.assert_allclose(found["n"], trained * expected["probability_Outcome_paid"])
    assert np.mean(expected["predicted_Outcome"] == LOANS["outcome"]) > 0.93


def test_top_where_and_order(mine, expected):
    found = mine.dmx(
        f"""SELECT TOP @n t.id, t.purpose + '!' AS said, VBA!Round(t.amount / 2, 1) AS half FROM {JOIN}
        WHERE t.purpose <> 'ROOF' AND NOT t.secured AND t.opened >= '2/1/2020'
        ORDER BY PredictProbability(Outcome, @state) DESC""",
        n=7, state="default",
    )  # fmt: skip
    wanted = expected.query("purpose != 'Roof' and not secured and `Loan Id` >= 131")
    wanted = wanted.nlargest(7, "probability_Outcome_default")
    assert found["id"].to_pylist() == [*wanted["Loan Id"]]
    assert found["said"].to_pylist() == [*wanted["purpose"] + "!"]
    np.testing.assert_allclose(found["half"], wanted["Sum Lent"] / 2, atol=0.051)


def test_a_flattened_histogram(mine, expected):
    found = mine.dmx(f"SELECT FLATTENED TOP 2 t.id, PredictHistogram(Outcome) AS h FROM {JOIN}")
    statistics = ["$SUPPORT", "$PROBABILITY", "$ADJUSTEDPROBABILITY", "$VARIANCE", "$STDEV"]
    assert found.schema.names == ["id", "h.Outcome", *(f"h.{name}" for name in statistics)]
    assert found["id"].to_pylist() == [100] * 3 + [101] * 3
    assert found["h.Outcome"].to_pylist()[::3] == [*expected["predicted_Outcome"][:2]]
    best = expected["probability_Outcome"][0]
    np.testing.assert_allclose(found["h.$PROBABILITY"][:3], [best, 1 - best, 0], atol=1e-12)
    assert found["h.Outcome"][2].as_py() is None


def test_quantities_and_buckets(mine):
    one = "FROM Terms NATURAL PREDICTION JOIN (SELECT 'Roof' AS Purpose, 20 AS Amount) AS t"
    [row] = mine.dmx(
        f"""SELECT Amount AS a, PredictStdev(Amount) AS s, PredictVariance(Amount) AS v, t.Amount AS given,
        Months, RangeMin(Months) AS low, RangeMax(Predict(Months)) AS high,
        PredictProbability(Months, 41) AS p, PredictProbability(Months) AS q {one}"""
    ).to_pylist()
    assert (row["a"], row["given"]) == (pytest.approx(20, abs=1), 20)
    assert row["v"] == pytest.approx(row["s"] ** 2)
    assert row["low"] < 41 < row["high"]
    assert (row["Months"], row["p"]) == ((row["low"] + row["high"]) / 2, row["q"])


def test_items(mine):
    def kinds(expression):
        [rows] = mine.dmx(f"SELECT {expression} FROM {BASKET}")[0].to_pylist()
        return [row["Kind"] for row in rows]

    assert kinds("Fees") == kinds("PredictAssociation(Terms.Fees)") == ["paper", KINDS[3]]
    assert kinds("Predict(Fees, 1)") == ["paper"]
    assert sorted(kinds("Predict(Fees, INPUT_ONLY)")) == ["late", "wire"]
    assert len(kinds("Predict(Fees, INCLUSIVE)")) == 4
    assert kinds("BottomCount(Predict(Fees, INCLUDE_STATISTICS), $PROBABILITY, 1)") == [KINDS[3]]
    assert kinds(
        "(SELECT * FROM Fees WHERE PredictProbability(Kind) > 0.7 AND Kind <> 'late')"
    ) == ["paper"]
    names = mine.dmx(
        f"SELECT FLATTENED Predict(Fees, INCLUDE_STATISTICS, 1), Fees FROM {BASKET}"
    ).schema.names
    assert names == [
        *(f"Expression.{n}" for n in ("Kind", "$SUPPORT", "$PROBABILITY", "$ADJUSTEDPROBABILITY")),
        "Fees.Kind",
    ]


@pytest.mark.parametrize(
    ("call", "kept"),
    [
        ("TopCount(t.r, n, 2)", [9, 5]),
        ("BottomCount(t.r, n, 9)", [1, 5, 5, 9]),
        ("TopSum(t.r, n, 14)", [9, 5]),
        ("TopSum(t.r, n, 14.5)", [9, 5, 5]),
        ("BottomPercent(t.r, n, 30)", [1, 5]),
        ("TopPercent(TopCount(t.r, n, 3), n, 50)", [9, 5]),
        ("(SELECT TOP 2 n FROM t.r AS x WHERE x.n < t.most ORDER BY n)", [1, 5]),
    ],
)
def test_functions_of_tables(mine, call, kept):
    rows = " UNION ".join(f"SELECT {n} AS n" for n in (5, 1, 9, 5))
    found = mine.dmx(f"SELECT FLATTENED {call} AS x FROM (SELECT ({rows}) AS r, 9 AS most) AS t")
    assert found["x.n"].to_pylist() == kept


def test_cases(mine):
    test = mine.dmx("SELECT * FROM Loans.CASES WHERE IsTestCase()")
    assert (len(test), test.schema.names[-1]) == (100, "Fees")
    assert len(mine.dmx("SELECT [Loan Id] FROM Loans.CASES WHERE IsTrainingCase()")) == 400
    late = mine.dmx(
        "SELECT [Loan Id] FROM Loans.CASES WHERE EXISTS (SELECT * FROM Fees WHERE Kind = 'late')"
    )
    assert late[0].to_pylist() == sorted(FEES.query("kind == 'late'")["loan_id"])
    flat = mine.dmx("SELECT FLATTENED [Loan Id], Fees FROM Loans.CASES")
    assert len(flat) == len(FEES) + (~LOANS["id"].isin(FEES["loan_id"])).sum()
    [row] = mine.dmx(
        "SELECT TOP 1 [Sum Lent], StructureColumn('Opened') FROM Risk.CASES"
    ).to_pylist()
    assert row == {"Sum Lent": LOANS["amount"][5], "Opened": datetime.datetime(2020, 1, 6)}
    assert mine.dmx("SELECT DISTINCT Purpose FROM Loans.CASES ORDER BY Purpose")[0].to_pylist() == [
        "Boat",
        "Car",
        "Roof",
    ]


def test_the_test_cases_are_the_models_holdout(mine):
    found = mine.dmx(
        """SELECT t.Outcome AS actual, Outcome AS said FROM Risk NATURAL PREDICTION JOIN
        (SELECT *, Amount AS [Sum Lent] FROM Loans.CASES WHERE IsTestCase() AND Amount > 0) AS t"""
    ).to_pandas()
    model = mine.model("Risk")
    assert model.evaluate().metrics["accuracy"] == np.mean(found["actual"] == found["said"])
    assert model.explain().rows_unseen == len(found)


def test_distinct_and_the_empty_query(mine):
    assert mine.dmx("SELECT DISTINCT Purpose FROM Risk")[0].to_pylist() == [
        None,
        "Boat",
        "Car",
        "Roof",
    ]
    assert mine.dmx("SELECT DISTINCT Kind FROM Risk.Fees")[0].to_pylist() == sorted(KINDS)
    ranges = mine.dmx("SELECT DISTINCT Months, RangeMin(Months), RangeMax(Months) FROM Risk")
    middle, low, high = (np.array(column.to_pylist()[1:]) for column in ranges.columns)
    assert (len(low), [*low[1:]], [*middle]) == (4, [*high[:-1]], [*(low + high) / 2])
    assert mine.dmx("SELECT * FROM Risk").to_pylist() == [{"Outcome": "paid"}]


def test_a_model_made_by_train_and_rows_from_a_frame_or_a_table(mine):
    model = mine.train("plain", "loan", "amount", ignore="months", epochs=5)
    expected = model.predict("loan")["predicted_amount"]
    for source in ("@rows", "loan"):
        found = mine.dmx(f"SELECT amount FROM plain NATURAL PREDICTION JOIN {source} t", rows=LOANS)
        np.testing.assert_allclose(found[0], expected)
    again = mine.train("plain", "loan", "amount", ignore="purpose", epochs=5).predict("loan")
    for name, wanted in (("plain", again["predicted_amount"]), ("[plain@1]", expected)):
        found = mine.dmx(f"SELECT amount FROM {name} NATURAL PREDICTION JOIN loan")
        np.testing.assert_allclose(found[0], wanted)
    odd = mine.dmx(
        "SELECT $WARNINGS FROM [plain@1] NATURAL PREDICTION JOIN (SELECT 'Yacht' AS purpose)"
    )
    assert "purpose" in odd[0][0].as_py()


def test_case(mine):
    found = mine.dmx(
        """SELECT CASE WHEN Amount > 15 THEN 'big' WHEN Secured THEN 'safe' END AS size,
        CASE Purpose WHEN 'CAR' THEN 1 ELSE 0 END AS car FROM Loans.CASES"""
    )
    sizes = np.where(LOANS["amount"] > 15, "big", np.where(LOANS["secured"], "safe", None))
    assert found.to_pydict() == {"size": [*sizes], "car": [*(LOANS["purpose"] == "Car")]}


def test_each_row_of_a_histogram_has_its_own_range(mine):
    inner = (
        "SELECT Months, RangeMin(Months) AS a, RangeMax(Months) AS b FROM PredictHistogram(Months)"
    )
    found = mine.dmx(f"SELECT FLATTENED ({inner}) AS h FROM Terms").to_pandas()[:4]
    assert found["h.Months"].is_unique
    assert found["h.Months"].equals((found["h.a"] + found["h.b"]) / 2)
    assert mine.dmx("SELECT FLATTENED PredictHistogram(Months) FROM Terms").num_columns == 6


def test_weights_sort_by_size(mine):
    def weights(table):
        query = f"SELECT FLATTENED (SELECT ATTRIBUTE_VALUE FROM {table}) FROM Risk.CONTENT WHERE NODE_UNIQUE_NAME = 80000000000000000"
        return [float(text) for text in mine.dmx(query)[0].to_pylist() if text[-1].isdigit()]

    every = sorted(weights("NODE_DISTRIBUTION"))
    assert weights("BottomCount(NODE_DISTRIBUTION, ATTRIBUTE_VALUE, 2)") == every[:2]
    assert weights("TopCount(NODE_DISTRIBUTION, ATTRIBUTE_VALUE, 1)") == every[-1:]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 / 0", None),
        ("IIf(1 = 2, NULL, 'a') + 'x'", "ax"),
        ("InStr(1, 'Abc', 'a')", 1),
        ("Month('1/2/2020')", 1),
        ("Day(Opened + 1)", 2),
        ("Opened - '12/30/2019'", 2),
        ("Year(IIf(TRUE, '1/2/14', Opened))", 2014),
        ("CASE WHEN TRUE THEN '1/2/14' ELSE Opened END", datetime.datetime(2014, 1, 2)),
        ("CStr(Int(37 / 10)) + '0s, ' + CStr(100) + ', ' + CStr(10.05)", "30s, 100, 10.05"),
        ("'70000000000000002' = 70000000000000001", False),
    ],
)
def test_expressions(mine, expression, value):
    assert mine.dmx(f"SELECT TOP 1 {expression} FROM Loans.CASES")[0][0].as_py() == value


def test_order_by_position_and_an_alias_for_the_model(mine):
    assert (
        mine.dmx("SELECT TOP 1 Purpose, Amount FROM Loans.CASES ORDER BY 2 DESC")[1][0].as_py()
        == LOANS["amount"].max()
    )
    assert (
        len(
            mine.dmx(
                "SELECT m.Outcome FROM Risk AS m PREDICTION JOIN loan t ON m.Purpose = t.purpose"
            )
        )
        == 500
    )


def test_no_rows(mine):
    none = "NATURAL PREDICTION JOIN OPENQUERY(Bank, 'SELECT * FROM loan WHERE 1 = 0') AS t"
    assert (
        len(mine.dmx(f"SELECT FLATTENED PredictHistogram(Amount), Fees, Months FROM Terms {none}"))
        == 0
    )


def test_text_stays_text(mine):
    text = "'; DROP TABLE loan; --\"{0}"
    found = mine.dmx("SELECT UCase(@x) AS [a\"]]b], @x + '''' AS c FROM Risk", x=text)
    assert found.to_pylist() == [{'a"]b': text.upper(), "c": text + "'"}]


@pytest.mark.parametrize(
    ("script", "place", "message"),
    [
        ("SELECT Outcom FROM Risk", (1, 8), 'Did you mean "Outcome"'),
        ("SELECT Outcome\n FROM Risc", (2, 7), 'Did you mean "Risk"'),
        (
            "SELECT Predict(Purpose) FROM Risk",
            (1, 16),
            "not predictable. The model predicts Outcome",
        ),
        ("SELECT PredictProbability(Outcome, 'payd') FROM Risk", (1, 8), 'Did you mean "paid"'),
        (
            "SELECT PredictProbabilty(Outcome) FROM Risk",
            (1, 8),
            'Did you mean "PredictProbability"',
        ),
        ("SELECT Cluster() FROM Risk", (1, 8), "clustering model"),
        ("SELECT * FROM Risk NATURAL PREDICTION JOIN (SELECT 1 AS x)", (1, 20), "None of the"),
        ("SELECT " + "CASE WHEN " * 99, (1, 328), "nest 32 deep"),
        (
            "SELECT * FROM Risk NATURAL PREDICTION JOIN (SELECT 1 AS [Loan Id])",
            (1, 20),
            "None of the",
        ),
        (
            "SELECT * FROM Risk NATURAL PREDICTION JOIN (SELECT 1 AS Months, 2 AS months)",
            (1, 20),
            "two columns",
        ),
        (
            "SELECT * FROM Risk NATURAL PREDICTION JOIN (SELECT (SELECT 'a' AS Knid) AS Fees)",
            (1, 20),
            'need the column "Kind"',
        ),
        (
            "SELECT * FROM Risk PREDICTION JOIN loan t ON Months = t.id AND Months = t.months",
            (1, 64),
            "bound twice",
        ),
        ("SELECT DISTINCT Size FROM Risk.Fees", (1, 17), 'the key "Kind"'),
        ("SELECT @x FROM Risk", (1, 8), "--param x=VALUE"),
        ("SELECT * FROM Risk PREDICTION JOIN loan AS t", (1, 20), "NATURAL"),
        (
            "SELECT * FROM Risk PREDICTION JOIN loan AS t ON Risk.Purpose = t.porpoise",
            (1, 64),
            'Did you mean "purpose"',
        ),
        (
            "SELECT * FROM Risk NATURAL PREDICTION JOIN (SELECT 'lots' AS [Sum Lent])",
            (1, 20),
            "not a number",
        ),
        ("SELECT * FROM Terms.CASES", (1, 15), "DRILLTHROUGH"),
        ("SELECT * FROM Risk.CONTENTS", (1, 15), ".CONTENT"),
        (
            "SELECT * FROM Risk NATURAL PREDICTION JOIN OPENROWSET('a', 'b', 'c')",
            (1, 44),
            "--data-source",
        ),
    ],
)
def test_mistakes(mine, script, place, message):
    with pytest.raises(DMXError, match=message) as caught:
        mine.dmx(script)
    assert (caught.value.line, caught.value.column) == place


def test_dates_are_counted_in_days_and_read_month_first(mine):
    found = mine.dmx(
        """SELECT d - e, 1.5 + e, Month(us), Day(iso), CASE e WHEN '1/2/2020' THEN 'then' END,
        CASE '1' WHEN 1 THEN 'one' END
        FROM (SELECT @d AS d, @e AS e, '3/4/2020 1:00:00 PM' AS us, '2020-03-04' AS iso)
        WHERE us > e AND d - e > 30""",
        d=datetime.datetime(2020, 2, 2, 12),
        e=datetime.date(2020, 1, 2),
    )
    later = datetime.datetime(2020, 1, 3, 12)
    assert [column[0].as_py() for column in found.columns] == [31.5, later, 3, 4, "then", "one"]


@pytest.mark.parametrize("text", ["1/2/14", "1/2/60", "1-2-2014", " 1/2/2014 3:00 PM", ""])
def test_a_column_of_text_is_the_same_date_as_a_literal(mine, text):
    found = mine.dmx(
        f"SELECT '{text}' - @day, written - @day FROM (SELECT '{text}' AS written)",
        day=datetime.datetime(2014, 1, 1),
    )
    assert found[0].to_pylist() == found[1].to_pylist()


def test_distinct_text_goes_in_any_case(mine):
    found = mine.dmx("SELECT DISTINCT a FROM (SELECT 'x' AS a UNION SELECT 'X' UNION SELECT 'y')")
    assert found[0].to_pylist() == ["x", "y"]


def test_distinct_gives_the_range_and_the_states_of_a_models_own_cases():
    with neuromine.connect(":memory:") as own:
        own.dmx(
            """CREATE MINING STRUCTURE S (id LONG KEY, opened DATE CONTINUOUS, purpose TEXT DISCRETE);
            INSERT INTO S @rows;
            ALTER MINING STRUCTURE S ADD MINING MODEL M (id, opened, purpose PREDICT)
            USING Microsoft_Decision_Trees (MINIMUM_SUPPORT = 0.1) WITH FILTER (purpose <> 'Boat')""",
            rows=LOANS,
        )
        assert own.dmx("SELECT DISTINCT TOP @n purpose FROM M", n=2)[0].to_pylist() == [None, "Car"]
        [trained] = own.dmx_results("INSERT INTO M")
        assert "MINIMUM_SUPPORT has no effect" in trained.message
        ends = own.dmx("SELECT DISTINCT RangeMin(opened), RangeMax(opened) FROM M")
    opened = LOANS["opened"][LOANS["purpose"] != "Boat"]
    assert [column[0].as_py().date() for column in ends.columns] == [opened.min(), opened.max()]
