"""Reasons per row beside shap's model-agnostic explainers: the error, and the time for 2,000 rows.

python benchmarks/reasons.py DATA

The error is Σ|value - exact| / Σ|exact| on 20 rows, where the exact Shapley values take every
subset of the columns over a background of 2,000 rows. shap is given the network itself, on encoded
arrays, and its cheapest setting that is as accurate as ours; else its most accurate one. Its
time is scaled up from 100 rows; ours includes setting up.
"""

import logging
import sys
import time
from pathlib import Path

import numpy as np
import shap

import neuromine
from neuromine.insight.findings.outcome import Outcome

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain import exact_shapley

TABLES = {
    "abalone.csv": ("rings", 8),
    "california_housing.csv": ("median_house_value", 8),
    "magic_telescope.csv": ("class", 10),
}
BACKGROUND, CHECKED, TIMED = 2_000, 20, 2_000


def error(values, exact):
    return np.abs(values - exact).sum() / np.abs(exact).sum()


def rivals(predict, background):
    """Explainers, each as its name and a function of rows."""
    width = background.shape[1]
    for size in (50, 100, 200, 400, 800):
        masker = shap.maskers.Independent(background, max_samples=size)
        walker = shap.PermutationExplainer(predict, masker, seed=0)
        for walks in (1, 2, 4, 8, 16):
            options = {"max_evals": walks * (2 * width + 1), "silent": True}
            yield f"Permutation, {size} × {walks}", lambda x, e=walker, o=options: e(x, **o).values
    for size in (25, 100, 200, 400):
        kernel = shap.KernelExplainer(predict, shap.kmeans(background, size))
        yield f"Kernel, {size} means", lambda x, e=kernel: e.shap_values(x, silent=True)


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def compare(mine, path, target, width):
    table = mine.read(path).drop_null()
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    names = [name for name in table.schema.names if name != target][:width]
    model = mine.train("m", table.select([*names, target]), target, hidden=(24, 12), progress=False)
    background, rows = table[:BACKGROUND].select(names), table[-TIMED:].select(names)
    outcome, encoder = Outcome(model.model), model.model.encoder
    state = outcome.state_number()

    def encoded(some):
        return encoder.fields(encoder.bind(some))[0].T

    def predict(fields):
        return outcome(np.ascontiguousarray(fields.T))[state]

    exact = exact_shapley(lambda some: predict(encoded(some)), rows[:CHECKED], background)
    reasons, seconds = timed(lambda: model.reasons(rows, top=width, background=background))
    effects = [
        {row[f"reason_{i + 1}"]: row[f"effect_{i + 1}"] for i in range(width)}
        for row in reasons[:CHECKED].to_pylist()
    ]
    ours = error(np.array([[row[name] for name in names] for row in effects]), exact)

    by_field, fields, trials = exact[:, encoder.field_owners], encoded(rows), []
    for name, explain in rivals(predict, encoded(background)):
        explain(fields[:1])
        values, taken = timed(explain, fields[:CHECKED])
        theirs = error(values, by_field)
        trials.append((max(theirs, ours), taken, theirs, name, explain))
    *_, theirs, name, explain = min(trials, key=lambda trial: trial[:2])
    taken = timed(explain, fields[:100])[1] * TIMED / 100
    cells = (path.stem, f"{ours:.1%}", f"{seconds:.2f} s", name, f"{theirs:.1%}", f"{taken:.1f} s")
    print(f"| {' | '.join(cells)} | **{taken / seconds:.0f} ×** |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Table | Error | Time | shap's explainer | Its error | Its time | Lead |")
    print("|---|--:|--:|---|--:|--:|--:|")
    with neuromine.connect(":memory:") as mine:
        for file, (target, width) in TABLES.items():
            compare(mine, Path(sys.argv[1], file), target, width)
