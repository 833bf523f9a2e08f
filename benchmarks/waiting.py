"""How long whole commands take, from the shell's point of view."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import print_heading, print_row, timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data files are")
    folder = parser.parse_args().folder.absolute()
    print_heading("Command", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"NUMBA_CACHE_DIR": scratch}

        def report(words, repeats=3, note=""):
            command = [sys.executable, "-m", "neuromine"]
            command += [str(folder / w) if ".csv" in w else w for w in words.split()]
            options = {"cwd": scratch, "env": environment, "check": True, "capture_output": True}
            seconds = min(
                timed(lambda: subprocess.run(command, **options))[1] for _ in range(repeats)
            )
            print_row(f"`{words}`{note}", f"{seconds:.2f}")

        report("--help")
        report("demo", 1, ", the first time")
        report("demo")
        report("train calls aw_call_center.csv --target ServiceGrade", note=" (120 rows)")
        report(
            "train rain weather_aus.csv.gz --target RainTomorrow --ignore RISK_MM",
            note=" (275,410 rows)",
        )
        report("evaluate rain --no-baselines")
        report("evaluate rain", 1, ", which fits boosted trees")
        report("explain rain")
        report("report rain --out rain.html --replace")
        report("predict rain weather_aus.csv.gz --out forecast.parquet --replace")


if __name__ == "__main__":
    main()
