"""How steady findings are, and how seldom noise is one.

python benchmarks/findings.py DATA
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np

import neuromine

WIDTHS = [(24, 12), (48, 24), (96, 48), "auto"]
RUNS = 40


def top_ten(mine, path, seed, hidden, ignore):
    model = mine.train(
        "m", path, "BikeBuyer", ignore=ignore, seed=seed, hidden=hidden, progress=False
    )
    return {(r["column"], r["value"], r["favours"]) for r in model.discriminate()[:10].to_pylist()}


def shared(mine, path, ignore):
    tops = [
        (WIDTHS[seed % 4], top_ten(mine, path, seed, WIDTHS[seed % 4], ignore))
        for seed in range(12)
    ]
    counts = [len(a & b) for (width, a), (other, b) in combinations(tops, 2) if width != other]
    return f"{np.mean(counts):.1f} | {min(counts)}"


def noisy_table(random, rows, signal, classes):
    """Three columns that may matter, and ten of several kinds that never do."""
    table = {f"cause{i}": random.normal(size=rows) for i in range(3)}
    y = signal * (table["cause0"] + np.abs(table["cause1"]) + (table["cause2"] > 1))
    y += random.normal(size=rows)
    for i in range(2):
        table[f"normal{i}"] = random.normal(size=rows)
        table[f"skewed{i}"] = random.lognormal(0, 2, rows)
        table[f"count{i}"] = random.poisson(1, rows)
        table[f"category{i}"] = random.choice(list("abcd"), rows)
        table[f"many{i}"] = np.char.add("v", random.zipf(1.3, rows).astype(str))
    return table | {"y": y > np.quantile(y, 0.8) if classes else y}


def false_findings(mine, rows, signal):
    """Runs in which any useless column is a finding, and the mean number of causes found."""
    wrong, right = 0, []
    for run in range(RUNS):
        table = noisy_table(np.random.default_rng([rows, run]), rows, signal, classes=run % 2)
        importance = mine.train("m", table, "y", seed=run, progress=False).importance()
        found = importance.filter(importance["finding"])["column"].to_pylist()
        right.append(sum(name.startswith("cause") for name in found) * bool(signal))
        wrong += len(found) > right[-1]
    return f"{wrong} of {RUNS}" + f" | {np.mean(right):.1f}" * bool(signal)


if __name__ == "__main__":
    path = Path(sys.argv[1], "aw_target_mail.csv.gz")
    with neuromine.connect(":memory:") as mine:
        print("| aw_target_mail | Top ten shared, mean | Least |\n|---|--:|--:|")
        print(f"| All columns | {shared(mine, path, [])} |")
        print(f"| Without the leak | {shared(mine, path, ['DateFirstPurchase'])} |", flush=True)
        if "--steadiness" not in sys.argv:
            print("\n| Rows | Noise target: false | Noise columns: false | Causes found, of 3 |")
            print("|--:|--:|--:|--:|")
            for rows in (100, 1_000, 10_000):
                cells = (false_findings(mine, rows, signal) for signal in (0, 1))
                print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)
