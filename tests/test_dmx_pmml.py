"""CREATE MINING MODEL FROM PMML: our own documents come back, and others' score as JPMML has it."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from exported import pmml_evaluator

import neuromine
from neuromine import NeuromineError
from neuromine.cases.columns import StateCoding
from neuromine.cases.values import as_numbers
from neuromine.export.pmml import pmml_bytes
from neuromine.ssas.pmml_models import from_pmml
from neuromine.ssas.syntax import Literal, Place

CREATE = "CREATE MINING MODEL copy FROM PMML @text"
CODINGS = {
    "income": "log",
    "age": "thermometer(quantile, 4)",
    "member": "existence-only",
    "joined": "cyclical",
}
TRAININGS = {
    "curves": {"target": "churn", "members": 2},
    "quantity": {"target": "spend", "members": 1, "hidden": 6, "columns": CODINGS},
    "mixed": {
        "target": "spend",
        "algorithm": "backprop",
        "columns": {"plan": "predict", "churn": "predict"},
    },
    "microsoft": {
        "target": "plan",
        "algorithm": "microsoft_neural_network",
        "columns": {"age": "discretized"},
    },
    "tree": {"target": ["churn", "spend"], "algorithm": "tree"},
}
DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>
<DataField name="kg" optype="continuous" dataType="double"/>
<DataField name="age" optype="continuous" dataType="double"/>
<DataField name="site" optype="categorical" dataType="string"><Value value="O'Hare"/><Value value="wood"/><Value value="moor"/></DataField>
<DataField name="boxes" optype="categorical" dataType="integer"/>
<DataField name="honey" optype="continuous" dataType="double"/>
<DataField name="fate" optype="categorical" dataType="string"><Value value="lost"/><Value value="kept"/>{third}</DataField>
</DataDictionary><TransformationDictionary>
<DerivedField name="z" optype="continuous" dataType="double"><Apply function="/"><Apply function="-"><Constant>3</Constant>
  <FieldRef field="age"/></Apply><Constant>1.5</Constant></Apply></DerivedField>
<DerivedField name="band" optype="categorical" dataType="string"><Discretize field="kg" mapMissingTo="light">
  <DiscretizeBin binValue="light"><Interval closure="openClosed" rightMargin="20"/></DiscretizeBin>
  <DiscretizeBin binValue="heavy"><Interval closure="openOpen" leftMargin="20"/></DiscretizeBin></Discretize></DerivedField>
</TransformationDictionary>
<{kind} functionName="{function}" {about}><MiningSchema><MiningField name="kg"/>
<MiningField name="age" missingValueReplacement="2" outliers="asExtremeValues" lowValue="0" highValue="6"/>
<MiningField name="site" invalidValueTreatment="asIs" missingValueReplacement="wood"/><MiningField name="boxes"/>
<MiningField name="{target}" usageType="predicted"/></MiningSchema>{body}</{kind}></PMML>"""
INPUTS = [
    '<NormContinuous field="kg" mapMissingTo="0.3"><LinearNorm orig="10" norm="0"/><LinearNorm orig="30" norm="1"/></NormContinuous>',
    '<NormContinuous field="kg" mapMissingTo="0"><LinearNorm orig="10" norm="-1"/><LinearNorm orig="15" norm="0"/><LinearNorm orig="30" norm="1"/></NormContinuous>',
    '<FieldRef field="z"/>',
    '<NormContinuous field="z" outliers="asExtremeValues"><LinearNorm orig="-1" norm="0"/><LinearNorm orig="1" norm="1"/></NormContinuous>',
    '<NormDiscrete field="site" value="O\'Hare"/>',
    '<NormDiscrete field="site" value="wood"/>',
    '<NormDiscrete field="boxes" value="2" mapMissingTo="0.5"/>',
]
HIVES = [
    {"kg": kg, "age": age, "site": site, "boxes": boxes}
    for kg, age, site, boxes in zip(
        [12.0, 20.0, 20.5, 45.0, -3.0, None, 29.0, 15.0],
        [1.0, None, 9.0, -2.0, 3.5, 4.0, 0.0, 2.5],
        ["O'Hare", "wood", "moor", None, "new", "wood", "moor", "O'Hare"],
        [1, 2, 3, 2, None, 1, 2, 7],
        strict=True,
    )
]


def document(kind, body, about, classes):
    return DOCUMENT.format(
        kind=kind, body=body, about=about, third='<Value value="sold"/>' * (classes == 3),
        function="classification" if classes else "regression", target="fate" if classes else "honey",
    )  # fmt: skip


def network(hidden="tanh", last='activationFunction="identity"', classes=0, inputs=INPUTS):
    random = np.random.default_rng(0)

    def derived(expression):
        return f'<DerivedField optype="continuous" dataType="double">{expression}</DerivedField>'

    def neurons(prefix, count, source, width):
        return "".join(
            f'<Neuron id="{prefix}{n}" bias="{random.normal()}">'
            + "".join(f'<Con from="{source}{i}" weight="{random.normal()}"/>' for i in range(width))
            + "</Neuron>"
            for n in range(count)
        )

    meanings = [
        f'<NormDiscrete field="fate" value="{v}"/>' for v in ("lost", "kept", "sold")[:classes]
    ]
    meanings = meanings or [
        '<NormContinuous field="honey"><LinearNorm orig="-500" norm="-50"/><LinearNorm orig="900" norm="60"/></NormContinuous>'
    ]
    given = "".join(
        f'<NeuralInput id="i{n}">{derived(e)}</NeuralInput>' for n, e in enumerate(inputs)
    )
    outputs = "".join(
        f'<NeuralOutput outputNeuron="o{n}">{derived(e)}</NeuralOutput>'
        for n, e in enumerate(meanings)
    )
    body = f"""<NeuralInputs>{given}</NeuralInputs><NeuralLayer>{neurons("h", 4, "i", len(inputs))}</NeuralLayer>
        <NeuralLayer {last}>{neurons("o", len(meanings), "h", 4)}</NeuralLayer><NeuralOutputs>{outputs}</NeuralOutputs>"""
    return document(
        "NeuralNetwork", body, f'activationFunction="{hidden}" threshold="0.2"', classes
    )


def regression(method, classes=0, more=""):
    tables = "".join(
        f"""<RegressionTable intercept="{0.4 - n}" {f'targetCategory="{state}"' * bool(classes)}>
        <NumericPredictor name="z" coefficient="{0.7 + n}"/><CategoricalPredictor name="site" value="moor" coefficient="{n - 0.3}"/>
        <CategoricalPredictor name="band" value="heavy" coefficient="{2 - n}"/>{more}</RegressionTable>"""
        for n, state in enumerate(("lost", "kept", "sold")[: classes or 1])
    )
    return document("RegressionModel", tables, f'normalizationMethod="{method}"', classes)


@pytest.fixture
def mine():
    with neuromine.connect(":memory:") as mine:
        yield mine


SOFTMAX = 'activationFunction="identity" normalizationMethod="softmax"'
OTHERS = {
    **{name: network(name) for name in ("tanh", "logistic", "rectifier", "identity", "threshold")},
    "softmax": network("logistic", SOFTMAX, 3),
    "softmax of logistic": network(
        "tanh", 'activationFunction="logistic" normalizationMethod="softmax"', 2
    ),
    "simplemax": network(
        "tanh", 'activationFunction="logistic" normalizationMethod="simplemax"', 3
    ),
    "bare sigmoids": network("tanh", 'activationFunction="logistic"', 3),
    "linear": regression("none").replace(
        "<RegressionTable",
        '<Targets><Target field="honey" rescaleFactor="2" rescaleConstant="7"/></Targets><RegressionTable',
    ),
    "poisson": regression("exp"),
    "logit": regression("logit", 2),
    "multinomial": regression("softmax", 3),
}


@pytest.mark.parametrize("name", OTHERS)
def test_others_documents_score_as_jpmml_scores_them(mine, name):
    text = OTHERS[name]
    states = [s for s in ("lost", "kept", "sold") if f'"{s}"' in text and "classification" in text]
    fields = "".join(
        f'<OutputField name="{s}" feature="probability" value="{s}" dataType="double"/>'
        for s in states
    )
    text = (
        text.replace("</MiningSchema>", f"</MiningSchema><Output>{fields}</Output>")
        if states
        else text
    )
    evaluator = pmml_evaluator(text.encode())
    expected = np.array(
        [[row[n] for n in states or ["honey"]] for row in map(evaluator.evaluate, HIVES)]
    )
    quoted = text.replace("'", "''")
    items = ", ".join(f"PredictProbability(fate, '{state}')" for state in states) or "honey"
    found = mine.dmx(
        f"CREATE MINING MODEL m FROM PMML '{quoted}'; SELECT {items} FROM m NATURAL PREDICTION JOIN @rows AS t",
        rows=pa.Table.from_pylist(HIVES),
    )
    expected /= expected.sum(axis=1, keepdims=True) if states else 1
    np.testing.assert_allclose(np.transpose(found.columns), expected, 1e-7, 1e-7)


@pytest.mark.parametrize("name", TRAININGS)
def test_our_own_documents_come_back(mine, customers, name):
    epochs = {} if name == "tree" else {"epochs": 4}
    original = mine.train(
        "m", customers[:500], threads=1, progress=False, **epochs, **TRAININGS[name]
    )
    mine.dmx(CREATE, text=mine.dmx("SELECT * FROM m.PMML")["MODEL_PMML"][0].as_py())
    rows = customers[500:560].to_pylist()
    odd = [
        ("income", None),
        ("income", 1e300),
        ("age", None),
        ("age", -5),
        ("plan", "new"),
        ("plan", None),
        ("joined", None),
        ("member", None),
    ]
    for row, (column, value) in zip(rows, odd, strict=False):
        row[column] = value
    rows = pa.Table.from_pylist(rows, customers.schema)
    in_days = rows.set_column(
        rows.schema.names.index("joined"), "joined", [as_numbers(rows["joined"])]
    )
    expected, found = original.predict(rows), mine.model("copy").predict(in_days)
    assert sorted(found.schema.names) == sorted(expected.schema.names)
    for column in expected.schema.names[rows.num_columns : -1]:
        if pa.types.is_floating(expected[column].type):
            np.testing.assert_allclose(found[column], expected[column], 1e-8, 1e-9, err_msg=column)
        else:
            assert found[column] == expected[column]
    target = original.model.targets[0].name
    query = f"SELECT {target} FROM copy NATURAL PREDICTION JOIN @rows AS t"
    assert mine.dmx(query, rows=rows)[0].to_pylist() == pytest.approx(
        found[f"predicted_{target}"].to_pylist()
    )


def test_a_threshold_comes_back(mine, customers):
    model = mine.train(
        "m", customers[:300], target="churn", algorithm="linear", progress=False
    ).model
    target = replace(model.targets[0], coding=StateCoding(("no", "yes"), (1, 1), stakes=(1.0, 4.0)))
    model = replace(
        model, columns=tuple(target if c.role == "target" else c for c in model.columns)
    )
    mine.dmx(CREATE, text=pmml_bytes(model, "m").decode())
    assert mine.model("copy").model.targets[0].coding == target.coding


def test_it_is_an_ordinary_model_with_a_structure(mine, tmp_path):
    (file := tmp_path / "hives.pmml").write_text(OTHERS["softmax"], encoding="utf-16")
    mine.dmx(CREATE, text=file)
    columns = mine.dmx(
        "SELECT COLUMN_NAME, CONTENT_TYPE FROM $system.DMSCHEMA_MINING_STRUCTURE_COLUMNS"
    ).to_pydict()
    assert dict(zip(*columns.values(), strict=True)) == {
        "Case": "KEY", "kg": "CONTINUOUS", "age": "CONTINUOUS", "site": "DISCRETE", "boxes": "DISCRETE", "fate": "DISCRETE",
    }  # fmt: skip
    model, rows = mine.model("copy"), pa.Table.from_pylist(HIVES)
    assert "a PMML document" in model.show() and mine.models()["name"].to_pylist() == ["copy"]
    answered = rows.append_column("fate", model.predict(rows)["predicted_fate"])
    assert model.evaluate(answered).metrics["accuracy"] == 1
    assert model.evaluate(answered).drift is None and "Drift" not in str(model.evaluate(answered))
    assert len(mine.dmx("SELECT * FROM copy.CONTENT WHERE NODE_TYPE = 23")) == 3
    before = mine.dmx(query := "SELECT PredictHistogram(fate) FROM copy")
    mine.dmx(
        f"EXPORT MINING MODEL copy TO '{tmp_path}/a.abf'; DROP MINING STRUCTURE copy_Structure"
    )
    assert mine.dmx(f"IMPORT FROM '{tmp_path}/a.abf'; {query}") == before
    with pytest.raises(NeuromineError, match="already a mining model"):
        mine.dmx(CREATE, text=file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (network("Gauss"), 'activationFunction "Gauss"'),
        (network(classes=2), "may be negative"),
        (
            network(inputs=['<Apply function="sqrt"><FieldRef field="kg"/></Apply>']),
            'function "sqrt"',
        ),
        (
            network(
                inputs=['<Apply function="*"><FieldRef field="kg"/><FieldRef field="z"/></Apply>']
            ),
            "from age, kg",
        ),
        (
            network(inputs=[INPUTS[0], '<NormDiscrete field="band" value="light"/>']),
            "cut into ranges",
        ),
        (
            network(inputs=['<TextIndex textField="site"><FieldRef field="site"/></TextIndex>']),
            "TextIndex",
        ),
        (network().replace('<FieldRef field="age"/>', '<FieldRef field="z"/>'), "in a circle"),
        (network().replace('from="h0"', 'from="o0"'), 'neuron "o0"'),
        (network().replace(' weight="', ' heavy="'), "lacks 'weight'"),
        (network().replace('bias="', 'bias="nan" b="'), "not a finite number"),
        (
            network(
                inputs=[
                    '<Apply function="if"><Apply function="greaterThan"><FieldRef field="kg"/><Constant>5</Constant></Apply><FieldRef field="kg"/><Constant>0</Constant></Apply>'
                ]
            ),
            "cut into ranges",
        ),
        (regression("probit", 2), 'normalizationMethod "probit"'),
        (
            regression("none", more='<NumericPredictor name="z" exponent="2" coefficient="1"/>'),
            "exponent",
        ),
        (regression("none", more='<PredictorTerm coefficient="1"/>'), "PredictorTerm"),
        (document("TreeModel", "", "", 2), "holds TreeModel"),
        ('<!DOCTYPE PMML [<!ENTITY a "b">]><PMML>&a;</PMML>', "DOCTYPE"),
        ("<PMML>", "not well-formed"),
        ("<Batch/>", "not PMML"),
        (3, "text or a file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_read_is_named_and_changes_nothing(mine, text, message):
    with pytest.raises(NeuromineError, match=message):
        mine.dmx(CREATE, text=text)
    assert not len(mine.dmx("SELECT * FROM $system.DMSCHEMA_MINING_STRUCTURES"))


def test_a_damaged_document_gives_a_model_or_our_own_error():
    random, read = np.random.default_rng(0), 0
    values = [
        '=""',
        '="0"',
        '="-1"',
        '="kg"',
        '="z"',
        '="site"',
        '="fate"',
        '="INF"',
        '="nan"',
        '="1e308"',
        'x=""',
    ]
    for _ in range(600):
        text = OTHERS[random.choice(list(OTHERS))]
        spans = [found.span() for found in re.finditer(r'="[^"]*"|<\w+ [^<>]*/>', text)]
        start, end = spans[random.integers(len(spans))]
        text = text[:start] + random.choice(values) * (text[start] == "=") + text[end:]
        with suppress(NeuromineError):
            read += bool(from_pmml("m", Literal(Place(), text), {}))
    assert 100 < read < 500
