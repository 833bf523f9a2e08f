"""DMX's procedures, schema rowsets and backups."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from dmx import bank, open_bank
from pyarrow import parquet
from quick import ROW_BY_ROW
from scipy.stats import norm

import neuromine
from neuromine import DMXError, NeuromineError
from neuromine.databases.store import Store
from neuromine.families.base import Family
from neuromine.ssas.rowsets import ROWSETS

pytestmark = pytest.mark.in_memory

CASES = "(SELECT * FROM Loans.CASES WHERE {}) AS t"
RISK = """SELECT t.Outcome, Predict(Outcome) AS said, PredictProbability(Outcome, 'default') AS p
FROM Risk PREDICTION JOIN {} ON Risk.Purpose = t.Purpose AND Risk.[Sum Lent] = t.Amount
AND Risk.Months = t.Months AND Risk.Secured = t.Secured AND Risk.Fees.Kind = t.Fees.Kind"""
LIKELIHOODS = ["Log Score", "Lift", "Root Mean Square Error"]


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    with neuromine.connect(tmp_path_factory.mktemp("bank") / "bank.duckdb") as mine:
        open_bank(mine)
        nested = {"fee": "fee"}
        columns = {"fee.loan_id": "parent(id)", "fee.kind": "key"}
        mine.train("plain", "loan", "outcome", algorithm="linear", nested=nested, columns=columns)
        yield mine


def measures(rows):
    return dict(zip(rows["Measure"].to_pylist(), rows["Value"].to_pylist(), strict=True))


def system(mine, name, where=""):
    return mine.dmx(f"SELECT * FROM $system.{name} {where and 'WHERE ' + where}").to_pylist()


def everything(mine):
    with mine.database.session() as session:
        return {
            n: len(session.read(f"SELECT * FROM {session.quoted(n)}")) for _, n in session.tables()
        }


@pytest.mark.parametrize(
    ("mask", "where"),
    [(1, "IsTrainingCase()"), (2, "IsTestCase()"), (3, "1 = 1"), (7, "Amount > 0")],
)
def test_the_measures_of_classes_equal_numpy(loans, mask, where):
    truth, said, p = (
        np.array(c.to_pylist()) for c in loans.dmx(RISK.format(CASES.format(where))).columns
    )
    so = truth == "default"
    given, marginal = np.where(so, p, 1 - p), np.where(so, so.mean(), 1 - so.mean())
    likely = [
        np.log(given).mean(),
        np.log(given / marginal).mean(),
        np.sqrt(((1 - given) ** 2).mean()),
    ]

    rows = loans.dmx(
        f"CALL System.SystemGetAccuracyResults(Loans, Risk, {mask}, 'outcome', 'default', 0.9)"
    )
    assert rows.schema.names == [
        "ModelName",
        "AttributeName",
        "AttributeState",
        "PartitionIndex",
        "PartitionSize",
        "Test",
        "Measure",
        "Value",
    ]
    assert list(rows.to_pylist()[0].values())[:6] == [
        "Risk",
        "Outcome",
        "default",
        0,
        len(p),
        "Classification",
    ]
    yes = p > 0.9
    counts = [(yes & so).sum(), (yes & ~so).sum(), (~yes & ~so).sum(), (~yes & so).sum()]
    assert list(measures(rows)) == [
        "True Positive",
        "False Positive",
        "True Negative",
        "False Negative",
        *LIKELIHOODS,
    ]
    assert rows["Value"].to_pylist() == pytest.approx([*counts, *likely])

    rows = loans.dmx("CALL SystemGetAccuracyResults([Loans], @set, 'Outcome', NULL)", set=str(mask))
    assert list(measures(rows)) == ["Pass", "Fail", *LIKELIHOODS]
    assert rows["Value"].to_pylist() == pytest.approx(
        [(said == truth).sum(), (said != truth).sum(), *likely]
    )


def test_the_measures_of_a_quantity_equal_numpy(loans):
    query = f"SELECT t.Amount, Predict(Amount), PredictStdev(Amount) FROM Terms NATURAL PREDICTION JOIN {CASES}"
    truth, mean, stdev = (c.to_numpy() for c in loans.dmx(query.format("IsTestCase()")).columns)
    rows = loans.dmx("CALL SystemGetAccuracyResults(Loans, 2, 'Amount')")
    assert set(rows["Test"].to_pylist()) == {"Estimation"}
    assert list(measures(rows)) == ["Root Mean Square Error", "Mean Absolute Error", "Log Score"]
    expected = [
        np.sqrt(((truth - mean) ** 2).mean()),
        np.abs(truth - mean).mean(),
        norm.logpdf(truth, mean, stdev).mean(),
    ]
    assert rows["Value"].to_pylist() == pytest.approx(expected)


def test_an_item_or_a_bucket_can_be_the_target(loans):
    item = measures(loans.dmx("CALL SystemGetAccuracyResults(Loans, 2, 'Fees(paper)')"))
    assert item["Pass"] > 85 and item["Pass"] + item["Fail"] == 100
    assert (
        measures(loans.dmx("CALL SystemGetAccuracyResults(Loans, 2, 'Months', 45)"))[
            "True Positive"
        ]
        > 10
    )


@pytest.mark.parametrize("inputs", ["Job", "Fees"])
def test_accuracy_reads_a_state_in_any_spelling(mine, inputs):
    """The model learns capitals, which are the rarer among the test cases."""
    mine.dmx(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, Job TEXT DISCRETE, Paid TEXT DISCRETE,
          Fees TABLE (Kind TEXT KEY)) WITH HOLDOUT (20 CASES) REPEATABLE (1);
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, {inputs}, Paid PREDICT_ONLY) USING tree;
        INSERT INTO S.COLUMN_VALUES @rows""",
        rows={"Id": range(100)},
    )
    held = mine.dmx("SELECT IsTestCase() FROM S.CASES")[0].to_pylist()
    words = [("yes", "no")[i % 2] if own else ("YES", "NO")[i % 2] for i, own in enumerate(held)]
    fees = [[{"Kind": word}] for word in words]
    found = mine.dmx(
        """DELETE FROM S; INSERT INTO S @rows; CALL SystemGetAccuracyResults(S, 2, 'Paid')""",
        rows=pa.table({"Id": range(100), "Job": words, "Paid": words, "Fees": fees}),
    )
    assert measures(found)["Pass"] == 20


def test_cross_validation_learns_afresh_in_each_fold_and_stores_nothing(loans, monkeypatch):
    before, seen, prepare = everything(loans), [], Family.prepare

    def watched(self, table, *more):
        seen.append(set(table["Loan Id"].to_pylist()))
        return prepare(self, table, *more)

    monkeypatch.setattr(Family, "prepare", watched)
    call = "CALL SystemGetCrossValidationResults(Loans, Terms, 3, 300, 'Amount')"
    rows = loans.dmx(call)
    assert rows["PartitionIndex"].to_pylist() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert set(rows["PartitionSize"].to_pylist()) == {100}
    assert [len(keys) for keys in seen] == [200] * 3
    assert len(set.union(*seen)) == 300 and not set.intersection(*seen)
    assert max(rows["Value"].to_pylist()[::3]) < 0.7 * bank()[0]["amount"].to_numpy().std()
    assert everything(loans) == before
    filtered = loans.dmx("CALL SystemGetCrossValidationResults(Loans, 2, 'Outcome')")
    assert sum(filtered["PartitionSize"].to_pylist()[::5]) == 495


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("SystemGetAccuracyResults(Loans, 4, 'Outcome')", "Add 4"),
        ("SystemGetAccuracyResults(Loans, 'Outcome')", "takes \\(structure"),
        ("SystemGetAccuracyResults(Loans, Rsk, 2, 'Outcome')", 'mean "Risk"'),
        ("SystemGetAccuracyResults(Loans, Terms, 2, 'Outcome')", '"Terms" does not predict'),
        ("SystemGetAccuracyResults(Loans, 2, 'Outcom')", 'mean "Outcome"'),
        ("SystemGetAccuracyResults(Loans, 2, 'Outcome', 'payed')", 'mean "paid"'),
        ("SystemGetAccuracyResults(Loans, 2, 'Outcome', 'paid', 50)", "from 0 to 1"),
        ("SystemGetAccuracyResults(Loans, 2, 'Amount', 3)", "continuous"),
        ("SystemGetAccuracyResults(Loans, 2, 'Fees')", "one of its items"),
        ("SystemGetCrossValidationResults(Loans, 1, 0, 'Outcome')", "2 to 256 folds"),
        ("SystemGetClusterAccuracyResults(Loans, 2)", "clustering"),
        ("System.GetModelAtributes('Risk')", 'mean "GetModelAttributes"'),
        ("GetAttributeScores('Risk', 'Outcome', 'paid')", "value1, value2"),
        ("GetAttributeScores('Risk', 'Outcome', NULL, NULL, 'Purpos', 'Car')", 'mean "Purpose"'),
    ],
)
def test_a_mistaken_call_is_explained(loans, call, words):
    with pytest.raises(DMXError, match=words):
        loans.dmx(f"CALL {call}")


def test_a_models_attributes(loans):
    rows = {
        r["ATTRIBUTE_NAME"]: r
        for r in loans.dmx("CALL System.GetModelAttributes('Terms')").to_pylist()
    }
    uses = {name: (row["IS_INPUT"], row["IS_PREDICTABLE"]) for name, row in rows.items()}
    assert (uses["Purpose"], uses["Months"], uses["Fees(late)"]) == (
        (True, False),
        (False, True),
        (True, True),
    )
    assert "Loan Id" not in rows and rows["Months"]["CONTENT_TYPE"] == "DISCRETIZED"


@pytest.mark.parametrize("name", ["Risk", "plain"])
def test_the_viewers_scores_are_those_of_discriminate(loans, name):
    viewer = "CALL System.Microsoft.AnalysisServices.System.DataMining.NeuralNet.GetAttributeScores"
    rows = loans.dmx(f"{viewer}('{name}', 'Outcome', 'default', 'paid')").to_pylist()
    ours = loans.model(name).discriminate("default", "paid", noise=True).to_pylist()
    assert {(r["LIFT_1"], r["IS_FINDING"]) for r in rows} >= {
        (r["lift_1"], r["finding"]) for r in ours
    }
    assert [rows[0][key] for key in ("FAVORS", "SCORE", "IS_FINDING")] == ["default", 100, True]
    assert rows[0]["ATTRIBUTE_NAME"].startswith(("Fees(late)", "fee(late)"))
    assert not all(row["IS_FINDING"] for row in rows)


def test_the_viewer_lists_every_value_and_takes_its_own_ranges(mine):
    random = np.random.default_rng(1)
    x, kind = random.normal(80, 14, 200), ["rare", *["a", "b"] * 99, "a"]
    mine.write("t", {"x": x, "kind": kind, "y": x + random.normal(0, 5, 200)})
    mine.train("m", "t", "y", algorithm="linear")
    rows = {
        r["ATTRIBUTE_VALUE"]: r for r in mine.dmx("CALL GetAttributeScores('m', 'y')").to_pylist()
    }
    lowest = f"{x.min():.3f} - {x.mean() + norm.ppf(0.25) * x.std():.3f}"
    assert rows[lowest]["IS_FINDING"] and sum(row["SUPPORT"] for row in rows.values()) == 400
    assert (rows["rare"]["SCORE"], rows["rare"]["IS_FINDING"]) == (None, False)
    fixed = mine.dmx("CALL GetAttributeScores('m', 'y', NULL, NULL, 'x', @range)", range=lowest)
    assert set(fixed["ATTRIBUTE_NAME"].to_pylist()) == {"kind"}


@pytest.mark.parametrize("name", ROWSETS)
def test_a_rowset_has_the_same_typed_columns_when_empty_and_names_no_place(loans, mine, name):
    empty, full = (each.dmx(f"SELECT * FROM $system.{name}") for each in (mine, loans))
    assert len(full) and empty.schema == full.schema and pa.null() not in empty.schema.types
    assert "bank.duckdb" not in str(full.to_pylist())


def test_the_rowsets_describe_models_and_structures(loans):
    risk, terms, plain = system(loans, "DMSCHEMA_MINING_MODELS")
    assert [risk[k] for k in ("MODEL_CATALOG", "MINING_STRUCTURE", "FILTER", "IS_POPULATED")] == [
        "bank",
        "Loans",
        "Amount > 0",
        True,
    ]
    assert "MEMBERS=1" in risk["MINING_PARAMETERS"] and terms["TRAINING_SET_SIZE"] == 400
    assert (terms["PREDICTION_ENTITY"], plain["PREDICTION_ENTITY"]) == (
        "Amount,Months,Fees",
        "outcome",
    )
    [structure] = system(loans, "dmschema_mining_structures")
    assert [structure[f"HOLDOUT_{k}"] for k in ("MAXPERCENT", "SEED", "ACTUAL_SIZE")] == [
        20,
        7,
        100,
    ]
    [size] = system(loans, "DMSCHEMA_MINING_STRUCTURE_COLUMNS", "COLUMN_NAME = 'Size'")
    assert (size["CONTAINING_COLUMN"], size["ORDINAL_POSITION"], size["DATA_TYPE"]) == (
        "Fees",
        2,
        5,
    )
    columns = {
        (r["MODEL_NAME"], r["COLUMN_NAME"]): r for r in system(loans, "DMSCHEMA_MINING_COLUMNS")
    }
    assert columns["Risk", "Sum Lent"]["SOURCE_COLUMN"] == "Amount"
    assert (
        columns["plain", "outcome"]["IS_PREDICTABLE"]
        and not columns["plain", "outcome"]["IS_INPUT"]
    )
    assert columns["plain", "kind"]["CONTAINING_COLUMN"] == "fee"
    content = system(loans, "DMSCHEMA_MINING_MODEL_CONTENT", "MODEL_NAME = 'Terms'")
    assert content == loans.dmx("SELECT * FROM Terms.CONTENT").to_pylist()
    assert [r["DATA_SOURCE_NAME"] for r in system(loans, "MDSCHEMA_INPUT_DATASOURCES")] == ["Bank"]
    with pytest.raises(DMXError, match='mean "DMSCHEMA_MINING_MODELS"'):
        system(loans, "DMSCHEMA_MINING_MODEL")


def test_the_services_come_from_the_registry(mine):
    assert {r["SERVICE_NAME"].lower() for r in system(mine, "DMSCHEMA_MINING_SERVICES")} > set(
        ROW_BY_ROW
    )
    rows = system(
        mine, "DMSCHEMA_MINING_SERVICE_PARAMETERS", "SERVICE_NAME = 'Microsoft_Neural_Network'"
    )
    assert (rows[0]["PARAMETER_NAME"], rows[0]["DEFAULT_VALUE"]) == ("HOLDOUT_PERCENTAGE", "30")
    mine.dmx(
        "CREATE MINING MODEL m (k LONG KEY, x LONG CONTINUOUS, y TEXT DISCRETE PREDICT) USING Microsoft_Neural_Network (MAXIMUM_STATES = 9)"
    )
    [model] = system(mine, "DMSCHEMA_MINING_MODELS")
    assert not model["IS_POPULATED"] and model["MINING_PARAMETERS"] == (
        "HOLDOUT_PERCENTAGE=30, HOLDOUT_SEED=0, MAXIMUM_INPUT_ATTRIBUTES=255, MAXIMUM_OUTPUT_ATTRIBUTES=255, "
        "MAXIMUM_STATES=9, SAMPLE_SIZE=10000, HIDDEN_NODE_RATIO=4"
    )


@pytest.fixture(scope="module")
def backup(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("backup") / "all.abf"
    loans.dmx(f"EXPORT MINING STRUCTURE Loans MINING MODEL plain TO '{path}' WITH DEPENDENCIES")
    return path


def edited(backup, change):
    """A copy, after `change(structure, members)`."""
    with zipfile.ZipFile(backup) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["backup.json"])
    change(index["parts"][0]["structure"], members)
    with zipfile.ZipFile("edited.abf", "w") as archive:
        for name, content in (members | {"backup.json": json.dumps(index)}).items():
            archive.writestr(name, content)
    return "IMPORT FROM 'edited.abf'"


def test_a_structure_comes_back_with_its_cases_and_models(loans, backup, mine):
    mine.dmx(f"IMPORT FROM '{backup}'")
    for query in (
        "SELECT *, IsTestCase() AS test FROM Loans.CASES",
        RISK.format(CASES.format("1 = 1")),
        "SELECT PredictProbability(outcome) FROM plain",
        "CALL GetAttributeScores('Risk', 'Outcome')",
    ):
        assert mine.dmx(query) == loans.dmx(query)
    assert mine.model("Risk").importance() == loans.model("Risk").importance()
    before = everything(mine)
    with pytest.raises(DMXError, match='already a mining structure "Loans"'):
        mine.dmx(f"IMPORT FROM '{backup}'")
    assert everything(mine) == before


def test_a_model_takes_its_structure_but_no_cases_and_no_query(loans, mine):
    loans.dmx("EXPORT MINING MODEL Terms TO 'terms.dmb'")
    with zipfile.ZipFile("terms.dmb") as archive:
        assert archive.namelist() == ["0/0.neuromine", "backup.json"]
        assert b"OPENQUERY" not in archive.read("backup.json")
    mine.dmx("IMPORT FROM 'terms.dmb'")
    assert [row["MODEL_NAME"] for row in system(mine, "DMSCHEMA_MINING_MODELS")] == ["Terms"]
    assert mine.dmx("SELECT Amount FROM Terms") == loans.dmx("SELECT Amount FROM Terms")
    with pytest.raises(DMXError, match="holds no cases"):
        mine.dmx("SELECT * FROM Loans.CASES")


def test_files_are_never_overwritten_and_strange_ones_are_explained(loans, backup):
    Path("real.abf").write_bytes(real := "This backup was created using XPress9".encode("utf-16"))
    Path("cut.abf").write_bytes(backup.read_bytes()[:999])
    for script, words in {
        "EXPORT MINING MODEL Risk TO 'real.abf'": "already exists",
        "EXPORT MINING MODEL Risk TO 'risk.py'": ".abf or .dmb",
        "EXPORT MINING MODEL Risk, Nothing TO 'new.abf'": "no mining model",
        "EXPORT MINING MODEL Risk TO 'nowhere/new.abf'": "no folder",
        "IMPORT FROM 'real.abf'": "XMLA.*neuromine import",
        "IMPORT FROM 'cut.abf'": "damaged",
        "IMPORT FROM 'absent.abf'": "no file",
    }.items():
        with pytest.raises(DMXError, match=words):
            loans.dmx(script)
    assert {path.name for path in Path().iterdir()} == {"real.abf", "cut.abf"}
    assert Path("real.abf").read_bytes() == real


def test_an_imported_binding_and_cache_are_ignored(backup, mine):
    mine.write("precious", {"a": [1]})
    binding = "INSERT INTO Loans ([Loan Id]) OPENQUERY(x, 'SELECT a FROM precious')"
    mine.dmx(edited(backup, lambda s, _: s.update(binding=binding, cases_table="precious")))
    assert len(mine.dmx("SELECT * FROM Loans.CASES")) == 500
    with pytest.raises(DMXError, match="give a source"):
        mine.dmx("DELETE FROM MINING STRUCTURE Loans; INSERT INTO MINING STRUCTURE Loans")
    assert mine.tables() == ["precious"]


def repeat_cases(_, members):
    rows, content = parquet.read_table(io.BytesIO(members["0/cases.parquet"])), io.BytesIO()
    parquet.write_table(pa.concat_tables([rows, rows]), content)
    members["0/cases.parquet"] = content.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        lambda s, _: s.update(name="a@1"),
        lambda s, _: s.update(seed="7"),
        lambda s, _: s.update(created_at="soon"),
        lambda s, _: s.update(columns=[]),
        lambda s, _: s["columns"][1].update(type="BLOB"),
        lambda s, _: s["models"][0].update(filter="Nothing > 1"),
        lambda s, _: s["models"][0].update(service="magic"),
        lambda s, _: s["models"][0]["columns"][1].update(source="Nothing"),
        lambda s, _: s["models"][0]["columns"][1].update(name="Other"),
        lambda s, _: s["models"].append(s["models"][0]),
        lambda _, members: members.update({"1/0.neuromine": b"{}"}),
        lambda _, members: members.pop("0/cases.parquet"),
        repeat_cases,
    ],
)
def test_a_damaged_backup_changes_nothing(backup, mine, change):
    with pytest.raises(DMXError, match="damaged"):
        mine.dmx(edited(backup, change))
    assert everything(mine) == {}


@pytest.mark.in_memory(False)
def test_an_import_is_one_transaction(backup, mine, monkeypatch):
    save_in = Store.save_in

    def failing(self, session, record, *rest):
        if record.name == "plain":
            raise NeuromineError("The disk is full.")
        return save_in(self, session, record, *rest)

    monkeypatch.setattr(Store, "save_in", failing)
    monkeypatch.delattr(Store, "drop_in")  # nothing may have to be taken back
    with pytest.raises(DMXError, match="disk is full"):
        mine.dmx(f"IMPORT FROM '{backup}'")
    assert sum(everything(mine).values()) == 1  # the row that gives the store's format


def test_restrictions_are_conditions(loans):
    found = loans.dmx(
        """SELECT c.COLUMN_NAME FROM SystemRestrictSchema($SYSTEM.DMSCHEMA_MINING_COLUMNS,
        [MODEL_CATALOG] = 'bank', MODEL_NAME = @name) AS c WHERE IS_PREDICTABLE OR IS_RELATED_TO_KEY""",
        name="Risk",
    )
    assert found[0].to_pylist() == ["Loan Id", "Outcome", "Kind"]
    whole = loans.dmx("SELECT * FROM SYSTEMRESTRICTSCHEMA($system.DMSCHEMA_MINING_MODELS)")
    assert whole.to_pylist() == system(loans, "DMSCHEMA_MINING_MODELS")
    with pytest.raises(DMXError, match=r"takes \(\$system.rowset"):
        loans.dmx("SELECT * FROM SYSTEMRESTRICTSCHEMA(Loans.CASES, Amount = 1)")


def test_from_may_say_whether_it_means_a_structure_or_a_model(mine):
    mine.dmx(
        """CREATE MINING STRUCTURE [Mining] (k LONG KEY, x LONG DISCRETE, y LONG DISCRETE);
        INSERT INTO [Mining] @rows;
        ALTER MINING STRUCTURE [Mining] ADD MINING MODEL [Mining] (k, x, y PREDICT) USING linear
        WITH DRILLTHROUGH, FILTER (k > 1)""",
        rows={"k": [1, 2], "x": [3, 4], "y": [5, 6]},
    )
    for kind, keys in {"": [1, 2], "mining  Structure": [1, 2], "MINING MODEL": [2]}.items():
        assert mine.dmx(f"SELECT k FROM {kind} Mining.CASES")[0].to_pylist() == keys
    with pytest.raises(DMXError, match="Of a structure, SELECT reads"):
        mine.dmx("SELECT * FROM MINING STRUCTURE Mining.CONTENT")
