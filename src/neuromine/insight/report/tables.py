"""The HTML tables that the report and the notebook share."""

from itertools import groupby

from neuromine.errors import listed
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.accuracy_text import score_cells
from neuromine.insight.clusters.segments import Segments, share_text
from neuromine.insight.markup import Markup, table, tag
from neuromine.insight.scores import Scores
from neuromine.insight.summary import input_names
from neuromine.model import Model

_NAMES_LISTED = 60


def scores_table(scores: Scores) -> Markup:
    heading, *rows = score_cells(scores)
    return table(heading, rows)


def backtest_parts(evaluation: Evaluation, target: str) -> list[Markup]:
    if not evaluation.forecast or not (ahead := evaluation.forecast.targets.get(target)):
        return []
    heading, *rows = ahead.rows()
    title = tag("p", tag("b", evaluation.forecast.heading(target)))
    return [title, table(heading, rows), tag("p", ahead.verdict())]


def segments_table(found: Segments, shown: int) -> Markup:
    def told(number: int, used: bool) -> str:
        segment = found.described[number]
        own = (each for each in segment.traits if each.used == used)
        lines: list[str] = [tag("div", tag("b", each.words), f" ({each.numbers})") for each in own]
        return tag("div", *lines or [segment.sentence(used=used)])

    kinds = [True, False] if not all(each.used for each in found.features) else [True]
    rows = (
        [each.name, share_text(each.share), f"{each.rows:,}", *(told(i, used) for used in kinds)]
        for i, each in enumerate(found.described[:shown])
    )
    heading = ["", "share", "rows", "what sets it apart", "in columns that the model did not use"]
    return table(heading[: 3 + len(kinds)], rows, left=5)


def columns_table(model: Model) -> Markup:
    left_out = sorted(model.left_out.items(), key=lambda pair: pair[1])
    rows = [
        *[["Predicted", listed((each.name for each in model.predictions), _NAMES_LISTED)]]
        * (not model.clusters),
        ["Inputs", listed(input_names(model), _NAMES_LISTED)],
        *(
            ["Left out", f"{listed(name for name, _ in own)} ({reason.partition('; --')[0]})"]
            for reason, own in groupby(left_out, key=lambda pair: pair[1])
        ),
    ]
    return table([], rows, left=2)
