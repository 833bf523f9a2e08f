"""What `inputs=tree` drops and costs, with and without ten columns of noise.

python benchmarks/choosing.py FILE TARGET [IGNORED]...
"""

import sys

import numpy as np
import pyarrow as pa

import neuromine


def with_noise(table):
    random, rows = np.random.default_rng(0), len(table)
    numbers = [random.normal(size=rows) for _ in range(6)]
    states = [np.char.add("s", random.integers(0, n, rows).astype(str)) for n in (2, 5, 30, 300)]
    for number, values in enumerate(numbers + states):
        table = table.append_column(f"noise {number}", pa.array(values))
    return table


if __name__ == "__main__":
    path, target, *ignored = sys.argv[1:]
    with neuromine.connect(":memory:") as mine:
        plain = mine.read(path)
        for name, table in (("as it is", plain), ("with noise", with_noise(plain))):
            for settings in ({"inputs": "all"}, {"inputs": "tree"}, {"algorithm": "tree"}):
                model = mine.train("m", table, target, ignore=ignored, progress=False, **settings)
                used = [column.name for column in model.model.encoder.columns]
                noise = sum(column.startswith("noise ") for column in used)
                scores = {key: round(value, 4) for key, value in model.evaluate().metrics.items()}
                print(name, settings, f"{len(used) - noise} columns, {noise} of noise", scores)
