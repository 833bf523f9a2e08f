"""The error functions by name, as outputs and heads for the trainer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neuromine.cases.columns import Column, NumberCoding, StateCoding
from neuromine.errors import NeuromineError
from neuromine.kernels import codes
from neuromine.model import output_sizes
from neuromine.network.formulas import parsed
from neuromine.network.layers import Floats
from neuromine.settings import AUTO
from neuromine.training.objective import ERROR_VARIABLES, Head

# Sigmoid outputs learn a quantity's range as 0.1 to 0.9, clear of their flat ends.
_SIGMOID_MARGIN = 0.1
_FORMULAS = {
    "absolute": "abs(y - t)",
    "huber": "min(abs(y - t), {huber}) * (abs(y - t) - min(abs(y - t), {huber}) / 2)",
    "quantile": "max({quantile} * (t - y), ({quantile} - 1) * (t - y))",
    "poisson": "y - t + t * (log(t) - log(y))",
}
NAMED_ERRORS = ("squared", "cross_entropy", *_FORMULAS)
_OF_QUANTITIES = ("quantile", "poisson")


class Errors:
    """The domain of the setting `error`."""

    def holds(self, value: Any) -> bool:
        if not isinstance(value, str) or value in NAMED_ERRORS:
            return isinstance(value, str)
        return not value.isidentifier() and bool(parsed(value, ERROR_VARIABLES))

    def parse(self, text: str) -> str:
        name = text.lower().replace("-", "_")
        return name if name in NAMED_ERRORS else text

    def __str__(self) -> str:
        return f"one of {', '.join(NAMED_ERRORS)}, or a formula of the output y and the target t"


class OutputForm(NamedTuple):
    error: int
    activation: str
    labels: list[str]


def output_form(target: Column, output: str) -> OutputForm:
    """How a target's output nodes work, if they are "auto", "sigmoid" or "exp"."""
    size, labels = output_sizes(target)[0], [target.name]
    error, activation = codes.SQUARED, "exp" if output == "exp" else "identity"
    if isinstance(target.coding, StateCoding):
        labels = [f"{target.name} = {state}" for state in target.coding.states[-size:]]
        error, activation = (
            (codes.BINARY_ENTROPY, "sigmoid") if size == 1 else (codes.CROSS_ENTROPY, "softmax")
        )
    if output == "sigmoid":
        error, activation = codes.SQUARED if size == 1 else codes.SQUARED_STATES, "sigmoid"
    return OutputForm(error, activation, labels)


class Line(NamedTuple):
    """y = slope * x + offset."""

    slope: float = 1.0
    offset: float = 0.0


def output_line(target: Column, output: str) -> Line:
    """From a member's output node to the scaled target. "exp" gives multiples of the mean."""
    coding = target.coding
    if output == AUTO or not isinstance(coding, NumberCoding):
        return Line()
    if output == "exp":
        return Line(coding.centre / coding.scale, -coding.centre / coding.scale)
    slope = ((coding.high - coding.low) / coding.scale or 1.0) / (1 - 2 * _SIGMOID_MARGIN)
    return Line(slope, (coding.low - coding.centre) / coding.scale - _SIGMOID_MARGIN * slope)


class Blame(NamedTuple):
    """The settings of those names. An error is for those of the targets that it suits."""

    output: str = AUTO
    error: str = AUTO
    quantile: float = 0.5
    huber: float = 1.0
    tolerance: float = 0.0

    def _error_of(self, target: Column) -> str:
        unsuited = _OF_QUANTITIES if isinstance(target.coding, StateCoding) else ("cross_entropy",)
        return AUTO if self.error in unsuited else self.error

    def output_of(self, target: Column) -> str:
        error = self._error_of(target)
        if error in (AUTO, "cross_entropy", "poisson"):
            return {AUTO: self.output, "cross_entropy": AUTO, "poisson": "exp"}[error]
        return "sigmoid" if isinstance(target.coding, StateCoding) else self.output

    def check(self, targets: Sequence[Column]) -> None:
        if self.error != AUTO and all(self._error_of(target) == AUTO for target in targets):
            kind = "classes" if self.error == "cross_entropy" else "quantities"
            raise NeuromineError(
                f'The error {self.error} is for {kind}, and "{targets[0].name}" is none.'
            )
        for target in targets:
            coding = target.coding
            if (
                isinstance(coding, NumberCoding)
                and self.error == "poisson"
                and not coding.low >= 0 < coding.centre
            ):
                raise NeuromineError(
                    f'The error poisson is for counts, but what is learned of "{target.name}" '
                    f"goes as low as {coding.low:g}. In a forecast, that is what its lags leave."
                )

    def form(self, target: Column) -> OutputForm:
        return output_form(target, self.output_of(target))

    def line(self, target: Column) -> Line:
        return output_line(target, self.output_of(target))

    def scaled(self, targets: Sequence[Column], answers: Floats) -> Floats:
        """Encoded targets as the members' output nodes are to give them."""
        lines = np.array([self.line(target) for target in targets])
        scaled: Floats = (answers - lines[:, 1:]) / lines[:, :1]
        return scaled

    def head(self, target: Column, layer: int, number: int, *, scored: bool = True) -> Head:
        head = Head(self.form(target).error, layer, number, scored=scored, tolerance=self.tolerance)
        error = self._error_of(target)
        if error in (AUTO, "squared", "cross_entropy"):
            return head
        named = _FORMULAS.get(error, "").format(
            huber=float(self.huber), quantile=float(self.quantile)
        )
        return head._replace(error=codes.FORMULA_ERROR, formula=named or error)
