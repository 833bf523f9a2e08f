"""Scoring a pandas frame, against a scikit-learn pipeline with the same network."""

import argparse
import warnings
from pathlib import Path
from statistics import median

from peers import print_heading, print_row, scaled_and_one_hot, timed
from sklearn import neural_network
from tables import tuning_tables

import neuromine

HIDDEN = (64,)


def milliseconds(predict, frame, repeats):
    predict(frame)
    return 1000 * median(timed(predict, frame)[1] for _ in range(repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data files are")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    print_heading(
        "Table", "Rows", "scikit-learn", "neuromine", "Lead", "One row: scikit-learn",
        "One row: the default network", "One row: a stored model",
    )  # fmt: skip
    for name, x, y, classes in tuning_tables(folder):
        kind = "MLPClassifier" if classes else "MLPRegressor"
        theirs = scaled_and_one_hot(
            getattr(neural_network, kind)(hidden_layer_sizes=HIDDEN, max_iter=2)
        ).fit(x, y)
        same = getattr(neuromine, kind)(hidden=HIDDEN, members=1, epochs=2, encoding="zscore").fit(
            x, y
        )
        default = getattr(neuromine, kind)(random_state=0).fit(x, y)
        with neuromine.connect(":memory:") as mine:
            stored = mine.train(name, x.assign(**{y.name: y}), target=y.name, progress=False)
            peer, ours = (milliseconds(model.predict, x, 9) for model in (theirs, same))
            single = (
                milliseconds(model.predict, x[:1], 200) for model in (theirs, default, stored)
            )
            print_row(
                name, f"{len(x):,}", f"{peer:.1f} ms", f"{ours:.1f} ms", f"**{peer / ours:.1f} ×**",
                *(f"{time:.2f} ms" for time in single),
            )  # fmt: skip


if __name__ == "__main__":
    main()
