"""The short way through a wide layer of distances gives what plain NumPy gives."""

from dataclasses import replace

import numpy as np
import plain
import pytest

from neuromine.families.prototypes import distance_measure, one_each
from neuromine.network.forward import Forward
from neuromine.network.layers import Layer, Links, Network
from neuromine.network.screened import find_shape


def chooser(random, prototypes, activation, rate, bias=None):
    """Sparse and dense sums over a choice among the prototypes, and both kinds of `least`."""
    size, depth = prototypes.shape
    slopes = one_each(np.full(size, -rate))
    sparse = Links.of(random.normal(size=(5, size)), random.random((5, size)) < 0.2)
    mixed = Links.of(random.normal(size=(2, 5 + size + depth)))
    layers = (
        Layer("input", depth, "input"),
        Layer("units", size, "distance", (0,), Links.of(prototypes), bias),
        Layer("choice", size, "dot", (1,), slopes, activation=activation),
        Layer("sparse", 5, "dot", (2,), sparse, random.normal(size=5), "tanh"),
        Layer("mixed", 2, "dot", (3, 2, 0), mixed),
        distance_measure(1, size),
        Layer("largest", 1, "least", (2,), Links.of(np.full((1, size), -2.0))),
    )
    return Network(layers, (3, 4, 5, 6))


def assert_plain(network, fields, inputs=None, groups=()):
    expected = plain.outputs(network, fields.T if inputs is None else inputs)
    np.testing.assert_allclose(Forward(network, groups)(fields).T, expected, 1e-10, 1e-11)


@pytest.mark.parametrize("activation", ["softmax", "winner"])
@pytest.mark.parametrize("seed", range(10))
def test_random_networks(activation, seed):
    random = np.random.default_rng(seed)
    groups = [random.dirichlet(np.ones(random.integers(2, 6))) for _ in range(seed % 3)]
    n_plain, size = int(random.integers(1, 40)), int(random.integers(64, 400))
    fields, inputs = plain.random_cases(random, n_plain, groups, int(random.integers(1, 200)))
    bias = random.random(size) if seed % 2 else None
    prototypes = random.normal(size=(size, inputs.shape[1]))
    network = chooser(random, prototypes, activation, 10 ** random.uniform(-2, 3), bias)
    assert find_shape(network)
    assert_plain(network, fields, inputs, groups)


@pytest.mark.parametrize("activation", ["softmax", "winner"])
@pytest.mark.parametrize("scale", [1e-25, 1e3, 1e25])
def test_prototypes_that_float32_cannot_tell_apart(activation, scale):
    random = np.random.default_rng(0)
    places = random.normal(size=(4, 6))[random.integers(0, 4, 300)]
    near = scale * (places + 1e-7 * random.normal(size=places.shape))
    network = chooser(random, near[:200], activation, 1e14 / scale**2)
    assert_plain(network, near[200:].T)


def test_the_first_of_equal_prototypes_wins():
    random = np.random.default_rng(0)
    prototypes = random.integers(0, 3, (200, 3)) + 1e-11 * random.random((200, 3))
    assert_plain(chooser(random, prototypes, "winner", 1.0), random.integers(0, 5, (3, 99)) / 2)


def test_distances_with_an_activation_of_their_own_over_some_inputs_twice():
    random = np.random.default_rng(0)
    layers = [Layer("input", 6, "input")]
    for read in ([1, 1, 0, 1, 0, 0], [0, 1, 1, 1, 1, 1]):
        links = Links.of(random.normal(size=(70, 6)), np.tile(read, (70, 1)))
        sums = Links.of(random.normal(size=(3, 70)))
        layers.append(Layer("units", 70, "distance", (0,), links, None, "softmax", np.full(70, -3)))
        layers.append(Layer("sums", 3, "dot", (len(layers) - 1,), sums))
    network = Network(tuple(layers), (4, 2))
    assert find_shape(network) == (1, 1, -3)
    assert_plain(network, random.normal(size=(6, 2_100)))


@pytest.mark.parametrize("change", ["widths", "farthest", "output"])
def test_other_shapes_take_the_general_way(change):
    random = np.random.default_rng(0)
    network = chooser(random, random.normal(size=(80, 4)), "softmax", 2.0)
    layers = list(network.layers)
    if change != "output":
        slopes = -random.random(80) if change == "widths" else np.ones(80)
        layers[2] = replace(layers[2], links=one_each(slopes))
    network = Network(tuple(layers), (2, 3) if change == "output" else network.outputs)
    assert find_shape(network) is None
    assert_plain(network, random.normal(size=(4, 30)))


def test_a_feed_can_be_changed():
    random = np.random.default_rng(0)
    forward = Forward(chooser(random, random.normal(size=(80, 4)), "softmax", 2.0))
    fields, donor = random.normal(size=(4, 30)), random.normal(size=(4, 1))
    changed, feed = np.array([False, True, False, True]), forward.feed(fields)
    found = forward.from_feed(forward.refed(feed, changed, donor))
    np.testing.assert_array_equal(found, forward(np.where(changed[:, None], donor, fields)))
    np.testing.assert_array_equal(forward.from_feed(feed), forward(fields))


@pytest.mark.parametrize("activation", ["softmax", "winner"])
@pytest.mark.parametrize("share_read", [1, 0.6])
def test_categories_of_many_states_that_are_read_in_whole_or_in_part(activation, share_read):
    random = np.random.default_rng(0)
    groups = [random.dirichlet(np.ones(size)) for size in (40, 2, 30)]
    fields, inputs = plain.random_cases(random, 3, groups, 150)
    read = random.random(inputs.shape[1]) < share_read
    read[43:45] = share_read == 1
    network = chooser(random, prototypes := random.random((70, len(read))), activation, 2.0)
    units = replace(network.layers[1], links=Links.of(prototypes, np.tile(read, (70, 1))))
    network = replace(network, layers=(network.layers[0], units, *network.layers[2:]))
    assert find_shape(network)
    assert_plain(network, fields, inputs, groups)
