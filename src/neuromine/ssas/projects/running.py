"""Run a project's DMX, so that a structure is made whole or leaves things as they were."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from neuromine.databases.store import Store
from neuromine.errors import DMXError, NeuromineError, listed
from neuromine.insight.accuracy import Evaluation
from neuromine.insight.accuracy_text import headline
from neuromine.ssas.objects import Entry, Objects
from neuromine.ssas.projects.outcome import MadeModel, MadeStructure, ProjectImport, Skipped
from neuromine.ssas.projects.plans import Plan
from neuromine.ssas.projects.quoting import named

_USE_REPLACE = "It exists. Use --replace (replace=True) to overwrite it."


@dataclass(frozen=True)
class Importer:
    dmx: Callable[[str], object]
    store: Store
    replace: bool

    def run(self, plan: Plan, outcome: ProjectImport) -> None:
        names = {("STRUCTURE", plan.name.casefold())} | {
            ("MODEL", m.casefold()) for m in plan.models
        }
        before = Objects(self.store).entries()
        old = [entry for entry in before if (entry.kind, entry.name.casefold()) in names]
        try:
            # Each step is a transaction of its own, so a failure is undone by further steps.
            with ExitStack() as undo:
                aside = self._set_aside(old, undo)
                self._run(plan.create)
                undo.callback(self.dmx, f"DROP MINING STRUCTURE {named(plan.name)}")
                self._run(plan.fill)
                trained = self._train(plan, old, outcome.left_out)
                undo.pop_all()
        except NeuromineError as error:
            outcome.left_out.append(Skipped("structure", plan.name, str(error)))
            return
        for kind, name in sorted(aside):  # models first, as a structure takes its own along
            self.dmx(f"DROP MINING {kind} {named(name)}")
        lost = [
            model.name
            for entry in old
            if entry.kind == "STRUCTURE" and entry.structure
            for model in entry.structure.models
            if ("MODEL", model.name.casefold()) not in names
        ]
        notes = [f"The structure that it replaces also had {listed(lost)}, now dropped."] * bool(
            lost
        )
        outcome.made.append(self._made(plan.name, trained, plan.notes + notes))

    def _run(self, statement: str) -> None:
        """The user has not seen the script, so a place in it would say nothing."""
        try:
            self.dmx(statement)
        except DMXError as error:
            raise NeuromineError(error.reason) from None

    def _set_aside(self, old: list[Entry], undo: ExitStack) -> list[tuple[str, str]]:
        """What is to be replaced waits under another name until its successor is trained."""
        if not self.replace:
            if any(entry.kind == "STRUCTURE" for entry in old):
                raise NeuromineError(_USE_REPLACE)
            return []
        aside = []
        for entry in old:
            name = f"{entry.name[:80]} replaced {secrets.token_hex(4)}"
            rename = f"RENAME MINING {entry.kind}"
            self._run(f"{rename} {named(entry.name)} TO {named(name)}")
            undo.callback(self.dmx, f"{rename} {named(name)} TO {named(entry.name)}")
            aside.append((entry.kind, name))
        return aside

    def _train(self, plan: Plan, old: list[Entry], skipped: list[Skipped]) -> list[str]:
        existing = {entry.name.casefold() for entry in old if entry.kind == "MODEL"}
        trained = []
        for name, add in plan.models.items():
            try:
                if name.casefold() in existing and not self.replace:
                    raise NeuromineError(_USE_REPLACE)
                with ExitStack() as undo:
                    self._run(add)
                    undo.callback(self.dmx, f"DROP MINING MODEL {named(name)}")
                    self._run(plan.training(name))
                    undo.pop_all()
                trained.append(name)
            except NeuromineError as error:
                skipped.append(Skipped("model", name, str(error)))
                if name.casefold() in existing and self.replace:
                    raise NeuromineError(
                        f"Its model {name} failed, so nothing was replaced."
                    ) from None
        if plan.models and not trained:
            raise NeuromineError("None of its models could be made.")
        return trained

    def _made(self, name: str, models: list[str], notes: list[str]) -> MadeStructure:
        entries = {(each.kind, each.name): each for each in Objects(self.store).entries()}
        structure = entries["STRUCTURE", name].structure
        assert structure is not None
        made = [_made_model(entries["MODEL", model]) for model in models]
        return MadeStructure(name, structure.rows_cached, structure.rows_held_out, made, notes)


def _made_model(entry: Entry) -> MadeModel:
    record = entry.record
    assert record is not None
    scores = Evaluation.from_dict(record.scores)
    metrics = {target: dict(each.metrics) for target, each in scores.targets.items()}
    notes = [*record.notes, *(each["text"] for each in record.suspects)]
    return MadeModel(
        entry.name, record.algorithm, headline(scores), scores.tested_on, metrics, notes
    )
