"""The names of a rowset's columns, in a SELECT from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from neuromine.cases.tables import find_column
from neuromine.errors import suggestion
from neuromine.ssas.expressions import Scope
from neuromine.ssas.syntax import Item, Name
from neuromine.ssas.values import Value


class TableScope(Scope):
    """A rowset's columns, which may be qualified by any of `owners`."""

    def __init__(
        self,
        rows: pa.Table,
        parameters: Mapping[str, Any],
        owners: Sequence[str | None] = (),
        hidden: Sequence[str] = (),
    ) -> None:
        super().__init__(len(rows), parameters)
        self.rows, self._hidden = rows, hidden
        self.owners = [owner.casefold() for owner in owners if owner]
        self._names = {name: i for i, name in reversed(list(enumerate(rows.schema.names)))}

    def find(self, name: Name) -> int | None:
        whole = find_column(str(name), self._names)  # as FLATTENED names them
        owned = len(name.parts) == 1 or name.parts[-2].casefold() in self.owners
        found = whole or (find_column(name.last, self._names) if owned else None)
        return None if found is None else self._names[found]

    def column(self, number: int) -> Value:
        return self.add(self.rows.column(number), self.rows.schema.names[number])

    def resolve(self, name: Name) -> Value:
        if (number := self.find(name)) is None:
            names = [each for each in self.rows.schema.names if each not in self._hidden]
            raise name.place.error(f'There is no column "{name}".{suggestion(name.last, names)}')
        return self.column(number)

    def everything(self, item: Item) -> list[Value]:
        names = self.rows.schema.names
        return [self.column(i) for i, name in enumerate(names) if name not in self._hidden]
