"""Time `neuromine profile` as a user runs it, on a generated CSV of two sizes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reading import write_table


def seconds(path):
    command = [sys.executable, "-m", "neuromine", "profile", path, "--target", "y"]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=path.parent)
    return time.perf_counter() - started


if __name__ == "__main__":
    print("| Rows | Seconds, best of three |\n|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            path = Path(folder, "table.csv")
            write_table(path, rows)
            print(f"| {rows:,} | {min(seconds(path) for _ in range(3)):.2f} |", flush=True)
