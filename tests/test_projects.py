"""Importing invented projects. The cases are checked against joins done in plain Python."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import project_files as xml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from project_files import element, model, nested, scalar, structure, use

import neuromine
from neuromine import NeuromineError
from neuromine.ssas.objects import Objects
from neuromine.ssas.parser import parse_script
from neuromine.ssas.projects import documents

pytestmark = pytest.mark.in_memory

N, NET, LOGISTIC = 120, "Microsoft_Neural_Network", "Microsoft_Logistic_Regression"
GRAMS = np.random.default_rng(0).integers(5_000, 40_000, N).tolist()
PESTS = {1: "mite", 2: "moth", 3: "wasp"}
VISITS = [(hive, pest) for hive in range(N) for pest in PESTS if (hive // pest) % 2]
TABLES = {
    "Hive": {
        "Hive No": range(N),
        "Grams": GRAMS,
        "SiteId": [n % 3 if n else None for n in range(N)],
        "Lost": [grams < 20_000 for grams in GRAMS],
    },
    "Site": {"Id": [0, 1, 2], "ShireId": [7, 7, 8]},
    "Shire": {"Id": [7, 8], "Name": ["Kent", "Fife"]},
    "Visit": {"Hive": [hive for hive, _ in VISITS], "Pest": [pest for _, pest in VISITS]},
    "Pest": {"Id": list(PESTS), "Name": list(PESTS.values())},
}


def stored(name, *columns):
    return element(f"dbo_{name}", *columns, DbSchemaName="dbo", DbTableName=name)


KG = element("Kg", DbColumnName="Kg", ComputedColumnExpression="Grams / 1000 -- whole ones")
SEEN = "SELECT Hive, Pest\r\nFROM dbo.Visit WHERE 'a' + 'b' = 'ab';"
VIEW = xml.view(
    stored("Hive", "Hive_x0020_No", KG, element("Site", DbColumnName="SiteId"), "Lost"),
    stored("Site", "Id", "ShireId"),
    stored("Shire", "Id", element("Label", ComputedColumnExpression="[Name] + '''s'")),
    stored("Pest", "Id", "Name"),
    stored("Gone", "Id"),
    element("Seen", "Hive", "Pest", DbTableName="Seen", TableType="View", QueryDefinition=SEEN),
    keys=xml.foreign_key("dbo_Hive.Site", "dbo_Site.Id"),
    relationships=xml.relationship("dbo_Site.ShireId", "dbo_Shire.Id")
    + xml.relationship("Seen.Pest", "dbo_Pest.Id"),
)
KEY = scalar("No", "Long", "Key", "dbo_Hive.Hive_x0020_No", name="Hive No")
LOST = scalar("Lost", "Boolean", "Discrete", "dbo_Hive.Lost")
COLUMNS = [scalar("Kg", "Double", "Continuous", "dbo_Hive.Kg"), KEY, LOST]
USES = [use("No", "Key", name="Hive No"), use("Kg"), use("Lost", "PredictOnly")]


def hives(*models, name="Hives", columns=COLUMNS):
    return structure(
        name, columns, models or [model("Loss", LOGISTIC, *USES)], HoldoutMaxPercent=25
    )


def write(name, text, encoding="utf-8-sig"):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(text, encoding)
    return name


def fill(mine, tables=TABLES):
    for name in tables:
        mine.write(name, TABLES[name])
    return mine


@pytest.fixture
def farm():
    write("Any name.dsv", VIEW)
    with neuromine.connect(":memory:") as mine:
        yield fill(mine)


def reasons(outcome):
    return {row["name"]: row["reason"] for row in outcome.skipped.to_pylist()}


def names(mine):
    """Of the structures, and of the models."""
    entries = Objects(mine.store).entries()
    return [sorted(e.name for e in entries if e.kind == kind) for kind in ("STRUCTURE", "MODEL")]


def test_bindings_are_resolved_through_the_view(server):
    pest = scalar(
        "Pest", "Long", "Key", "Seen.Pest", extra=xml.bound("NameColumn", "dbo_Pest.Name")
    )
    columns = [
        *COLUMNS,
        scalar("Shire", "Text", "Discrete", "dbo_Shire.Label"),
        scalar("Site", "Long", "Discrete", "dbo_Hive.Site", nulls="ZeroOrBlank"),
        nested("Pests", ["Seen.Hive"], pest),
    ]
    loss = model(
        "Loss", LOGISTIC, *USES, use("Shire"), use("Pests", None, use("Pest", "Key"), name="Bugs")
    )
    write("p.asdatabase", xml.database(hives(loss, columns=columns), VIEW))
    outcome = fill(server).import_project("p.asdatabase")
    assert reasons(outcome) == {}
    cases = server.dmx("SELECT * FROM Hives.CASES ORDER BY [Hive No]").to_pylist()
    assert [case | {"Pests": sorted(p["Pest"] for p in case["Pests"])} for case in cases] == [
        {
            "Kg": GRAMS[n] // 1000,
            "Hive No": n,
            "Lost": GRAMS[n] < 20_000,
            "Shire": ["Kent's", "Kent's", "Fife's"][n % 3] if n else None,
            "Site": n % 3,
            "Pests": [PESTS[pest] for hive, pest in VISITS if hive == n],
        }
        for n in range(N)
    ]
    [made] = outcome.made
    assert (made.cases, made.held_out) == (N, N // 4)
    assert made.models[0].metrics["Lost"]["accuracy"] >= 0.85


def test_a_key_of_several_columns_is_joined_as_text(farm):
    key = scalar("Visit", "Long", "Key", "Seen.Hive", "Seen.Pest")
    pests = nested(
        "Same", ["Seen.Hive", "Seen.Pest"], scalar("Case key", "Long", "Key", "Seen.Pest")
    )
    farm.import_project(write("v.dmm", structure("Visits", [key, pests])))
    cases = farm.dmx("SELECT FLATTENED * FROM Visits.CASES").to_pydict().values()
    assert dict(zip(*cases, strict=True)) == {f"{hive}|{pest}": pest for hive, pest in VISITS}


def test_the_script_says_all_that_the_designer_did(farm):
    kg = ("Double", "Discretized", "dbo_Hive.Kg")
    columns = [
        KEY,
        scalar(
            "Kg",
            "Double",
            "Continuous",
            kg[2],
            Distribution="LogNormal",
            extra=xml.flags("NOT NULL"),
        ),
        scalar("Size", *kg, DiscretizationMethod="EqualAreas", DiscretizationBucketCount=3),
        LOST,
        nested("Pests", ["Seen.Hive"], scalar("Pest", "Long", "Key", "Seen.Pest")),
    ]
    loss = model(
        "Loss",
        NET,
        USES[0],
        use("Kg", name="Weight"),
        use("Size", extra=xml.flags("MODEL_EXISTENCE_ONLY")),
        use("Lost", "Predict"),
        use("Pests", None, use("Pest", "Key"), filter="[Pest] <> 3"),
        filter="[Kg] >\r\n 9",
        HIDDEN_NODE_RATIO=1.5,
        HOLDOUT_SEED="",
    )
    holdout = {"HoldoutMaxPercent": 30, "HoldoutMaxCases": 10, "HoldoutSeed": 12}
    write("h.dmm", structure("Hives", columns, [loss], **holdout))
    script = farm.import_project("h.dmm", run=False).dmx
    create, _, add, train, _ = " ".join(script.split()).split(";")
    assert create == (
        "CREATE MINING STRUCTURE [Hives] ( [Hive No] LONG KEY, "
        "[Kg] DOUBLE LOG_NORMAL NOT NULL CONTINUOUS, [Size] DOUBLE DISCRETIZED(EQUAL_AREAS, 3), "
        "[Lost] BOOLEAN DISCRETE, [Pests] TABLE ( [Pest] LONG KEY ) ) "
        "WITH HOLDOUT (30 PERCENT OR 10 CASES) REPEATABLE (12)"
    )
    assert add + train == (
        " ALTER MINING STRUCTURE [Hives] ADD MINING MODEL [Loss] ( [Hive No], [Kg] AS [Weight], "
        "[Size] MODEL_EXISTENCE_ONLY, [Lost] PREDICT, [Pests] ( [Pest] ) "
        f"WITH FILTER ([Pest] <> 3) ) USING {NET} (HIDDEN_NODE_RATIO = 1.5) WITH FILTER ([Kg] > 9) "
        "INSERT INTO MINING MODEL [Loss]"
    )
    assert names(farm) == [[], []]
    farm.dmx(script)
    record = farm.model("Loss").record
    assert record.rows_trained + record.rows_held_out == sum(grams >= 10_000 for grams in GRAMS)


def test_every_kind_of_file_gives_the_same_script(farm):
    whole, loss = xml.database(hives(), VIEW), model("Loss", LOGISTIC, *USES)
    write("solution/project/h.DMM", hives())
    write("solution/project/views/v.dsv", VIEW)
    write("solution/project/unlisted.dmm", hives(name="Old"))
    write("loose/v.dsv", VIEW)
    steps = [
        xml.statement("Create", VIEW),
        xml.statement("Create", hives(model("Loss", NET, *USES))),
        xml.statement("Alter", loss, MiningStructureID="Hives id"),
    ]
    paths = [
        write("loose/h.dmm", '<?xml version="1.0" encoding="utf-16"?>\r\n' + hives(), "utf-8"),
        "loose",
        write("solution/project/p.dwproj", xml.dwproj(["H.dmm"], ["views\\v.dsv"])),
        "solution/project",
        "solution",
        write("solution/s.sln", "Microsoft Visual Studio Solution File"),
        write("a/p.asdatabase", whole),
        write("a/create.xmla", xml.statement("Create", whole), "utf-16"),
        write("a/batch.xmla", f"<Envelope><Batch>{''.join(steps)}</Batch></Envelope>"),
        write("a/go.xmla", "\nGO\n".join(steps)),
        write("loose/alone.xmla", xml.statement("Alter", hives())),
    ]
    [script] = {farm.import_project(path, run=False).dmx for path in paths}
    assert len(parse_script(script)) == 4
    assert "hunter2" not in script and "Skipped" not in script


def test_with_no_view_bindings_name_the_tables(farm):
    columns = [KEY, LOST, scalar("Kg", "Long", "Continuous", "dbo_Hive.Grams")]
    other = structure("Other", [scalar("Id", "Long", "Key", "dbo_Gone.Id")])
    outcome = farm.import_project(write("a/s.xmla", hives(columns=columns) + other))
    assert sorted(farm.dmx("SELECT Kg FROM Hives.CASES")[0].to_pylist()) == sorted(GRAMS)
    assert 'view, "Farm", is missing' in outcome.made[0].notes[0]
    assert "Put the .dsv file beside it" in reasons(outcome)["Other"]


def test_what_cannot_be_made_is_listed_and_stops_nothing(farm):
    models = [
        model("Bayes", "Microsoft_Naive_Bayes", *USES),
        model("Ratio", NET, *USES, HIDDEN_NODE_RATIO=-1),
        model("Empty", LOGISTIC, *USES, filter="Kg > 1000"),
        model("Stray", LOGISTIC, *USES, use("Colour")),
        model("Loss", LOGISTIC, *USES),
        model("LOSS", NET, *USES),
    ]
    structures = [
        structure("Cube", [KEY], source={"CubeID": "Sales"}),
        structure("Gone", [scalar("Id", "Long", "Key", "dbo_Gone.Id")]),
        structure("Apart", [KEY, scalar("Pest", "Long", "Discrete", "Seen.Pest")]),
        structure("Typo", [KEY, scalar("Kg", "Real", "Continuous", "dbo_Hive.Kg")]),
        hives(model("Hopeless", LOGISTIC, *USES, filter="Kg < 0"), name="Barren"),
        hives(*models),
    ]
    outcome = farm.import_project(write("p.asdatabase", xml.database("".join(structures), VIEW)))
    expected = {
        "Cube": "source is a cube",
        "Gone": 'no table "dbo.Gone"',
        "Apart": "No relationship",
        "Typo": 'The Type of "Kg" is Real',
        "Hopeless": "case",
        "Barren": "None of its models",
        "Bayes": "The nearest is",
        "Ratio": "hidden_node_ratio",
        "Empty": "case",
        "Stray": 'no column with the ID "Colour"',
        "LOSS": "another model of this name",
    }
    found = reasons(outcome)
    assert found.keys() == expected.keys()
    for name, words in expected.items():
        assert words.lower() in found[name].lower() and not found[name].startswith("Line")
    assert names(farm) == [["Hives"], ["Loss"]]
    assert outcome.models["name"].to_pylist() == ["Loss"]


def test_only_a_whole_success_replaces(farm, monkeypatch):
    def state():
        with farm.database.session() as session:
            return names(farm), farm.models().to_pylist(), session.tables()

    farm.import_project(write("h.dmm", hives()))
    farm.dmx("SELECT * INTO Mine USING linear FROM Loss")
    before = state()
    assert "--replace" in reasons(farm.import_project("h.dmm"))["Hives"]
    assert "--replace" in reasons(farm.import_project(write("o.dmm", hives(name="Other"))))["Loss"]
    unbound = hives(columns=[scalar("No", "Long", "Key", "dbo_Gone.Id")], name="HIVES")
    hopeless = hives(model("New", LOGISTIC, *USES), model("Loss", NET, *USES, filter="Kg < 0"))
    for failing in (unbound, hopeless):
        assert not farm.import_project(write("f.dmm", failing), replace=True).made
    assert state() == before

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("neuromine.ssas.processing.train", interrupt)
        farm.import_project("h.dmm", replace=True)
    assert state() == before

    outcome = farm.import_project(write("h.dmm", hives(model("Loss", NET, *USES))), replace=True)
    assert names(farm) == [["Hives"], ["Loss"]]
    assert farm.models()["algorithm"].to_pylist() == [NET.lower()]
    assert "also had Mine, now dropped" in repr(outcome)


def test_names_stay_names(farm):
    @settings(max_examples=5)
    @given(st.text("]['\";-/*(){}.$é a", min_size=1, max_size=12).map("x{}y".format))
    def check(name):
        farm.write('"' + name.replace('"', '""') + '"', {name: [4, 5]}, replace=True)
        table = element("t", element("c", DbColumnName=name), DbTableName=name)
        columns = [scalar("k", "Long", "Key", "t.c", name=name)]
        write("n.asdatabase", xml.database(structure(name, columns), xml.view(table)))
        assert reasons(farm.import_project("n.asdatabase", replace=True)) == {}
        cases = farm.dmx(f"SELECT * FROM [{name.replace(']', ']]')}].CASES")
        assert cases.to_pydict() == {name: [4, 5]}

    check()


@pytest.mark.parametrize(
    "filter", ["Kg > 1); DROP MINING MODEL kept; SELECT (1", "Kg > 1) USING mlp FILTER (1", "Kg --"]
)
def test_a_filter_stays_a_condition(farm, filter):
    outcome = farm.import_project(
        write("h.dmm", hives(model("M", NET, *USES, filter=filter))), run=False
    )
    assert "not one condition" in reasons(outcome)["M"]
    assert len(parse_script(outcome.dmx)) == 2


def test_a_views_sql_can_only_read(farm):
    for sql in ("SELECT 1 Id) q; DROP TABLE Hive; SELECT (1", "DELETE FROM Hive"):
        write("Any name.dsv", xml.view(element("q", "Id", QueryDefinition=sql)))
        write("q.dmm", structure("Q", [scalar("Id", "Long", "Key", "q.Id")]))
        assert list(reasons(farm.import_project("q.dmm"))) == ["Q"]
    assert len(farm.read("Hive")) == N


def test_a_project_reads_nothing_outside_its_folder(farm, tmp_path):
    write("outside.dmm", hives(name="Outside"))
    paths = ["..\\outside.dmm", str(tmp_path / "outside.dmm"), "link.dmm", "p.dwproj", "lost.dmm"]
    write("p/p.dwproj", xml.dwproj(paths, []))
    Path("p/link.dmm").symlink_to(tmp_path / "outside.dmm")
    outcome = farm.import_project("p")
    found = reasons(outcome)
    assert not outcome.made and len(found) == 4
    assert "outside the project" in found["outside.dmm"] and "outside the" in found["link.dmm"]
    assert "There is no file" in found["lost.dmm"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]><a>&e;</a>', "has a DOCTYPE"),
        ('<!DOCTYPE a [<!ENTITY e "x"><!ENTITY f "&e;&e;">]><a>&f;</a>', "has a DOCTYPE"),
        ("<a>" * 101, "100 deep"),
        ("<a>" + "<b/>" * 1000 + "</a>", "1,000 elements"),
        ("<a>" + " " * 10_000 + "</a>", "10,000 bytes"),
        ("<a>\n<b></a>", "not well-formed XML: mismatched tag: line 2"),
        ("", "not well-formed"),
        ("<Database/>", "holds no mining structure"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_files_are_refused(mine, monkeypatch, text, message):
    monkeypatch.setattr(documents, "MOST_BYTES", 10_000)
    monkeypatch.setattr(documents, "MOST_ELEMENTS", 1000)
    with pytest.raises(NeuromineError, match=message):
        mine.import_project(write("bad.xmla", text))


def test_a_damaged_project_gives_a_script_or_our_own_error(mine):
    pests = nested("Pests", ["Seen.Hive"], scalar("Pest", "Text", "Key", "dbo_Pest.Name"))
    whole = xml.database(hives(columns=[*COLUMNS, pests]), VIEW)

    @settings(max_examples=60)
    @given(st.integers(1, 10**6), st.sampled_from(["drop", "clear", "repeat", "attributes", "]'"]))
    def check(number, damage):
        root = ElementTree.fromstring(whole)
        pairs = [(parent, child) for parent in root.iter() for child in parent]
        parent, child = pairs[number % len(pairs)]
        {
            "drop": lambda: parent.remove(child),
            "clear": child.clear,
            "repeat": lambda: parent.append(child),
            "attributes": child.attrib.clear,
        }.get(damage, lambda: setattr(child, "text", damage))()
        write("d.asdatabase", ElementTree.tostring(root, "unicode"))
        try:
            outcome = mine.import_project("d.asdatabase", run=False)
        except NeuromineError as error:
            assert "no mining structure" in str(error)
        else:
            assert parse_script(outcome.dmx) or outcome.left_out

    check()


def test_the_command(cli):
    models = model("Loss", LOGISTIC, *USES), model("Groups", "Microsoft_Time_Series", *USES)
    write("p.asdatabase", xml.database(hives(*models), VIEW))
    status, script, _ = cli("import", "p.asdatabase", "--dmx")
    assert status == 0 and script.startswith("-- Skipped the model Groups")
    assert len(parse_script(script)) == 4 and not Path("neuromine.duckdb").exists()
    fill(neuromine.connect(), ["Hive"])
    status, out, _ = cli("import", "p.asdatabase")
    assert status == 0 and "Hives: 120 cases, 30 of them for testing" in out and "accuracy" in out
    status, out, errors = cli("import", "p.asdatabase")
    assert status == 2 and "--replace" in out and "Nothing was imported" in errors
    status, out, _ = cli("import", "p.asdatabase", "--replace", "--json")
    assert json.loads(out)["structures"][0]["models"][0]["metrics"]["Lost"]["auc"] > 0.9
    assert "hunter2" not in out
    assert cli("export", "Loss", "m.neuromine")[0] == 0
    assert cli("import", "m.neuromine", "--name", "copy")[:2] == (0, "Imported copy@1.\n")
    assert cli("import", "p.asdatabase", "--name", "x")[0] == 2
    assert "are for a project" in cli("import", "m.neuromine", "--dmx")[2]


def test_a_clustering_model_runs_as_a_map(farm):
    groups = model("Groups", "Microsoft_Clustering", *USES, CLUSTER_COUNT=2, SAMPLE_SIZE=0)
    outcome = farm.import_project(write("p.asdatabase", xml.database(hives(groups), VIEW)))
    assert "finds clusters" in repr(outcome) and "runs as a Kohonen map" in repr(outcome)
    assert farm.dmx("SELECT NODE_TYPE FROM Groups.CONTENT")[0].to_pylist() == [1, 5, 5]
