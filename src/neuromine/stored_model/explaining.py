"""What drives a stored model. docs/explain.md describes each table."""

import dataclasses
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from neuromine.cases.tables import as_names, check_free
from neuromine.databases.batch_types import typed_like
from neuromine.databases.batches import Batches
from neuromine.databases.sources import read_source
from neuromine.engines.large.sampling import Sampled
from neuromine.engines.replay import with_outcomes
from neuromine.errors import NeuromineError
from neuromine.insight.findings.evidence import Evidence
from neuromine.insight.findings.outcome import Outcome
from neuromine.insight.progress_bar import progress_report
from neuromine.stored_model.handle import Handle, Location
from neuromine.stored_model.in_batches import opened_for
from neuromine.stored_model.indexes import indexed_like
from neuromine.training.history import Report

if TYPE_CHECKING:  # these load SciPy, which scoring need not wait for
    from neuromine.engines.segment_steadiness import SegmentSteadiness
    from neuromine.engines.steadiness import Steadiness
    from neuromine.insight.findings.explanation import Explanation, Findings

_ROWS_FOR_AN_AVERAGE = 30


def _warm_up(outcome: Outcome) -> None:
    outcome(np.zeros((len(outcome.model.encoder.field_owners), 1)))
    import_module("scipy.special")


class Explaining(Handle):
    """Each method probes the model on the rows that it learned from, which are read again, or on
    those of `source`. `target` chooses among several. Other keywords are for reading the source."""

    def explain(
        self,
        source: Any = None,
        *,
        state: Any = None,
        versus: Any = None,
        given: Mapping[str, Any] | None = None,
        **rows: Any,
    ) -> "Explanation":
        """Importance, discrimination, effect curves and interactions at once."""
        return self._findings(source=source, **rows).explanation(state, versus, given or {})

    def findings(self, source: Any = None, **rows: Any) -> "Findings":
        """The probed model itself, for a viewer that puts one question after another to it."""
        return self._findings(source=source, **rows)

    def importance(self, source: Any = None, **rows: Any) -> pa.Table:
        """Every input column, strongest first, and whether it can be told from noise."""
        return self._findings(source=source, **rows).importance

    def discriminate(
        self,
        state: Any = None,
        versus: Any = None,
        *,
        given: Mapping[str, Any] | None = None,
        noise: bool = False,
        **rows: Any,
    ) -> pa.Table:
        """The values that favour one of two states or ranges. `noise` adds the doubtful ones."""
        found = self._findings(**rows).discrimination(state, versus, given or {})
        return found if noise else found.filter(found["finding"])

    def effects(self, columns: Any = None, *, state: Any = None, **rows: Any) -> pa.Table:
        """The mean prediction along each of some columns; by default, of those that matter."""
        from neuromine.insight.findings.effects import effects

        findings = self._findings(**rows)
        named = [findings.probe.attribute(name) for name in as_names(columns)]
        state = findings.probe.outcome.state_number(state)
        return effects(findings.probe, named or findings.real, state)

    def interactions(self, *, state: Any = None, noise: bool = False, **rows: Any) -> pa.Table:
        """The pairs, among the strongest columns, whose effects do not simply add up."""
        found = self._findings(**rows).interactions(state)
        return found if noise else found.filter(found["finding"])

    def steadiness(
        self,
        source: Any = None,
        *,
        runs: int = 6,
        state: Any = None,
        versus: Any = None,
        target: str | None = None,
        progress: bool | Report = True,
        **reading: Any,
    ) -> "Steadiness | SegmentSteadiness":
        """Train again with other seeds and hidden sizes, and count which findings return; or with
        no target, which segments."""
        from neuromine.engines.segment_steadiness import segment_steadiness
        from neuromine.engines.steadiness import check_runs, steadiness

        check_runs(runs)
        replay = self._replay(source, **reading)
        if self.model.clusters:
            with progress_report(progress) as report:
                return segment_steadiness(self.model, replay, runs, report)
        findings = self._findings(target, source, **reading)
        with progress_report(progress) as report:
            return steadiness(findings, replay, (state, versus), runs, report)

    def reasons(
        self,
        source: Any,
        *,
        top: int = 3,
        tolerance: float = 0.03,
        target: str | None = None,
        state: Any = None,
        background: Any = None,
        out: Location | None = None,
        into: str | None = None,
        replace: bool = False,
        prefix: str = "",
        nested: Any = None,
        progress: bool | Report = True,
        **reading: Any,
    ) -> pa.Table:
        """Every row and column of `source`, with the `top` reasons for its prediction.

        The average is over the training rows, or over the source `background`. `tolerance` is the
        relative error to aim at. The result is written as `predict` writes it.
        """
        from neuromine.insight.findings.probe import Probe
        from neuromine.insight.findings.reasons import reasons_columns

        if not isinstance(top, int) or not 1 <= top <= 500:
            raise NeuromineError(f"--top is a whole number from 1 to 500, not {top!r}.")
        if not isinstance(tolerance, float) or not 0 < tolerance < 1:
            raise NeuromineError(f"--tolerance is a share between 0 and 1, not {tolerance!r}.")
        self._check_destinations(source, out, into, replace)
        outcome, found = (
            Outcome(self.model, target),
            read_source(source, self._database, self._reading(reading)),
        )
        typed = found.typed_like(self.model.columns)
        cases = self.model.completed(typed, self._children(nested, self._reading(reading)))
        if background is None:
            usual = self._evidence("--background", max_memory=reading.get("max_memory")).cases
        else:
            usual = self._cases(background, nested, self._reading(reading), targets=False).table
        if len(usual) < _ROWS_FOR_AN_AVERAGE and background is not None:
            raise NeuromineError(
                f"The background needs {_ROWS_FOR_AN_AVERAGE} rows to be an average."
            )
        probe = Probe(outcome, Evidence(self.record, usual))
        with progress_report(progress) as report:
            added = reasons_columns(probe, cases, state, top, tolerance, report)
        names = [prefix + name for name in added]
        check_free(names, typed.schema.names)
        result = pa.table([*typed.columns, *added.values()], [*typed.schema.names, *names])
        self._write(result, found.table, out, into, replace)
        return indexed_like(result, source)

    def what_if(
        self,
        source: Any,
        changes: Mapping[str, Any],
        *,
        row: int | None = None,
        target: str | None = None,
        state: Any = None,
        nested: Any = None,
        **reading: Any,
    ) -> pa.Table:
        """One row's prediction with each change. A change may be a list of values to try.

        `source` has the one row, or `row` counts to it from 1.
        """
        from neuromine.insight.findings.what_if import what_if

        if not isinstance(row, Integral | None):
            raise NeuromineError(f"--row is a whole number, not {row!r}.")
        how, place = self._reading(reading), 0 if row is None else int(row) - 1
        with opened_for([self], source, how) as found:
            n_rows = found.n_rows if isinstance(found, Batches) else len(found.table)
            if (row is None and n_rows != 1) or not 0 <= place < n_rows:
                raise NeuromineError(
                    f"The source has {n_rows:,} rows. Give one, or its number from 1 with --row."
                )
            if isinstance(found, Batches):
                [own] = typed_like(found, self.model.columns, lambda rows: rows).rows_from(place)
                found, place = dataclasses.replace(found.head, table=own, untyped=()), 0
        cases = self._cases(found, nested, how, targets=False).table
        return what_if(Outcome(self.model, target), cases.slice(place, 1), changes, state)

    @cached_property
    def _kept(self) -> dict[Any, Any]:
        """What has been read and found of the training rows, while this handle lives."""
        return {}

    def _findings(
        self, target: str | None = None, source: Any = None, **reading: Any
    ) -> "Findings":
        outcome, usual = Outcome(self.model, target), source is None and not any(reading.values())
        name = outcome.target.name
        if usual and name in self._kept:
            return self._kept[name]
        with ThreadPoolExecutor(1) as pool:  # the kernels and SciPy load while the rows are read
            pool.submit(_warm_up, outcome)
            evidence = self._evidence("the source", source, **reading)
        from neuromine.insight.findings.explanation import Findings
        from neuromine.insight.findings.probe import Probe

        findings = Findings(Probe(outcome, evidence))
        return self._kept.setdefault(name, findings) if usual else findings

    def _evidence(
        self, way_out: str, source: Any = None, nested: Any = None, **reading: Any
    ) -> Evidence:
        known = Evidence(self.record, pa.table({}))
        if source is not None:
            found, notes = self._sample_of(source, self._reading(reading))
            cases = self._cases(found, nested, self._reading(reading), targets=True).table
            known = Evidence(
                self.record, with_outcomes(self.record, self.model, cases), None, notes
            )
            source, n_rows = (
                (found, found.n_rows) if isinstance(found, Sampled) else (source, len(cases))
            )
            if n_rows != self.record.rows_read or (isinstance(source, str) and source == "-"):
                return known
        try:
            replay = self._replay(source, nested, **reading)
            unseen = replay.held if replay.unchanged else None
            return Evidence(self.record, replay.tested, unseen, replay.notes)
        except NeuromineError as error:
            if source is None:
                raise NeuromineError(
                    f"To explain it, its rows must be read again, or given as {way_out}. {error}"
                ) from None
            return known
