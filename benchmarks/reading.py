"""Reading and typing a clean CSV file, beside DuckDB's bare read_csv.

python benchmarks/reading.py [--rows N] [--repeats N]
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
from peers import print_heading, print_row, timed

import neuromine


def write_table(path, rows):
    """Twelve columns of orders. The yes or no in `y` depends on five of the others."""
    random = np.random.default_rng(0)
    columns = {
        "id": np.arange(1, rows + 1),
        "day": np.datetime64("2020-01-01") + random.integers(0, 1500, rows),
        "age": random.integers(18, 90, rows),
        "visits": random.poisson(4, rows),
        "income": random.lognormal(10.5, 0.5, rows).round(2),
        "balance": random.normal(500, 900, rows).round(2),
        "score": random.normal(size=rows).round(6),
        "share": random.random(rows).round(4),
        "region": random.choice(["north", "south", "east", "west"], rows),
        "city": random.choice(["New York", "Oslo", "Paris", "São Paulo", "Zürich"], rows),
        "product": random.choice([f"P{number}" for number in range(50)], rows),
    }
    log_odds = (
        columns["score"] * (columns["visits"] - 2) / 2
        + 2 * (np.log(columns["income"]) - 10.5)
        - np.abs(columns["age"] - 45) / 20
        + (columns["region"] == "north")
    )
    columns["y"] = np.where(random.logistic(size=rows) < log_odds, "yes", "no")
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(pa.table(columns), path, unquoted)


def seconds_to_read(path, repeats):
    """Ours and DuckDB's, taken in turns so that both meet the same load."""
    with neuromine.connect(":memory:") as mine, duckdb.connect() as peer:
        readers = (mine.read, lambda path: peer.read_csv(path).to_arrow_table())
        ours, theirs = (read(path) for read in readers)
        assert ours.equals(theirs.set_column(11, "y", ours["y"]))  # DuckDB makes yes a Boolean.
        turns = [[timed(read, path)[1] for read in readers] for _ in range(repeats)]
    return [median(seconds) for seconds in zip(*turns, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    given = parser.parse_args()
    print_heading("Rows", "neuromine, s", "DuckDB read_csv, s", "Ratio")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (given.rows // 10, given.rows):
            path = str(Path(folder, f"{rows}.csv"))
            write_table(path, rows)
            ours, theirs = seconds_to_read(path, given.repeats)
            print_row(f"{rows:,}", f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f} ×")
            times.append(ours)
    print(f"\nTen times the rows take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
