from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plain
import pytest

from neuromine.kernels import codes
from neuromine.network.layers import Layer, Links, Network
from neuromine.training.objective import Cases, Head, Objective
from neuromine.training.trainer import Pace, Schedule, Trainer

NO_ROWS = np.arange(0)
OUTPUTS = [(1, "identity"), (1, "sigmoid"), (4, "softmax"), (3, "sigmoid")]
ERRORS = [codes.SQUARED, codes.BINARY_ENTROPY, codes.CROSS_ENTROPY, codes.SQUARED_STATES]


def random_problem(seed, n=300, **options):
    random = np.random.default_rng(seed)
    network, n_plain, groups = plain.random_network(random, OUTPUTS, **options)
    fields, inputs = plain.random_cases(random, n_plain, groups, 4 * n)
    known = np.all([row < len(g) for row, g in zip(fields[n_plain:], groups, strict=True)], axis=0)
    rows = np.flatnonzero(np.broadcast_to(known, 4 * n))[:n]
    targets = np.array([random.normal(size=n), *(random.integers(0, k, n) for k in (2, 4, 3))])
    targets[random.random(targets.shape) < 0.1] = np.nan
    cases = Cases(fields[:, rows], groups, targets, random.uniform(0.5, 1.5, n))
    heads = [Head(*head, i) for i, head in enumerate(zip(ERRORS, network.outputs, strict=True))]
    return network, heads, cases, inputs[rows]


def plain_error(network, cases, inputs):
    values = plain.layer_values(network, inputs)
    quantity, binary, classes, textbook = (values[index] for index in network.outputs)
    y, rows = np.nan_to_num(cases.targets), np.arange(len(inputs))
    errors = [
        (quantity[:, 0] - y[0]) ** 2 / 2,
        -np.log(np.where(y[1], binary[:, 0], 1 - binary[:, 0])),
        -np.log(classes[rows, y[2].astype(int)]),
        ((textbook - np.eye(3)[y[3].astype(int)]) ** 2).sum(axis=1) / 2,
    ]
    return np.average((errors * ~np.isnan(cases.targets)).sum(axis=0), weights=cases.weights)


def vector_for(objective, seed):
    """Weights with trained-looking curves."""
    weights = objective.initial_weights()
    for table in objective.program.curve_tables:
        steps = table.step_rows(weights)
        steps += np.random.default_rng(seed).normal(size=steps.shape) / 5
    return weights


@pytest.mark.parametrize("seed", range(15))
def test_gradient_equals_finite_differences_of_plain_numpy(seed):
    network, heads, cases, inputs = random_problem(seed)
    objective = Objective(network, heads, cases, dtype=np.float64)
    program, weights = objective.program, vector_for(objective, seed)

    def error_at(vector):
        return plain_error(program.unpack(objective.completed(vector)), cases, inputs)

    error, gradient = objective.error_and_gradient(weights, np.arange(len(cases)))
    assert error == pytest.approx(error_at(weights), rel=1e-10)
    places = np.arange(program.size)
    movable = [slots[slots >= 0] for slots in program.slots]
    movable += [t.step_rows(places)[:, : len(t.nodes)].ravel() for t in program.curve_tables]
    random = np.random.default_rng(seed)
    for place in (p for own in movable for p in random.permutation(own)[:4]):
        nudge = 1e-6 * (places == place)
        slope = (error_at(weights + nudge) - error_at(weights - nudge)) / 2e-6
        assert gradient[place] == pytest.approx(slope, abs=2e-6)


@pytest.mark.parametrize("seed", range(5))
def test_float32_agrees_with_float64(seed):
    network, heads, cases, _ = random_problem(seed, activations=("tanh", "sigmoid", "silu"))
    found = []
    for dtype in (np.float32, np.float64):
        objective = Objective(network, heads, cases, dtype=dtype)
        found.append(objective.error_and_gradient(objective.initial_weights(), np.arange(300)))
    assert found[0][0] == pytest.approx(found[1][0], rel=1e-5)
    np.testing.assert_allclose(found[0][1], found[1][1], atol=2e-5)


def textbook_problem():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(40, 3)), random.integers(0, 2, (40, 1))
    weights = [random.uniform(-1, 1, shape) for shape in ((5, 3), (5,), (1, 5), (1,))]
    layers = (
        Layer("input", 3, "input"),
        Layer("hidden", 5, "dot", (0,), Links.of(weights[0]), weights[1], "sigmoid"),
        Layer("output", 1, "dot", (1,), Links.of(weights[2]), weights[3], "sigmoid"),
    )
    cases = Cases(x.T, [], y.T * 1.0, np.ones(40))
    return x, y, weights, (Network(layers, (2,)), [Head(codes.SQUARED, 2, 0)], cases)


def textbook_gradients(x, y, weights):
    hidden = plain.sigmoid(x @ weights[0].T + weights[1])
    out = plain.sigmoid(hidden @ weights[2].T + weights[3])
    outer = (out - y) * out * (1 - out) / len(x)
    inner = outer @ weights[2] * hidden * (1 - hidden)
    return [inner.T @ x, inner.sum(0), outer.T @ hidden, outer.sum(0)]


def trained(objective, schedule, n_rows, **options):
    trainer = Trainer(objective, schedule, np.arange(n_rows), NO_ROWS, seed=1)
    while not trainer.finished:
        trainer.advance(**options)
    return trainer


def as_arrays(trainer):
    network = trainer.objective.program.unpack(trainer.weights)
    return [network.matrix(1), network.layers[1].bias, network.matrix(2), network.layers[2].bias]


def test_descent_with_momentum_follows_the_textbook():
    x, y, weights, problem = textbook_problem()
    trainer = trained(Objective(*problem), Schedule(50, 40, "sgd", 0.5, 0.9), 40)
    moves = [0 * w for w in weights]
    for _ in range(50):
        moves = [
            0.9 * m - 0.5 * g for m, g in zip(moves, textbook_gradients(x, y, weights), strict=True)
        ]
        weights = [w + m for w, m in zip(weights, moves, strict=True)]
    for found, expected in zip(as_arrays(trainer), weights, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_adam_follows_loshchilov_and_hutter():
    x, y, weights, problem = textbook_problem()
    paces = dict.fromkeys((1, 2), Pace(decay=0.1))
    trainer = trained(Objective(*problem), Schedule(30, 40, "adam", 0.01, 0.9, paces=paces), 40)
    means, squares = [0 * w for w in weights], [0 * w for w in weights]
    for step in range(1, 31):
        for i, slope in enumerate(textbook_gradients(x, y, weights)):
            means[i], squares[i] = 0.9 * means[i] + 0.1 * slope, 0.98 * squares[i] + 0.02 * slope**2
            move = means[i] / (1 - 0.9**step) / (np.sqrt(squares[i] / (1 - 0.98**step)) + 1e-8)
            weights[i] = weights[i] - 0.01 * (move + 0.1 * weights[i] * (weights[i].ndim == 2))
    for found, expected in zip(as_arrays(trainer), weights, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_rows_may_be_a_strided_array():
    objective = Objective(*textbook_problem()[-1])
    weights, rows = objective.initial_weights(), np.arange(40)[::4]
    assert objective.error(weights, rows) == objective.error(weights, rows.copy())


def test_a_frozen_layer_stays_and_the_rest_learn():
    _, _, weights, problem = textbook_problem()
    trainer = trained(Objective(*problem, frozen=[1]), Schedule(20, 8, "adam", 0.05, 0.9), 40)
    found = as_arrays(trainer)
    np.testing.assert_array_equal(found[0], weights[0].astype(np.float32))
    assert np.abs(found[2] - weights[2]).max() > 0.05


def test_error_passes_through_a_frozen_layer():
    *_, problem = textbook_problem()
    gradients = []
    for frozen in ([], [2]):
        objective = Objective(*problem, frozen=frozen)
        _, gradient = objective.error_and_gradient(objective.initial_weights(), np.arange(40))
        gradients.append(gradient[objective.program.slots[1]])
    assert gradients[0].all()
    np.testing.assert_array_equal(*gradients)


@pytest.mark.parametrize("seed", range(5))
def test_absent_connections_stay_absent(seed):
    network, heads, cases, inputs = random_problem(seed)
    trainer = trained(Objective(network, heads, cases), Schedule(5, 64, "adam", 0.01, 0.9), 300)
    # Plain NumPy sees only the connections that exist; the kernel sees whole blocks.
    result = trainer.objective.program.unpack(trainer.weights)
    error = trainer.objective.error(trainer.weights, np.arange(300))
    assert error == pytest.approx(plain_error(result, cases, inputs), rel=1e-4)
    assert error < plain_error(network, cases, inputs)


@pytest.mark.parametrize("seed", range(6))
def test_no_way_of_dividing_the_work_changes_a_bit(seed):
    network, heads, cases, _ = random_problem(seed, n=700)
    hidden = range(2, network.outputs[0])
    found = []
    with ThreadPoolExecutor(2) as pool:
        for options in ({}, {"batches": 1}, {"pool": pool, "threads": 3}):
            objective = Objective(network, heads, cases, dropping=hidden, dropout=0.2)
            trainer = Trainer(
                objective,
                Schedule(3, 300, "adam", 0.01, 0.9, 0.1, 0.05),
                np.arange(700),
                NO_ROWS,
                1,
            )
            trainer.useful_threads = 3
            while not trainer.finished:
                trainer.advance(**options)
            found.append(trainer.weights.tobytes())
    assert len(set(found)) == 1


def test_dropout_drops_its_share_and_keeps_the_mean():
    ones = Layer("hidden", 200, "dot", (0,), Links.of(np.ones((200, 1))), activation="relu")
    mean = Layer("output", 1, "dot", (1,), Links.of(np.full((1, 200), 1 / 200)))
    network = Network((Layer("input", 1, "input"), ones, mean), (2,))
    cases = Cases(np.ones((1, 4096)), [], np.ones((1, 4096)), np.ones(4096))
    objective = Objective(
        network, [Head(codes.SQUARED, 2, 0)], cases, frozen=[1, 2], dropping=[1], dropout=0.25
    )
    epoch = Trainer(
        objective, Schedule(1, 4096, "sgd", 0.1, 0), np.arange(4096), np.arange(99), 0
    ).advance()
    # Half the variance of a mean of 200 independent masks.
    assert epoch.learning_error == pytest.approx(0.25 / 0.75 / 200 / 2, rel=0.15)
    assert epoch.testing_error < 1e-10
