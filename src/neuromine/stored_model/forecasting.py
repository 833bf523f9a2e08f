"""What a stored model expects of the steps to come."""

import dataclasses
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from neuromine.databases.sources import read_source
from neuromine.engines.replay import read_again
from neuromine.errors import NeuromineError
from neuromine.insight.forecast.future import Forecast, check_forecast, forecast
from neuromine.insight.page import check_page, write_charts
from neuromine.stored_model.handle import Handle, Location

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Forecasting(Handle):
    def forecast(
        self,
        steps: int | None = None,
        source: Any = None,
        *,
        future: Any = None,
        level: float = 95,
        charts: Location | None = None,
        out: Location | None = None,
        into: str | None = None,
        replace: bool = False,
        **reading: Any,
    ) -> pa.Table:
        """A row for each series and each step after its last value, by default to the horizon.

        The history is `source`, or else the training source as it now stands. `future` has rows for
        the steps to come, with the columns that are known ahead. `level` is the intervals', in
        percent. The rows are also written to `out` or `into`, and their plot to the page `charts`.
        """
        read = self.record.request.get("source") if source is None else source
        self._check_destinations(read, out, into, replace)
        if charts is not None:
            check_page(charts, replace=replace)
        found = self._forecast(steps, source, future, level, reading)
        self._write(found.table, found.table, out, into, replace)
        if charts is not None:
            write_charts(f"{self.record.label}: forecast", found.figures(), charts, replace=replace)
        return found.table

    def forecast_figures(
        self,
        steps: int | None = None,
        source: Any = None,
        *,
        future: Any = None,
        level: float = 95,
        **reading: Any,
    ) -> dict[str, "Figure"]:
        """The plots of `forecast`, for a notebook."""
        return self._forecast(steps, source, future, level, reading).figures()

    def forecast_in_full(
        self, steps: int | None = None, source: Any = None, *, future: Any = None, level: float = 95
    ) -> Forecast:
        """The rows of `forecast` with their history, from which any one series can be plotted."""
        return self._forecast(steps, source, future, level, {})

    def _outlook(self, source: Any, reading: dict[str, Any]) -> dict[str, "Figure"]:
        """For a report, which shows no row of the source; none if more must be known ahead."""
        try:
            horizon = self.record.scores.get("forecast", {}).get("horizon", 0)
            found = self._forecast(max(2, horizon), source, None, 95, reading)
        except NeuromineError:
            return {}
        return dataclasses.replace(found, shows_history=False).figures()

    def _forecast(
        self, steps: int | None, source: Any, future: Any, level: float, reading: dict[str, Any]
    ) -> Forecast:
        model = self.model
        if not model.timeline or "forecast" not in self.record.scores:
            raise NeuromineError(
                f"{self.record.label} did not learn to forecast. Train it with --order-by for the "
                "time and --horizon for the steps ahead (in Python, order_by= and horizon=)."
            )
        steps = self.record.scores["forecast"]["horizon"] if steps is None else steps
        check_forecast(steps, level)
        if source is not None:
            history = read_source(source, self._database, self._reading(reading))
        else:
            history = (self._sources or read_again(self.record, self._database, **reading))[0]
        if future is not None:
            future = read_source(future, self._database, self._reading(reading)).typed_like(
                model.columns
            )
        rows, drops = history.typed_like(model.columns), self.record.split.get("drops_partial_ends")
        return forecast(model, rows, future, int(steps), level, drops_partial_ends=bool(drops))
