"""Settings that keep a test's training short, whichever algorithm it is."""

from neuromine.families.registry import ALGORITHMS
from neuromine.settings import declared


def briefly(algorithm, epochs):
    has_epochs = "epochs" in declared(ALGORITHMS[algorithm].family)
    return {"algorithm": algorithm} | ({"epochs": epochs} if has_epochs else {})
