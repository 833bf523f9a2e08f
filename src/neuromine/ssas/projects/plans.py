"""Translate a project, structure by structure, setting aside what has no counterpart here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from xml.etree.ElementTree import Element

from neuromine.databases.connection import Database
from neuromine.errors import NeuromineError, printable
from neuromine.ssas.projects import statements
from neuromine.ssas.projects.documents import text
from neuromine.ssas.projects.files import name_of, read_project, view_id
from neuromine.ssas.projects.outcome import Skipped
from neuromine.ssas.projects.quoting import named
from neuromine.ssas.projects.views import View
from neuromine.ssas.services import algorithm_for


@dataclass
class Plan:
    """A structure's statements. Each model is added and trained alone, so that it fails alone."""

    name: str
    create: str
    fill: str
    notes: list[str]
    models: dict[str, str] = field(default_factory=dict)  # each one's ALTER

    def training(self, model: str) -> str:
        return f"INSERT INTO MINING MODEL {named(model)}"

    @property
    def statements(self) -> list[str]:
        steps = [step for name, add in self.models.items() for step in (add, self.training(name))]
        return [self.create, self.fill, *steps]


def plan_project(path: str | PathLike[str], database: Database) -> tuple[list[Plan], list[Skipped]]:
    """`database` is asked for its tables' names, and only if a data source view is missing."""
    project, plans = read_project(Path(path)), []
    skipped, taken = project.skipped, set[tuple[str, str]]()
    stated_view = cache(lambda id: View.of(project.views[id]))

    @contextmanager
    def skipping(kind: str, name: str) -> Iterator[None]:
        try:
            yield
        except NeuromineError as error:
            skipped.append(Skipped(kind, name, str(error)))

    def claim(kind: str, name: str) -> None:
        if (kind, name.casefold()) in taken:
            raise NeuromineError(f"The project has another {kind} of this name.")
        taken.add((kind, name.casefold()))

    for structure in project.structures.values():
        with skipping("structure", name := name_of(structure)):
            _refuse_cube(structure)
            claim("structure", name)
            id, notes = view_id(structure), list[str]()
            view = stated_view(id) if id in project.views else _guess(structure, database, notes)
            create = statements.create_structure(structure)
            plans.append(Plan(name, create, statements.insert_cases(structure, view, notes), notes))
            for model in structure.iterfind("MiningModels/MiningModel"):
                with skipping("model", name := name_of(model)):
                    algorithm_for(text(model, "Algorithm"))
                    claim("model", name)
                    plans[-1].models[name] = statements.add_model(structure, model)
    return plans, skipped


def script_of(plans: Sequence[Plan], skipped: Sequence[Skipped]) -> str:
    def comment(words: str) -> str:
        return "-- " + printable(" ".join(words.split()))

    blocks = [comment(f"Skipped the {kind} {name}: {reason}") for kind, name, reason in skipped]
    for plan in plans:
        blocks += [*map(comment, plan.notes), *(f"{each};" for each in plan.statements)]
    return "\n\n".join(blocks)


def _refuse_cube(structure: Element) -> None:
    if text(structure, "Source/CubeID") or text(structure, "Source/CubeDimensionID"):
        raise NeuromineError(
            "Its source is a cube, and there are none here. The nearest is a structure on a query "
            "of the cube's tables: CREATE MINING STRUCTURE, then INSERT INTO with OPENQUERY."
        )


def _guess(structure: Element, database: Database, notes: list[str]) -> View:
    """A structure that is scripted alone comes without its view."""
    with database.session() as session:
        tables = session.tables()
    ids = {text(source, "TableID") for source in structure.iter("Source")} - {""}
    view = View.guessed(view_id(structure), tables, ids)
    notes.append(
        f'Its data source view, "{view_id(structure)}", is missing, so its bindings are taken '
        "for the names of tables and columns."
    )
    return view
