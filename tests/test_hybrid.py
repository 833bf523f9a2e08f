"""Hybrids: masks against fields worked by hand, and the passes against plain NumPy."""

import itertools
import json
import tomllib
from pathlib import Path

import exported
import numpy as np
import plain
import pyarrow as pa
import pytest
from agreement import assert_agree
from sklearn.datasets import load_digits, load_iris

import neuromine
from neuromine import NeuromineError
from neuromine.families.hybrid import masks
from neuromine.families.hybrid.estimators import HybridClassifier, HybridRegressor
from neuromine.families.hybrid.topology import modules_of
from neuromine.families.hybrid.wiring import Place, Wiring
from neuromine.families.online import Settled
from neuromine.families.rbm.pretraining import pretrained
from neuromine.network.layers import Layer, Network
from neuromine.network.views import leading_to

EVERY_KIND = """
[stack]
type = "rbm"
nodes = [6, 4]
frozen = true
epochs = 3

[codes]
type = "kohonen"
shape = [3, 2]
response = "winner"

[map]
type = "kohonen"
columns = ["town", "p1", "p2"]
shape = [3, 3]

[near]
type = "local"
field = 2
nodes = 2
activation = ["tanh", "relu"]

[centres]
type = "kmeans"
nodes = 5
columns = "p*"

[shapes]
type = "curves"

[few]
type = "sparse"
nodes = 7
fan_in = 3

[joined]
type = "dense"
nodes = 9
reads = ["codes", "near", "centres", "few"]
columns = "p0"
activation = ["silu", "sigmoid", "identity"]

[output]
reads = ["joined", "input"]
"""


def rows(n=400):
    random = np.random.default_rng(0)
    p, town = random.normal(size=(4, n)), random.integers(0, 3, n)
    worth = p[0] * p[1] + town + random.normal(size=n) / 5
    return pa.table(
        {
            "id": np.arange(n),
            **{f"p{i}": pa.array(p[i], mask=random.random(n) < 0.05 * (i == 2)) for i in range(4)},
            "town": np.array(["a", "b", "c"])[town],
            "worth": worth,
            "grade": np.array(["low", "mid", "top"])[np.digitize(worth, [0.5, 1.5])],
        }
    )


def fitted(topology, **settings):
    table, settings = rows(), {"epochs": 3, "random_state": 0, **settings}
    inputs = table.drop_columns(["id", "worth", "grade"])
    return HybridClassifier(topology=topology, **settings).fit(inputs, table["grade"].to_numpy())


def named(network, name):
    return next(i for i, layer in enumerate(network.layers) if layer.name == name)


def read_by(network, name):
    """Each node's sources, by their labels."""
    layer = network.layers[named(network, name)]
    labels = [
        network.layers[i].label(n) for i in layer.sources for n in range(network.layers[i].size)
    ]
    return [
        [labels[source] for source in layer.links.source[layer.links.node == node]]
        for node in range(layer.size)
    ]


def untrained(topology, n_inputs):
    """Over plain inputs, named x0, x1, ..., with one output."""
    names = tuple(f"x{i}" for i in range(n_inputs))
    columns = {name: Place(np.array([i])) for i, name in enumerate(names)}
    inputs = Layer("input", n_inputs, "input", labels=names)
    wiring, modules = Wiring(inputs, columns, np.random.default_rng(0)), modules_of(topology)
    sources = wiring.join(modules, None)
    output = wiring.drawn("output", 1, masks.every(1, len(sources)), sources)
    wiring.add(output, wiring.pace(modules[-1]))
    return Network(tuple(wiring.layers), (len(wiring.layers) - 1,))


def local(**keys):
    return {"type": "local", "nodes": 1, **keys}


@pytest.mark.parametrize(
    ("keys", "fields"),
    [
        ({"grid": 5}, ["0 1 2", "1 2 3", "2 3 4"]),
        ({"grid": 6, "stride": 2}, ["0 1 2", "2 3 4", "4 5"]),
        ({"grid": 3, "padding": 1}, ["0 1", "0 1 2", "1 2"]),
        ({"grid": 4, "field": 2, "stride": 2, "nodes": 2}, ["0 1", "0 1", "2 3", "2 3"]),
        ({"grid": [3, 3], "field": 2}, ["0 1 3 4", "1 2 4 5", "3 4 6 7", "4 5 7 8"]),
        ({"grid": [2, 3], "field": [2, 1]}, ["0 3", "1 4", "2 5"]),
        ({"grid": [2, 2, 3], "field": [2, 1, 2]}, ["0 1 6 7", "1 2 7 8", "3 4 9 10", "4 5 10 11"]),
    ],
)
def test_receptive_fields_worked_by_hand(keys, fields):
    network = untrained({"a": local(**keys)}, int(np.prod(keys["grid"])))
    assert [" ".join(own).replace("x", "") for own in read_by(network, "a")] == fields


def test_a_stacked_layer_reads_every_node_of_each_place():
    topology = {"a": local(grid=5, nodes=2), "b": local(field=2)}
    assert read_by(untrained(topology, 5), "b") == [
        ["a 1 #1", "a 1 #2", "a 2 #1", "a 2 #2"],
        ["a 2 #1", "a 2 #2", "a 3 #1", "a 3 #2"],
    ]


@pytest.mark.parametrize("seed", range(20))
def test_fields_are_boxes_that_leave_no_cell_unread(seed):
    random = np.random.default_rng(seed)
    grid = random.integers(1, 6, random.integers(1, 5))
    field = random.integers(1, grid + 1)
    stride, padding = random.integers(1, field + 1), random.integers(0, field)
    keys = {"grid": grid, "field": field, "stride": stride, "padding": padding}
    network = untrained({"a": local(**{k: v.tolist() for k, v in keys.items()})}, grid.prod())
    cells, mask = np.array([*itertools.product(*map(range, grid))]), network.matrix(1) != 0
    for label, own in zip(network.layers[1].labels, mask, strict=True):
        corner = (np.array(label[2:].split(","), int) - 1) * stride - padding
        assert np.array_equal(own, ((cells >= corner) & (cells < corner + field)).all(axis=1))
    assert mask.any(axis=0).all()
    assert mask.any(axis=1).all()


def test_a_column_is_one_cell_whatever_its_inputs():
    table = rows().append_column("blank", pa.array(np.zeros(400)))
    topology = {"a": local(columns=["p2", "blank", "town", "p0"], grid=4, field=2)}
    with neuromine.connect(":memory:") as mine:
        model = mine.train("m", table, "worth", algorithm="hybrid", topology=topology, epochs=1)
        towns = [label for label in model.model.encoder.labels if label.startswith("town")]
        found = [{*own} for own in read_by(model.network, "a")]
        assert found == [{"p2", "p2 is NULL"}, {*towns}, {"p0", *towns}]
        assert "No module of the topology reads p1, p3, grade." in model.record.notes


def test_sparse_nodes_have_their_fan_in_and_read_every_source():
    network = untrained({"a": {"type": "sparse", "nodes": 8, "fan_in": 3}}, 23)
    mask = network.matrix(1) != 0
    assert mask.sum(axis=1).tolist() == [3] * 8
    assert mask.any(axis=0).all()


def test_branches_meet_at_the_output_and_activations_are_shared_out():
    left = {"type": "dense", "nodes": 5, "columns": ["x0", "x2"], "activation": ["tanh", "relu"]}
    right = local(columns="x[13]", grid=2, field=1, nodes=2, activation=["silu", "sigmoid"])
    network = untrained({"left": left, "right": right}, 4)
    assert read_by(network, "left") == [["x0", "x2"]] * 5
    assert read_by(network, "right") == [["x1"], ["x1"], ["x3"], ["x3"]]
    assert network.layers[1].activations == ("tanh",) * 3 + ("relu",) * 2
    assert network.layers[2].activations == ("silu", "sigmoid") * 2
    assert network.layers[3].sources == (1, 2)


def test_frozen_weights_stay_and_masks_hold():
    topology = {
        "first": local(grid=5),
        "kept": {"type": "dense", "nodes": 6, "frozen": True},
        "map": {"type": "kohonen", "shape": [2, 2], "reads": "input"},
    }
    short, long = (fitted(topology, epochs=n, validation=0).network_ for n in (1, 9))
    for index, layer in enumerate(short.layers[1:], 1):
        same = np.array_equal(short.matrix(index), long.matrix(index))
        assert same == (layer.name in ("kept", "map"))
        assert np.array_equal(short.matrix(index) != 0, long.matrix(index) != 0)


@pytest.mark.parametrize("count", [20, 300])
def test_learning_online_leaves_frozen_parts_alone(count):
    net, new = fitted(tomllib.loads(EVERY_KIND), members=2), rows(count)
    before = net.network_
    net.partial_fit(new.drop_columns(["id", "worth", "grade"]), new["grade"].to_numpy())
    moved = {
        old.name
        for old, layer in zip(before.layers, net.network_.layers, strict=True)
        if not np.array_equal(old.links.weight, layer.links.weight)
    }
    assert moved == {"near", "shapes scores", "few", "joined", "output y"}
    with pytest.raises(NeuromineError, match="not the one that this network was made from"):
        net.set_params(topology={}).partial_fit(new, new["grade"].to_numpy())


def test_a_stack_starts_from_its_pretraining_and_is_tuned_unless_frozen():
    x = 1.0 * (np.random.default_rng(0).random((300, 8)) < 0.4)
    y, stack = x[:, 0] + x[:, 1] > 0, {"type": "rbm", "nodes": [6, 3], "epochs": 5}
    settings = {"encoding": "none", "epochs": 3, "random_state": 0}
    frozen, tuned = (
        HybridClassifier(topology={"s": stack | {"frozen": flag}}, **settings).fit(x, y)
        for flag in (True, False)
    )
    table = pa.table({**{f"x{i}": column for i, column in enumerate(x.T)}, "y": y})
    lesson = frozen.prepare(table, Settled.of(frozen.model_.columns))
    inputs = lesson.encoder.inputs(lesson.cases.fields)
    for index, start in enumerate(pretrained(inputs, [6, 3], epochs=5, seed=lesson.seed)[0], 1):
        kept, moved = (net.network_.layers[index].links.weight for net in (frozen, tuned))
        assert kept == pytest.approx(start.links.weight, abs=1e-3)
        assert 0.01 < np.abs(moved - kept).max() < 1


def test_a_frozen_stack_keeps_what_numbers_say():
    x, y = load_iris(return_X_y=True)
    topology = {"stack": {"type": "rbm", "nodes": [16, 8], "frozen": True}}
    assert HybridClassifier(topology=topology, random_state=0).fit(x, y).score(x, y) > 0.8


def test_a_map_feeding_the_output_is_counterpropagation():
    """Each unit comes to answer with the mean of the rows that it wins."""
    random = np.random.default_rng(0)
    x = random.uniform(size=(600, 2))
    y = np.sin(4 * x[:, 0]) + x[:, 1]
    topology = {"map": {"type": "kohonen", "shape": [3, 3], "response": "winner"}}
    net = HybridRegressor(topology=topology, validation=0, random_state=0).fit(x, y)
    coded = net.model_.encoder.transform(pa.table({"x0": x[:, 0], "x1": x[:, 1]}))
    winners = np.square(coded[:, None] - net.network_.matrix(1)).sum(axis=2).argmin(axis=1)
    means = np.bincount(winners, y) / np.bincount(winners)
    assert net.predict(x) == pytest.approx(means[winners], abs=0.01)


def test_units_that_are_rows_are_declared():
    assert fitted({"a": {"type": "kmeans", "nodes": 300}}).history_.chosen["holds_rows"]
    assert "holds_rows" not in fitted({"a": {"type": "kmeans", "nodes": 4}}).history_.chosen


def test_local_layers_read_digits():
    x, y = load_digits(return_X_y=True)
    topology = {"edges": local(grid=[8, 8], nodes=4), "parts": local(stride=2, nodes=8)}
    net = HybridClassifier(topology=topology, encoding="minmax", epochs=15, random_state=0)
    assert net.fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.92


def test_threads_change_nothing():
    Path("net.toml").write_text(EVERY_KIND)
    one, two = (fitted(Path("net.toml"), members=2, threads=n).network_ for n in (1, 2))
    assert np.array_equal(one.connections().weight, two.connections().weight)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its topology's file has gone."""
    file = tmp_path_factory.mktemp("topology") / "net.toml"
    file.write_text(EVERY_KIND)
    with neuromine.connect(":memory:") as mine:
        settings = {"algorithm": "hybrid", "topology": str(file), "epochs": 4, "members": 2}
        mine.write("rows", rows())
        model = mine.train("m", "rows", ["worth", "grade"], **settings)
        file.unlink()
        yield model


def test_the_forward_pass_is_plain_numpy(model):
    inputs = model.model.encoder.transform(rows())
    worth, _, grade = model.network.outputs
    mean, *grades = plain.outputs(leading_to(model.network, [worth, grade]), inputs).T
    found, coding = model.predict(rows()), model.model.targets[0].coding
    assert found["predicted_worth"].to_numpy() == pytest.approx(mean * coding.scale + coding.centre)
    assert found["probability_grade"].to_numpy() == pytest.approx(np.max(grades, axis=0))


@pytest.mark.parametrize("url", ["other.duckdb", "other.sqlite"])
def test_store_and_sql(model, url):
    expected = model.predict(rows())
    model.export("m.neuromine", include_rows=True)
    with neuromine.connect(url) as mine:
        mine.import_model("m.neuromine")
        mine.write("new_rows", rows())
        assert mine.model("m").predict(rows()).equals(expected)
        found = mine.read(mine.model("m").to_sql("new_rows", include_rows=True)).sort_by("id")
        assert_agree(model.model, found.to_pydict(), expected)


@pytest.mark.parametrize("ending", ["onnx", "pmml"])
def test_other_runtimes(model, ending):
    model.export(f"m.{ending}", include_rows=True)
    new = rows()[:40].drop_columns(["worth", "grade"])
    found = getattr(exported, f"score_{ending}")(Path(f"m.{ending}").read_bytes(), model.model, new)
    assert_agree(model.model, found, model.predict(new))


def test_the_topology_is_stored_and_not_its_path(model):
    assert model.record.settings["topology"]["few"] == {"type": "sparse", "nodes": 7, "fan_in": 3}
    assert "net.toml" not in json.dumps([model.record.settings, model.record.request])
    assert model.evaluate(folds=2).to_dict()


def test_a_topology_may_be_written_out():
    network = fitted(
        '{a = {type = "dense", nodes = 3}, output = {reads = ["a", "input"]}}'
    ).network_
    assert [(layer.size, layer.sources) for layer in network.layers[1:]] == [(3, (0,)), (3, (0, 1))]


DENSE = {"type": "dense"}


@pytest.mark.parametrize(
    ("topology", "message"),
    [
        ("absent.toml", 'no topology file "absent.toml"'),
        ("dense", "must be a .toml file"),
        ("{a = ", "cannot be read as TOML"),
        ([DENSE], "topology must be a TOML file's path, or in Python a dict"),
        (DENSE, '"type" must be a module\'s keys.*under its own name'),
        ({"input": DENSE}, "cannot be named 'input'"),
        ({"a": {}}, '"a" needs a type: one of dense'),
        ({"a": {"type": "kohonnen"}}, '"a" has the unknown type.*Did you mean "kohonen"'),
        ({"a": DENSE | {"node": 3}}, '"a" has no key "node". Did you mean "nodes"'),
        ({"a": DENSE | {"nodes": 0}}, '"a" needs nodes to be a whole number from 1'),
        ({"a": DENSE | {"activation": "cos"}}, '"a" needs activation to be one of identity'),
        ({"a": DENSE | {"nodes": 1, "activation": ["relu", "tanh"]}}, '"a" has 2 activations'),
        ({"a": DENSE | {"reads": "inputs"}}, '"a" reads "inputs".*Did you mean "input"'),
        ({"a": DENSE | {"reads": "b"}, "b": DENSE}, '"a" reads "b".*only those above it'),
        ({"a": DENSE | {"columns": "twon"}}, '"a" has no input column "twon". Did you mean "town"'),
        ({"a": DENSE | {"columns": "y"}}, r'"a" has nothing to read. Left out: y \(a target'),
        ({"a": DENSE, "output": {"reads": "input"}}, '"a" leads nowhere'),
        ({"a": DENSE, "b": {"type": "kmeans"}}, '"b" is trained first.*"a" frozen = true'),
        ({"a": {"type": "rbm"}, "b": {"type": "rbm"}}, r"For a stack, write nodes = \["),
        ({"a": {"type": "kohonen", "frozen": False}}, '"a" is always frozen'),
        ({"a": DENSE, "b": {"type": "curves", "reads": "a"}}, '"b" can read only columns'),
        ({"a": local()}, r'"a" needs to know.*grid = \[5\]'),
        ({"a": local(grid=[3, 3])}, '"a" has a grid of 3 × 3 = 9 cells, but reads 5'),
        ({"a": local(grid=5, field=6)}, '"a" has a field of 6 on a grid of 5'),
        ({"a": local(grid=5, field=[2, 2])}, '"a" has 2 numbers for field'),
        ({"a": local(grid=5, stride=4)}, '"a" would skip cells'),
        ({"a": local(grid=5, padding=3)}, '"a" has fields off the grid'),
        ({"a": local(grid=5), "b": local(field=2), "c": local(reads=["a", "b"])}, "shapes: 2, 3"),
        ({"a": local(grid=5, field=999, padding=998, nodes=999)}, "the limit is 2,000,000"),
        ({"a": local(grid=5, nodes=4_096), "b": DENSE | {"nodes": 4_096}}, '"b" brings the net'),
    ],
)
def test_a_mistake_names_the_module_and_the_fix(topology, message):
    with pytest.raises(NeuromineError, match=message):
        fitted(topology)
