"""What it would earn to contact the likeliest rows first, as in SSAS's profit chart."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.errors import NeuromineError
from neuromine.insight.curves import Ranking
from neuromine.insight.summary import number_text


def check_amount(name: str, value: Any, *, zero: bool = False) -> None:
    fit = isinstance(value, Real) and math.isfinite(value)
    if not fit or value < 0 or not (value or zero):
        least = "0 or more" if zero else "above 0"
        raise NeuromineError(f"--{name.replace('_', '-')} is a number {least}, not {value!r}.")


@dataclass(frozen=True)
class Campaign:
    """profit = responders reached * revenue - contacted * individual_cost - fixed_cost."""

    revenue: float
    individual_cost: float = 0.0
    fixed_cost: float = 0.0
    population: float | None = None  # by default, as many as were tested

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                check_amount(name, value, zero=name.endswith("cost"))

    @classmethod
    def of(cls, **amounts: Any) -> "Campaign | None":
        given = {name: amount for name, amount in amounts.items() if amount is not None}
        if given and "revenue" not in given:
            raise NeuromineError("A profit chart needs --revenue: what each responder brings in.")
        return cls(**given) if given else None

    def curve(self, ranking: Ranking) -> pa.Table:
        """From contacting nobody, which still has the fixed cost, to contacting everybody."""
        rows, hits = np.array([0, *ranking["rows"]]), np.array([0, *ranking["hits"]])
        scale = (self.population or rows[-1]) / rows[-1]
        profit = (hits * self.revenue - rows * self.individual_cost) * scale - self.fixed_cost
        return pa.table(
            {
                "share": rows / rows[-1],
                "probability": [None, *ranking["cuts"]],
                "contacted": rows * scale,
                "responders": hits * scale,
                "profit": profit,
            }
        )


@dataclass(frozen=True)
class Profit:
    """`table` has the profit from contacting each share, those with at least that probability."""

    target: str
    state: str
    campaign: Campaign
    table: pa.Table

    @property
    def best(self) -> dict[str, Any]:
        return dict(max(self.table.to_pylist(), key=lambda row: row["profit"]))

    def to_dict(self) -> dict[str, Any]:
        about = {"target": self.target, "state": self.state, **asdict(self.campaign)}
        return about | {"best": self.best, "curve": self.table.to_pylist()}

    def __repr__(self) -> str:
        best, everyone = self.best, self.table.to_pylist()[-1]
        heading = f"Profit from {self.target} = {self.state}, in {everyone['contacted']:,.0f}\n  "
        rest = f"Contacting everyone gives {number_text(everyone['profit'])}."
        if not best["share"]:
            return f"{heading}No share repays what it costs to contact. {rest}"
        return heading + (
            f"The most is {number_text(best['profit'])}{', a loss' * (best['profit'] < 0)}, from "
            f"the likeliest {best['share']:.1%} ({best['contacted']:,.0f}), whose probability is "
            f"{best['probability']:.3g} or more.\n  {rest}"
        )
