"""Microsoft's bike-buyer model at default parameters: its accuracy and time, seed by seed.

python benchmarks/ssas_training.py aw_target_mail.csv.gz [SEEDS]
"""

import sys
import time

import numpy as np

import neuromine

KEYS = ["CustomerKey", "CustomerAlternateKey", "GeographyKey"]
COUNTS = ["HouseOwnerFlag", "NumberCarsOwned", "NumberChildrenAtHome", "TotalChildren"]
COLUMNS = {
    **dict.fromkeys([*KEYS, "DateFirstPurchase", "BirthDate"], "ignore"),
    **dict.fromkeys(COUNTS, "discrete"),
    "Age": "discretized",
}


def measure(mine, table, algorithm, seed):
    """The times are of all of `train`: encoding, the linear baseline, testing and storing too."""
    wall, cpu = time.perf_counter(), time.process_time()
    model = mine.train(
        "bikes", table, "BikeBuyer", algorithm=algorithm, columns=COLUMNS, seed=seed, progress=False
    )
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return model.evaluate().metrics["accuracy"], model.record.kept_step, wall, cpu


if __name__ == "__main__":
    path, seeds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10
    line = "{:>6}  accuracy {:.4f}  kept step {:3.0f}  wall {:.2f} s  CPU {:.2f} s".format
    with neuromine.connect(":memory:") as mine:
        table = mine.read(path)
        for algorithm in ("microsoft_neural_network", "microsoft_logistic_regression"):
            print(algorithm)
            measure(mine, table, algorithm, 0)  # loads the kernels
            runs = [measure(mine, table, algorithm, seed) for seed in range(seeds)]
            for name, run in [*enumerate(runs), ("mean", np.mean(runs, axis=0))]:
                print(line(name, *run))
