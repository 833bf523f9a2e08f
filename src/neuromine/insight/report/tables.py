"""The HTML tables that the report and the notebook share."""

from itertools import groupby

from neuromine.errors import listed
from neuromine.insight.accuracy_text import metric_heading, metric_rows, metric_text
from neuromine.insight.markup import Markup, table
from neuromine.insight.scores import NETWORK, Scores
from neuromine.model import Model

_NAMES_LISTED = 60


def scores_table(scores: Scores) -> Markup:
    baselines = [
        [name, *(metric_text(*metric) for metric in metrics.items())]
        for name, metrics in scores.baselines.items()
    ]
    heading = ["", *map(metric_heading, scores.metrics)]
    return table(heading, [*metric_rows(NETWORK, scores), *baselines])


def columns_table(model: Model) -> Markup:
    left_out = sorted(model.left_out.items(), key=lambda pair: pair[1])
    rows = [
        ["Predicted", listed((each.name for each in model.predictions), _NAMES_LISTED)],
        ["Inputs", listed((column.name for column in model.encoder.columns), _NAMES_LISTED)],
        *(
            ["Left out", f"{listed(name for name, _ in own)} ({reason})"]
            for reason, own in groupby(left_out, key=lambda pair: pair[1])
        ),
    ]
    return table([], rows, left=2)
