"""INSERT INTO: fill a structure, and train its models."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from neuromine.errors import NeuromineError, listed
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.accuracy_text import headline
from neuromine.ssas import processing, structure_cases, syntax
from neuromine.ssas.catalog import TEST, Catalog
from neuromine.ssas.changes.base import Changes, now
from neuromine.ssas.definitions import MiningModel, Structure
from neuromine.ssas.parser import parse_script


class Filling(Changes):
    def insert(self, statement: syntax.Insert) -> str:
        entry = self._find(statement.name, statement.kind)
        old, view = self._defined(entry), ".".join(statement.name.parts[1:]).upper()
        if view not in ("", "COLUMN_VALUES"):
            raise statement.name.place.error("Only .COLUMN_VALUES may follow the name here.")
        entries = self.objects.entries(fresh=False)
        trained = {e.name for e in entries if e.record and e.structure == old}
        wanted = [entry.definition] if entry.definition else list(old.models)
        models = [model for model in wanted if model.name not in trained and not view]
        # A model's own cases may be replaced once nothing has learned from them.
        refills = statement.source and (trained or (old.processed_at and not entry.definition))
        if refills or (entry.record and not view):
            what = f"MODEL [{entry.name}]" if trained == {entry.name} else f"STRUCTURE [{old.name}]"
            raise NeuromineError(
                f"{listed(sorted(trained)) or old.name} is already populated. "
                f"First run DELETE FROM MINING {what}."
            )
        if statement.source is None and old.cases_table:
            cases = entry.catalog.cases(old) if models else None
            done = self._train(entry.catalog, old, old, models, cases, cache=False)
            return "\n".join(done) or f"Every model of {old.name} is trained."
        filling, aliases = statement, entry.definition
        if statement.source is None:
            if old.binding is None:
                raise NeuromineError(
                    f'"{old.name}" holds no cases. List its columns, and give a source.'
                )
            [filling] = (
                each for each in parse_script(old.binding) if isinstance(each, syntax.Insert)
            )
            aliases = next(
                (m for m in old.models if m.name.casefold() == str(filling.name).casefold()), None
            )
        assert filling.source is not None
        source = self.queries.rows(filling.source)
        cases = structure_cases.cases_of(
            old, filling.columns, source, filling.source.place, aliases
        )
        held = int(cases[TEST].to_numpy().sum())
        binding = None if self.queries.parameters and "@" in filling.text else filling.text
        new = replace(
            old, binding=binding, processed_at=now(), rows_cached=len(cases), rows_held_out=held
        )
        done = self._train(entry.catalog, old, new, models, cases, cache=True)
        return "\n".join(
            [f"{old.name} holds {len(cases):,} cases, {held:,} of them for testing.", *done]
        )

    def _train(
        self,
        catalog: Catalog,
        old: Structure,
        new: Structure,
        models: Sequence[MiningModel],
        cases: pa.Table | None,
        *,
        cache: bool,
    ) -> list[str]:
        catalog.store.database.check_writable()  # its store has just been read
        results = [processing.train(new, model, cases, self.report) for model in models]
        with catalog.changing(old, new, cases if cache else None) as session:
            for record, fitted in results:
                catalog.store.save_in(session, record, *fitted)
        return [
            f"Trained {r.name} in {r.seconds:.1f} s: {headline(scores)} on {scores.tested_on}."
            + f" {r.rows_skipped:,} cases with no target were skipped." * bool(r.rows_skipped)
            + "".join(f"\n  {line}" for line in (*r.notes, *(each["text"] for each in r.suspects)))
            for r, _ in results
            for scores in [Evaluation.from_dict(r.scores)]
        ]
