"""The whole `fit` call for the same network, epochs, batch and cores, against three peers."""

import argparse
import os
import warnings
from itertools import pairwise

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cores", type=int, default=1)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()
# The libraries size their thread pools when they are imported.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(arguments.cores)

import jax
import numpy as np
import optax
import torch
from peers import print_heading, print_row, timed
from sklearn import neural_network
from sklearn.metrics import log_loss

import neuromine

ROWS, RATE = 51_200, 0.003
NETS = [
    (20, (16,), "tanh", 32),
    (20, (32,), "tanh", 256),
    (100, (64,), "tanh", 256),
    (50, (96, 48), "relu", 256),
    (100, (128, 128), "relu", 256),
    (100, (256, 256, 256), "relu", 256),
    (100, (512, 512), "relu", 256),
]


def ours(x, y, hidden, activation, batch):
    model = neuromine.MLPClassifier(
        hidden=hidden, activation=activation, batch_size=batch, epochs=arguments.epochs,
        learning_rate=RATE, weight_decay=0, members=1, validation=0, encoding="none",
        random_state=0,
    ).fit(x, y)  # fmt: skip
    return lambda x: model.predict_proba(x)[:, 1]


def scikit_learn(x, y, hidden, activation, batch):
    model = neural_network.MLPClassifier(
        hidden, activation, batch_size=batch, max_iter=arguments.epochs, learning_rate_init=RATE,
        alpha=0, n_iter_no_change=arguments.epochs, random_state=0,
    ).fit(x, y)  # fmt: skip
    return lambda x: model.predict_proba(x)[:, 1]


def pytorch(x, y, hidden, activation, batch):
    torch.manual_seed(0)
    layers = []
    for inputs, size in pairwise([x.shape[1], *hidden]):
        layers += [
            torch.nn.Linear(inputs, size),
            torch.nn.Tanh() if activation == "tanh" else torch.nn.ReLU(),
        ]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(hidden[-1], 1))
    optimizer = torch.optim.Adam(net.parameters(), RATE, fused=True)
    x, y = torch.from_numpy(x), torch.from_numpy(y).float()[:, None]
    for _ in range(arguments.epochs):
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(net(x[rows]), y[rows]).backward()
            optimizer.step()
    return lambda x: net(torch.from_numpy(x)).sigmoid().detach().numpy()[:, 0]


def jax_scan(x, y, hidden, activation, batch):
    """Each call compiles its epoch, as it would for a user's new table."""
    random, squash = np.random.default_rng(0), getattr(jax.nn, activation)
    weights = [
        (random.uniform(-1, 1, (a, b)).astype("f4") / a**0.5, np.zeros(b, "f4"))
        for a, b in pairwise([x.shape[1], *hidden, 1])
    ]
    optimizer = optax.adam(RATE)

    def logits(weights, x):
        for w, b in weights[:-1]:
            x = squash(x @ w + b)
        return (x @ weights[-1][0] + weights[-1][1])[:, 0]

    @jax.jit
    def epoch(carried, x, y, batches):
        def step(carried, rows):
            weights, state = carried
            slopes = jax.grad(
                lambda w: optax.sigmoid_binary_cross_entropy(logits(w, x[rows]), y[rows]).mean()
            )(weights)
            moves, state = optimizer.update(slopes, state)
            return (optax.apply_updates(weights, moves), state), None

        return jax.lax.scan(step, carried, batches)[0]

    carried, x, y = (weights, optimizer.init(weights)), jax.numpy.array(x), jax.numpy.array(y, "f4")
    for _ in range(arguments.epochs):
        carried = epoch(carried, x, y, random.permutation(len(x)).reshape(-1, batch))
    jax.block_until_ready(carried)
    return lambda x: np.asarray(jax.nn.sigmoid(logits(carried[0], x)))


def problem(n_inputs):
    """Labels from a small random network, with noise."""
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS + 10_000, n_inputs)).astype("f4")
    signal = np.tanh(x @ random.normal(size=(n_inputs, 8)) * 2 / n_inputs**0.5) @ random.normal(
        size=8
    )
    y = (2 * signal + random.logistic(size=len(x)) > 0).astype(int)
    return x[:ROWS], y[:ROWS], x[ROWS:], y[ROWS:]


def main():
    warnings.simplefilter("ignore")
    field = {"neuromine": ours, "scikit-learn": scikit_learn, "PyTorch": pytorch, "JAX": jax_scan}
    print_heading("Net, batch", *field, "Lead over scikit-learn and PyTorch")
    for n_inputs, hidden, activation, batch in NETS:
        x, y, x_test, y_test = problem(n_inputs)
        cells, best = [], {}
        for name, fit in field.items():
            fit(x[:batch], y[:batch], hidden, activation, batch)  # imports and first calls
            runs = [timed(fit, x, y, hidden, activation, batch) for _ in range(arguments.repeats)]
            best[name] = min(seconds for _, seconds in runs)
            cells.append(f"{best[name]:.2f} s ({log_loss(y_test, runs[0][0](x_test)):.2f})")
        lead = min(best["scikit-learn"], best["PyTorch"]) / best["neuromine"]
        shape = "-".join(map(str, [n_inputs, *hidden, 1]))
        print_row(f"{shape} {activation}, {batch}", *cells, f"**{lead:.1f} ×**")


main()
