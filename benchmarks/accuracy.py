"""Loss and time of a default fit against LightGBM, CatBoost and scikit-learn's MLP."""

import argparse
import warnings
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
from peers import print_heading, print_row, scaled_and_one_hot, timed
from sklearn import neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from tables import fresh_tables, tuning_tables

import neuromine


def ours(task, seed):
    family = neuromine.MLPClassifier if task.classes else neuromine.MLPRegressor
    return family(random_state=seed), task.inputs


def lightgbm(task, seed):
    from lightgbm import LGBMClassifier, LGBMRegressor

    text = task.inputs.select_dtypes(exclude="number").columns
    family = LGBMClassifier if task.classes else LGBMRegressor
    return family(verbose=-1, random_state=seed), task.inputs.astype(
        dict.fromkeys(text, "category")
    )


def catboost(task, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(task.inputs.select_dtypes(exclude="number").columns)
    family = CatBoostClassifier if task.classes else CatBoostRegressor
    model = family(cat_features=text, verbose=0, allow_writing_files=False, random_seed=seed)
    return model, task.inputs.fillna(dict.fromkeys(text, "missing"))


def sklearn_mlp(task, seed):
    family = neural_network.MLPClassifier if task.classes else neural_network.MLPRegressor
    model = scaled_and_one_hot(family(early_stopping=True, random_state=seed))
    if not task.classes:
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    return model, task.inputs


def contest(task, contestant, seed):
    """The fitted model, its test loss, its seconds of fitting, and the test rows."""
    model, inputs = contestant(task, seed)
    target = task.target.factorize(sort=True)[0] if task.classes else task.target
    strata = target if task.classes else None
    x, x_test, y, y_test = train_test_split(
        inputs, target, test_size=0.2, random_state=seed, stratify=strata
    )
    _, seconds = timed(model.fit, x, y)
    if task.classes:
        return model, log_loss(y_test, model.predict_proba(x_test)), seconds, (x_test, y_test)
    return model, root_mean_squared_error(y_test, model.predict(x_test)), seconds, (x_test, y_test)


def coverage(model, x, y):
    mean, stdev = model.predict(x, return_std=True)
    return f"{np.mean(np.abs(mean - y) <= 1.96 * stdev):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data files are")
    parser.add_argument("--fresh", action="store_true", help="the tables that nothing was tuned on")
    parser.add_argument("--quick", action="store_true", help="only LightGBM as a peer")
    parser.add_argument("--splits", type=int, default=1, help="how many to average over")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    neuromine.MLPRegressor().fit(np.eye(20), np.arange(20.0)).predict(np.eye(20))  # compile

    field = {"LightGBM": lightgbm, "neuromine": ours}
    if not arguments.quick:
        field |= {"CatBoost": catboost, "scikit-learn MLP": sklearn_mlp}
    print_heading("Table", "Rows", *field, "Weights", "Knots", "Within 1.96 stdev")
    ratios, times = {name: [] for name in field}, {name: [] for name in field}
    for task in (fresh_tables if arguments.fresh else tuning_tables)(arguments.folder):
        results = {
            name: [contest(task, each, seed) for seed in range(arguments.splits)]
            for name, each in field.items()
        }
        losses = {name: geometric_mean(run[1] for run in runs) for name, runs in results.items()}
        for name, runs in results.items():
            ratios[name].append(losses[name] / losses["LightGBM"])
            times[name].append(fmean(run[2] for run in runs))
        model, *_, test = results["neuromine"][0]
        print_row(
            task.name,
            f"{len(task.target):,}",
            *(f"{ratios[name][-1]:.3f}, {times[name][-1]:.1f} s" for name in field),
            f"{model.network_.n_weights:,}",
            f"{model.network_.n_knots:,}",
            "" if task.classes else coverage(model, *test),
        )
    totals = (f"**{geometric_mean(ratios[n]):.3f}, {sum(times[n]):.1f} s**" for n in field)
    print_row("**Geometric mean, total**", "", *totals, "", "", "")


if __name__ == "__main__":
    main()
