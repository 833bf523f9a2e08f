from dataclasses import replace

import numpy as np
import plain
import pytest

from neuromine import NeuromineError
from neuromine.network.forward import Forward
from neuromine.network.layers import Curve, Layer, Links, Network
from neuromine.network.program import Program

INPUT = Layer("input", 2, "input")
DENSE = Layer("out", 1, "dot", (0,), Links.of([[2.0, -1.0]]), np.array([0.5]))


@pytest.mark.parametrize("seed", range(40))
def test_forward_pass_equals_plain_numpy(seed):
    random = np.random.default_rng(seed)
    network, n_plain, groups = plain.random_network(random, [(3, "softmax"), (1, "exp")])
    fields, inputs = plain.random_cases(random, n_plain, groups, int(random.choice([1, 17, 200])))
    expected = plain.outputs(network, inputs)
    np.testing.assert_allclose(Forward(network, groups)(fields).T, expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("seed", range(10))
def test_packing_loses_nothing(seed):
    random = np.random.default_rng(seed)
    network, n_plain, groups = plain.random_network(random)
    program = Program(network, groups)
    _, inputs = plain.random_cases(random, n_plain, groups, 30)
    again = program.unpack(program.pack())
    np.testing.assert_allclose(
        plain.outputs(again, inputs), plain.outputs(network, inputs), atol=1e-13
    )


@pytest.mark.parametrize(
    ("activation", "limits"), [("sigmoid", [0, 1]), ("tanh", [-1, 1]), ("relu", [0, 1e300])]
)
def test_activations_level_off_without_nan(activation, limits):
    layer = Layer("out", 1, "dot", (0,), Links.of([[1.0, 0.0]]), activation=activation)
    found = Forward(Network((INPUT, layer), (1,)))(np.array([[-1e300, 1e300], [0, 0]]))
    np.testing.assert_allclose(found[0], limits, atol=1e-15)


def test_a_hand_worked_network():
    network = Network((INPUT, DENSE), (1,))
    assert Forward(network)(np.array([[3.0], [4.0]])).tolist() == [[2.5]]
    assert [part.tolist() for part in network.connections()] == [[3, 3, 3], [1, 2, 0], [2, -1, 0.5]]
    assert repr(network) == "Network(Input(2), Dot(1, sources=[0]))"


def test_weights_cannot_be_changed_in_place():
    with pytest.raises(ValueError, match="read-only"):
        DENSE.links.weight[0] = 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sources": (1,)}, "does not come before"),
        ({"activation": "rellu"}, 'Did you mean "relu"'),
        ({"rule": "dots"}, "unknown rule"),
        ({"bias": [1.0, 2.0]}, "one bias"),
        ({"links": Links.of([[1.0, 2.0, 3.0]])}, "cannot reach"),
        ({"links": Links.of([[np.nan, 1.0]])}, "finite"),
        (
            {
                "rule": "curve",
                "links": Links.of([[1.0]]),
                "curves": (Curve(np.ones(2), np.ones(2)),),
            },
            "rising order",
        ),
    ],
)
def test_a_malformed_layer_is_named(change, message):
    with pytest.raises(NeuromineError, match=message):
        Network((INPUT, replace(DENSE, **change)), (1,))
