"""A stored model's neurons and error surface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from neuromine.databases.schema import WEIGHT_LOG
from neuromine.databases.weight_log import StoredLog
from neuromine.databases.weight_log import link_keys as stored_keys
from neuromine.engines.replay import with_outcomes
from neuromine.families.registry import algorithm_named
from neuromine.insight.monitors.panel import GRID, Monitors, Weight
from neuromine.insight.monitors.path import WeightPath, link_keys
from neuromine.insight.monitors.watching import answers_in, watch
from neuromine.insight.nodes import Node
from neuromine.stored_model.handle import Handle

_MOST_STEPS, _FEWEST_STEPS, _MOST_LOGGED_ROWS = 200, 10, 2_000_000


class Monitoring(Handle):
    def monitor(
        self,
        source: Any = None,
        *,
        nodes: Sequence[Node] = (),
        weights: Sequence[Weight] = (),
        grid: int = GRID,
        nested: Any = None,
        **reading: Any,
    ) -> Monitors:
        """Each neuron's energy and activation, and the error surface, on the training rows.

        `source` gives other rows. `nodes` are those whose activations are shown. `weights` are the
        surface's axes, each as (from node, to node), and `grid` is its points along each.
        """
        if source is None:
            replay = self._replay(None, nested, **reading)
            table = replay.tested.filter(~replay.held)
            notes = [f"{self.record.source} has changed since the training."] * (
                not replay.unchanged
            )
            notes += replay.notes
        else:
            found, notes = self._sample_of(source, self._reading(reading))
            cases = self._cases(found, nested, self._reading(reading), targets=True).table
            table = with_outcomes(self.record, self.model, cases)
        runs, last_step = StoredLog(self._store, self.record).extent()
        path = self._weight_path(last_step)
        if runs > 1 and len(path.steps):
            notes.append(f"It was trained in {runs} runs. The path is only of what was kept.")
        family = algorithm_named(self.record.algorithm).as_recorded(self.record.settings)
        return watch(
            self.model, table, answers_in(self.model, table), family.blame, path,
            nodes=nodes, weights=weights, grid=grid, notes=notes,
        )  # fmt: skip

    def logged_weights(self) -> pa.Table:
        """from_node and to_node of the weights that have a history, the most moved first."""
        links = StoredLog(self._store, self.record).ranked(1)
        to_node, from_node, _ = self.network.connections()
        there = np.isin(stored_keys(links), link_keys(from_node, to_node))
        return links.filter(pa.array(there, pa.bool_())).select(["from_node", "to_node"])

    def _weight_path(self, last_step: int) -> WeightPath:
        """Evenly spaced steps of the log, without later edits. The whole may be very long."""
        logged = f"FROM {WEIGHT_LOG.name} WHERE {{model}} AND step <= {last_step:d}"
        sql = f"SELECT step, count(*) AS n_rows {logged} GROUP BY step ORDER BY step"
        if not (found := self._store.query(sql, self.record)):
            return WeightPath.of_log(None)
        steps, counts = (column.to_numpy() for column in found.columns)
        most = np.clip(_MOST_LOGGED_ROWS // counts.max(), _FEWEST_STEPS, _MOST_STEPS)
        chosen = {*steps[np.linspace(0, len(steps) - 1, most).round().astype(int)].tolist()}
        among = ", ".join(f"{step:d}" for step in sorted(chosen | {self.record.kept_step}))
        sql = f"SELECT step, from_node, to_node, weight {logged} AND step IN ({among})"
        return WeightPath.of_log(self._store.query(sql, self.record))
