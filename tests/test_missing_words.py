"""`--missing`, from training through to scoring."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neuromine import NeuromineError
from neuromine.databases.files import read_file

pytestmark = pytest.mark.in_memory


def readings(gap):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    return pd.DataFrame({"x": np.where(noise > 1, gap, x), "y": x + (noise > 1)})


@pytest.mark.parametrize(
    ("word", "null", "kept"),
    [
        ("-999", ["-999", "-999.0", "-999,00", "-999.000"], ["-9990", "999", "-999.5"]),
        ("-99.90", ["-99.9", "-99,900"], ["-99", "-99.09"]),
        ("-1", ["-1", "-1.0", "-1,00"], ["-1,000", "-1.000"]),
        ("9.0", ["9", "9.00"], ["9.000", "9,000", "90"]),
    ],
)
def test_a_number_matches_however_many_decimals_it_has(word, null, kept):
    Path("a.tsv").write_text("n\tv\n" + "".join(f"a\t{each}\n" for each in null + kept))
    assert read_file("a.tsv", missing=[word]).table["v"].to_pylist() == [None] * len(null) + kept


def test_a_model_reads_later_files_with_the_words_that_it_learned_with(mine):
    readings(-999).to_csv("coded.csv", index=False)
    readings(np.nan).to_csv("blank.csv", index=False)
    mine.train("m", "coded.csv", "y", missing=-999, hidden=4, epochs=5)
    model = mine.model("m")
    assert model.predict("coded.csv").equals(model.predict("blank.csv"))
    assert model.evaluate("coded.csv").metrics == model.evaluate("blank.csv").metrics
    assert model.predict("coded.csv", missing="none")["warnings"].null_count < 200


def test_the_words_go_with_a_model_file_and_its_updates(mine):
    readings(-999).to_csv("coded.csv", index=False)
    readings(np.nan).to_csv("blank.csv", index=False)
    original = mine.train("m", "coded.csv", "y", missing=-999, hidden=4, epochs=5)
    original.export("m.neuromine")
    for name in ("coded", "blank"):
        copy = mine.import_model("m.neuromine", name)
        assert copy.predict("coded.csv").equals(original.predict("blank.csv"))
        with pytest.raises(NeuromineError, match="was imported"):
            copy.explain()
        mine.train(name, f"{name}.csv", update=True)
    assert mine.predict("coded", "coded.csv").equals(mine.predict("blank", "blank.csv"))


def test_one_models_words_blank_nothing_for_another_in_a_comparison(mine):
    readings(0).to_csv("zeros.csv", index=False)
    mine.write("zeros", readings(0))
    for name, words in {"a": "0", "b": (), "c": "0"}.items():
        mine.train(name, "zeros.csv", "y", missing=words, hidden=4, epochs=5)
    with pytest.raises(NeuromineError, match="the same --missing"):
        mine.compare(["a", "b"], "zeros.csv")
    for name, source, given in [
        ("c", "zeros.csv", {}),
        ("b", "zeros.csv", {"missing": "none"}),
        ("b", "zeros", {}),
    ]:
        found = mine.compare(["a", name], source, **given).targets["y"][f"{name}@1"]
        assert found.metrics == mine.evaluate(name, source, **given).targets["y"].metrics


@pytest.mark.parametrize("source", ["rows", "SELECT x / 2 AS x, y FROM rows", readings(-999)])
def test_it_is_refused_where_it_would_do_nothing(mine, source):
    mine.write("rows", readings(-999))
    for work in (mine.profile, mine.tree, mine.experiment, partial(mine.train, "m")):
        with pytest.raises(NeuromineError, match="NULLIF"):
            work(source, "y", missing="-999")
