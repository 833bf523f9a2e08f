"""Our own file, ONNX and PMML each give Python's answer, or say clearly why they cannot."""

import datetime
import json
import sys
import zipfile
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from exported import required, score_onnx, score_pmml
from plain import random_network, with_layer

import neuromine
from neuromine import NeuromineError
from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.cases.encoder import Encoder
from neuromine.cases.values import kind_of, state_texts
from neuromine.databases import model_file
from neuromine.databases.model_file import model_file_bytes, read_model_file
from neuromine.export.onnx import onnx_bytes
from neuromine.export.pmml import pmml_bytes
from neuromine.model import Model
from neuromine.network.layers import Curve, Layer, Links, Network
from neuromine.training.history import History

FORMATS = {"onnx": (onnx_bytes, score_onnx), "pmml": (pmml_bytes, score_pmml)}
each_format = pytest.mark.parametrize("format", FORMATS)

ODD_TEXT = [
    "",
    " ",
    " a ",
    "A",
    "a",
    "O'Neil \"\\",
    "<&>]]>",
    "特别 😀",
    "a\r\nb\t",
    "<NULL>",
    "NaN",
]
EXTREMES = [None, np.nan, np.inf, -np.inf, 1.7e308, -1e300, 5e-324, -0.0]
NUMBER = NumberCoding(0.5, 2.0, -30.0, 30.0, 0.25, -3.0, 3.0)
QUANTITY = Column("amount", "target", "number", "double", NumberCoding(1e6, 40.0, *[0.0] * 5))
TRAININGS = {
    "default": {"target": "churn"},
    "quantity": {"target": "spend", "members": 2, "hidden": 6},
    "linear": {"target": ["plan", "member"], "algorithm": "linear"},
    "backprop": {"target": ["plan", "spend", "churn"], "algorithm": "backprop"},
}


def assert_same(format, model, table):
    write, score = FORMATS[format]
    if format == "onnx":
        required("onnx")
    found = score(write(model, "m@1"), model, table)
    expected = model.predict(table, prefix="our ").to_pydict()
    assert len(found) == len(expected) - table.num_columns
    assert found["warnings"] == expected["our warnings"]
    for target in model.targets:
        names = list(model.outputs[target.name])
        if target.name in model.labels:
            predicted = names.pop(0)
            assert found[predicted] == expected[f"our {predicted}"]
        tolerance = 1e-7 * getattr(target.coding, "scale", 1)
        for name in names:
            np.testing.assert_allclose(
                found[name], expected[f"our {name}"], 1e-11, tolerance, equal_nan=False
            )


def category(name, values, role="input", **coding):
    kind = kind_of(values.type)
    coding = StateCoding(tuple(state_texts(values)), tuple(range(1, len(values) + 1)), **coding)
    return Column(name, role, kind, str(values.type), coding)


def one_layer(inputs, classes=("a", "b", "c")):
    """A model in which every input matters."""
    target = category("y", pa.array(classes), "target")
    width = len(Encoder(tuple(inputs)).labels)
    size, activation = (len(classes), "softmax") if len(classes) > 2 else (1, "sigmoid")
    links = Links.of(np.random.default_rng(0).normal(size=(size, width)))
    layers = Layer("input", width, "input"), Layer("y", size, "dot", (0,), links, None, activation)
    return Model((*inputs, target), Network(layers, (1,)))


@pytest.fixture(scope="module")
def trained(customers):
    with neuromine.connect(":memory:") as mine:
        return {
            name: mine.train(name, customers[:500], epochs=4, threads=1, progress=False, **options)
            for name, options in TRAININGS.items()
        }


@pytest.fixture(scope="module")
def awkward(customers):
    """Each odd value in turn, in rows that are otherwise ordinary."""
    days = [None, datetime.date.min, datetime.date.max]
    odd = {"income": EXTREMES, "age": [None, -(2**62)], "member": [None], "joined": days}
    odd["plan"] = [None, "BASIC", "basic ", *(text for text in ODD_TEXT if text != "<NULL>")]
    rows = customers[:60].to_pylist()
    changes = [(name, value) for name, values in odd.items() for value in values]
    for row, (name, value) in zip(rows, changes, strict=False):
        row[name] = value
    rows[-1] |= {name: values[-1] for name, values in odd.items()}
    return pa.Table.from_pylist(rows, customers.schema)


@each_format
@pytest.mark.parametrize("name", TRAININGS)
def test_trained_models_score_the_same(format, name, trained, awkward):
    assert_same(format, trained[name].model, awkward)


@each_format
def test_no_rows_give_no_answers(format, trained, awkward):
    for name in ("default", "backprop"):
        assert_same(format, trained[name].model, awkward[:0])


@each_format
@pytest.mark.parametrize("seed", range(12))
def test_random_networks_score_the_same(format, seed):
    random = np.random.default_rng(seed)
    heads = [(1, "identity"), (1, "exp"), (3, "softmax"), (1, "sigmoid")]
    activations = ["identity", "relu", "tanh", "sigmoid", *["silu"] * (format == "onnx")]
    network, n_plain, groups = random_network(random, heads, activations)
    columns = [Column(f"x{i}", "input", "number", "double", NUMBER) for i in range(n_plain)]
    table = {c.name: random.permutation([*EXTREMES, *random.normal(0, 2, 22)]) for c in columns}
    for i, shares in enumerate(groups):
        pooled = {"other_count": 3, "rare": ("rare",)} if random.random() < 0.5 else {}
        states = random.permutation([None, *"abcdef"])[: len(shares) - bool(pooled)]
        columns.append(category(f"c{i}", pa.array(states, pa.string()), **pooled))
        table[f"c{i}"] = random.choice([*states, None, "rare", "new"], 30)
    columns += [QUANTITY, category("three", pa.array([3, 5, 8]), "target")]
    columns.append(category("two", pa.array([False, True]), "target"))
    assert_same(format, Model(tuple(columns), network), pa.table(table))


@each_format
@pytest.mark.parametrize(
    "values",
    [
        pa.array([*ODD_TEXT, "new"]),
        pa.array([0, -7, 2**40, 1]),
        pa.array([2**53, 2**63 - 1, 2**53 + 1]),
        pa.array([0.1, 0.0, np.inf, 1e300, -0.0, 0.3]),
        pa.array([0.1, 2.5, 0.7], pa.float32()),
        pa.array([Decimal("0.10"), Decimal("2"), Decimal("0.11")]),
        pa.array([True, None, False]),
        pa.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        pa.array([datetime.timedelta(hours=hours) for hours in (1, 30, 2)]),
        pa.array([b"\x00", b"a", b"b"]),
    ],
    ids=lambda values: str(values.type),
)
def test_categories_of_every_type_match_exactly(format, values):
    """The last value is new."""
    states = values[:-1] if values.type != pa.float64() else values[:-2]
    table = pa.table({"x": pa.concat_arrays([values, pa.nulls(1, values.type)])})
    assert_same(format, one_layer([category("x", states)]), table)


@each_format
@pytest.mark.parametrize(
    "classes",
    [
        ODD_TEXT,
        [False, True],
        [-1, 2**40, 7],
        [0.5, 2.0],
        [Decimal("0.10"), Decimal("2.00")],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    ],
    ids=lambda classes: type(classes[0]).__name__,
)
def test_classes_of_every_type_come_back(format, classes):
    model = one_layer([category("x", pa.array(range(30)))], classes)
    assert_same(format, model, pa.table({"x": range(31)}))


@each_format
def test_odd_and_clashing_names_are_kept_apart(format):
    names = ["warnings", "predicted_y", "predicted_y_", "input 1", "constant0", " <&\"'\\ 特别\n"]
    model = one_layer([Column(name, "input", "number", "double", NUMBER) for name in names])
    assert_same(format, model, pa.table({n: [i, -i, None] for i, n in enumerate(names)}))


@each_format
def test_times_booleans_and_durations_as_numbers(format):
    table = pa.table(
        {
            "time": [datetime.time(0), datetime.time(17, 30, 1), None],
            "boolean": [True, None, False],
            "number": [None, datetime.timedelta(seconds=2.5), datetime.timedelta(days=-9)],
            "moment": pa.array([None, 10**9, -(10**10)], pa.timestamp("s", "Asia/Tokyo")),
        }
    )
    coding = replace(NUMBER, missing=True, cycles=("day", "week"))
    columns = [Column(f.name, "input", f.name, str(f.type), coding) for f in table.schema]
    assert_same(format, one_layer(columns), table)


def test_onnx_names_its_inputs_and_outputs_for_the_columns():
    model = one_layer([category("warnings", pa.array(["a", "b"]))], [False, True])
    graph = required("onnx").load_from_string(onnx_bytes(model, "m@1")).graph
    assert [given.name for given in graph.input] == ["warnings"]
    assert [output.name for output in graph.output] == [*model.outputs["y"], "warnings_"]


@each_format
def test_saturated_and_unconnected_nodes_and_a_tie(format):
    steep = Links.of([[-100.0], [-90.0], [-3.0]])
    bend = Curve(np.array([-1.0, 1.0]), np.array([2.0, 5.0]))
    layers = (
        Layer("input", 1, "input"),
        Layer("unread", 2, "curve", (0,), Links([1], [0], [2.0]), [1.0, 2.0], curves=(bend, bend)),
        Layer("mean", 1, "dot", (1,), Links.of([[1.0, 1.0]])),
        Layer("spread", 1, "dot", (0,), Links.of([[100.0]]), activation="exp"),
        Layer("faint", 3, "dot", (0,), steep, activation="sigmoid"),
        Layer("shares", 3, "dot", (4,), Links.of(np.eye(3)), activation="share"),
        Layer("tie", 1, "dot", (0,), bias=[0.0], activation="sigmoid"),
    )
    x = Column("x", "input", "number", "double", NUMBER)
    targets = [category(n, pa.array(list(n)), "target") for n in ("abc", "yz")]
    table = pa.table({"x": [-30.0, 0.4, 2.0, 25.0, 30.0]})
    assert_same(format, Model((x, QUANTITY, *targets), Network(layers, (2, 3, 5, 6))), table)
    assert_same(format, Model((x, *targets), Network(layers, (5, 6))), table)


def test_pmml_follows_its_schema(trained):
    required("lxml")
    from lxml import etree

    jpmml = Path(required("jpmml_evaluator").__file__).parent
    [jar] = jpmml.glob("dependencies/pmml-model-[0-9]*.jar")
    schema = etree.XMLSchema(etree.fromstring(zipfile.Path(jar, "pmml.xsd").read_bytes()))
    for stored in trained.values():
        schema.assertValid(etree.fromstring(pmml_bytes(stored.model, "m@1")))


def test_pmml_refuses_by_name_what_it_cannot_express():
    model = one_layer([category("x", pa.array(["a", "b"]))], [0, 1])
    silu = with_layer(model.network, 1, replace(model.network.layers[1], activation="silu"))
    with pytest.raises(NeuromineError, match='no activation "silu", which the layer "y" uses'):
        pmml_bytes(replace(model, network=silu), "m@1")
    with pytest.raises(NeuromineError, match="a column with no name"):
        pmml_bytes(one_layer([category("", pa.array(["a", "b"]))]), "m@1")
    with pytest.raises(NeuromineError, match=r"'a\\x01b': XML has no character"):
        pmml_bytes(one_layer([category("x", pa.array(["a\x01b", "c"]))]), "m@1")


def test_a_missing_onnx_package_is_named(monkeypatch, trained):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(NeuromineError, match=r'pip install "\.\[onnx\]"'):
        onnx_bytes(trained["linear"].model, "m@1")


def read_back(data):
    Path("m.neuromine").write_bytes(data)
    return read_model_file("m.neuromine")


@pytest.fixture(scope="module")
def file(trained):
    return model_file_bytes(trained["quantity"].record, trained["quantity"].model)


@pytest.mark.parametrize("name", TRAININGS)
def test_our_file_changes_no_bit(name, trained, awkward):
    stored = trained[name]
    data = model_file_bytes(stored.record, stored.model)
    record, model = read_back(data)
    added = slice(awkward.num_columns, None)
    assert model.predict(awkward).columns[added] == stored.model.predict(awkward).columns[added]
    assert model.columns == stored.model.columns
    assert record == replace(stored.record, source=record.source, request={}, model_id=0)


def test_an_imported_model_can_be_stored(file, mine, trained):
    mine.store.save(*read_back(file), History())
    assert mine.model("quantity").evaluate() == trained["quantity"].evaluate()


def test_our_file_carries_no_source_out_or_in(trained):
    stored, notes = trained["linear"], ['Passed over a row: "secret".', "It was cut short."]
    data = model_file_bytes(replace(stored.record, source="/secret.csv", notes=notes), stored.model)
    assert b"secret" not in data
    record, _ = read_back(data.replace(b'"algorithm"', b'"source": "SELECT 1", "algorithm"'))
    assert (record.source, record.notes) == ("an imported model file", notes[1:])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b'"format_version": ', b'"format_version": 9', "has format 9.*Upgrade"),
        (b'"format_version"', b'"version"', "lacks 'format_version'"),
        (b'"neuromine_knots"', b'"knots"', "lacks 'neuromine_knots'"),
        (b'"record": ', b'"record": ' + b"[" * 100_000, "nested too deeply"),
        (b'"name": "quantity"', b'"name": "a@1"', "cannot name a model"),
        (b'"name": "quantity"', b'"name": "\xff"', "damaged"),
        (b'"rows_read": ', b'"rows_read": ' + b"9" * 30, "damaged"),
        (b'"weight": [', b'"weight": ["1", ', "neuromine_weights.weight is not a list of double"),
        (b'"weight": [', b'"weight": [null, ', "holds a null"),
        (b'"weight": [', b'"weight": [1.0, ', "length"),
        (b'"knot": [1, 2', b'"knot": [1, 1', "same key"),
        (b'"[0]"', b'"[0, 0]"', "impossible sources"),
        (b'\\"scale\\": ', b'\\"scale\\": -', 'encoding of "age" is impossible'),
        (b'\\"missing\\": true', b'\\"missing\\": 1', 'column "income" holds a value'),
        (b'\\"counts\\": [', b'\\"counts\\": [1, ', "damaged"),
        (b'\\"plus\\"', b'\\"\\\\ud800\\"', "damaged"),
        (b', \\"stdev_spend\\"', b"", "prediction columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(file, old, new, complaint):
    assert old in file
    with pytest.raises(NeuromineError, match=f"^m.neuromine .*({complaint})"):
        read_back(file.replace(old, new))


def test_a_wrong_value_anywhere_is_refused_or_harmless(trained):
    stored = trained["linear"]
    content, refused = json.loads(model_file_bytes(stored.record, stored.model)), 0
    columns = [column for table in content["tables"].values() for column in table.values()]
    places = [(parent, key) for parent in (content, content["record"]) for key in parent]
    for parent, key in places + [(column, -1) for column in columns if column]:
        right = parent[key]
        for parent[key] in (None, -1, 10**30, 1.5, "x", "[]", [[]], {}):
            try:
                _, model = read_back(json.dumps(content).encode())
            except NeuromineError:
                refused += 1
            else:
                nulls = pa.table({column.name: pa.nulls(2) for column in model.columns})
                assert len(model.predict(nulls)) == 2
        parent[key] = right
    assert refused > 200


def test_missing_foreign_and_cut_files_are_refused(file, trained):
    for path in ("absent.neuromine", "."):
        with pytest.raises(NeuromineError, match="Cannot read"):
            read_model_file(path)
    for data in (
        b"",
        b"[1]",
        b"\x08\x09\x12\x09neuromine",
        pmml_bytes(trained["linear"].model, "m"),
    ):
        with pytest.raises(NeuromineError, match="Only those can be imported, not ONNX or PMML"):
            read_back(data)
    with pytest.raises(NeuromineError, match="breaks off"):
        read_back(file[: len(file) // 2])


def test_the_size_limits_are_stated(file, trained, monkeypatch):
    monkeypatch.setattr(model_file, "_MOST_MATRIX_CELLS", 100)
    with pytest.raises(NeuromineError, match="connections; the limit is 100"):
        read_back(file)
    monkeypatch.setattr(model_file, "LARGEST_FILE", 2_000)
    with pytest.raises(NeuromineError, match=r"limit .* 2,000 bytes"):
        read_back(file)
    with pytest.raises(NeuromineError, match=r"limit .* is 2,000"):
        model_file_bytes(trained["linear"].record, trained["linear"].model)
