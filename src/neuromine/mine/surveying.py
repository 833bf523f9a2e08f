"""The part of a `Mine` that looks at a source, and stores nothing."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from neuromine.cases.tables import is_spark_frame
from neuromine.databases.batches import Batches, opened
from neuromine.databases.connection import Database
from neuromine.databases.sources import read_nested, read_source
from neuromine.databases.store import Store
from neuromine.engines import local
from neuromine.engines.large import profiling
from neuromine.engines.large.shards import LocalShards
from neuromine.engines.preparation import prepare, profile
from neuromine.engines.request import OPTIONS, Order, Request
from neuromine.engines.spark import refusals
from neuromine.engines.spark.running import spark_shards
from neuromine.errors import NeuromineError, suggestion
from neuromine.insight.profile import Profile
from neuromine.insight.progress_bar import progress_report
from neuromine.insight.tree import TreeFindings, find_trees
from neuromine.training.history import Report, rows_read

if TYPE_CHECKING:
    from neuromine.search.advice import Advice

Names = str | Sequence[str] | None


class Surveying:
    def __init__(self, database: Database, store: Store) -> None:
        self.database, self.store = database, store

    def profile(
        self,
        source: Any,
        target: Names = None,
        *,
        nested: Any = None,
        progress: bool | Report = False,
        **options: Any,
    ) -> Profile:
        """Each column as `train` would take it, and what might mislead a model.

        It takes the options of `train` that are about the columns and the file.
        """
        request = _request_of(source, nested, target, options)
        with ExitStack() as stack:
            report = stack.enter_context(progress_report(progress))
            if is_spark_frame(source):
                refusals.check_request(request, nested)
                shards = stack.enter_context(spark_shards(source, None, request.reading, report))
                return profiling.profile(shards, request)
            found = stack.enter_context(
                opened(source, self.database, request.reading, rows_read(report))
            )
            if isinstance(found, Batches) and not request.needs_all_rows(nested):
                shards = LocalShards(found, request.reading.budget, None, report, stack)
                return profiling.profile(shards, request)
            found = found.whole() if isinstance(found, Batches) else found
        return profile(found, read_nested(nested, self.database, request.reading), request)

    def advise(
        self,
        source: Any,
        target: Names = None,
        *,
        online: bool = False,
        fast: bool = False,
        nested: Any = None,
        threads: int | None = None,
        **options: Any,
    ) -> "Advice":
        """The families that suit these rows, with reasons and commands: see docs/tuning.md.

        `online` is whether it must go on learning, and `fast` whether in about one pass. The other
        keywords are as for `profile`.
        """
        from neuromine.families.suitability import Needs
        from neuromine.search.advising import advise

        reading = _request_of(source, nested, target, options).reading
        found = read_source(source, self.database, reading)
        children = read_nested(nested, self.database, reading)
        return advise(found, children, {"target": target} | options, Needs(online, fast), threads)

    def tree(
        self,
        source: Any,
        target: Names = None,
        *,
        depth: int | None = None,
        nested: Any = None,
        seed: int = 0,
        **options: Any,
    ) -> TreeFindings:
        """A decision tree of all the rows, and the columns that matter to it. Nothing is stored.

        It has at most `depth` levels of splits. The other keywords are as for `train` with
        algorithm="tree".
        """
        order = Order.of(
            "tree", "tree", 0, seed, {"max_depth": depth}, options | {"target": target}
        )
        job, request = local.Job(**vars(order)), order.request
        request.reading.check_applies(source, nested)
        found = read_source(source, self.database, request.reading)
        children = read_nested(nested, self.database, request.reading)
        prepared = prepare(found, children, request)
        return find_trees(job.family, prepared.cases, prepared.roles, found.description)


def _request_of(source: Any, nested: Any, target: Names, options: Mapping[str, Any]) -> Request:
    for unknown in options.keys() - OPTIONS:
        raise NeuromineError(f'There is no option "{unknown}".{suggestion(unknown, OPTIONS)}')
    request = Request.of({**options, "target": target})
    request.reading.check_applies(source, nested)
    return request
