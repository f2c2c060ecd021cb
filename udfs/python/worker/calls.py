"""Calls a function of one row, or of a batch of rows, as `datasets.map` does for Data-Juicer."""

from collections.abc import Callable, Mapping
from typing import Any

from .errors import BadValue, attempt
from .values import plain

Row = dict[str, Any]
# Gives, for each row, the list of rows that it becomes, or a `Refusal`.
Step = Callable[[list[Row]], list[Any]]

BOOKKEEPING = ("__dj__stats__", "__dj__meta__", "__dj__batch_meta__")


def fields_of(result: Any) -> Mapping[str, Any]:
    if not isinstance(result, Mapping):
        raise BadValue(f"the function must return a dictionary, not {type(result).__name__}")
    return result


def map_row(function: Callable[[Row], Any], row: Row) -> Row:
    """A field that is not returned stays, even if the function has deleted it from its argument."""
    return {**row, **fields_of(function(dict(row)))}


def map_batch(function: Callable[[Row], Any], batch: Row) -> Row:
    """Here a column that the function deletes from its argument is gone."""
    result = fields_of(function(batch))
    return {**batch, **result}


def to_columns(rows: list[Row]) -> Row:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def as_list(name: str, column: Any) -> list[Any]:
    column = plain(column)
    if not isinstance(column, list):
        raise BadValue(f"a batch's `{name}` must be a list, not {type(column).__name__}")
    return column


def from_columns(columns: Row) -> list[Row]:
    # Where Data-Juicer would have no such column, the engine may, and the function ignores it.
    most = max((len(it) for name, it in columns.items() if name not in BOOKKEEPING), default=1)
    columns = {
        name: it * most if name in BOOKKEEPING and len(it) == 1 else it
        for name, it in columns.items()
    }
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"`{name}` has {len(column)}" for name, column in columns.items())
        raise BadValue(f"to change the number of rows, return every column: {lengths}")
    return [dict(zip(columns, it, strict=True)) for it in zip(*columns.values(), strict=True)]


def singly(function: Callable[[Row], list[Row]]) -> Step:
    # Copied at once: the function may give the same dictionary again, and change it.
    return lambda rows: [attempt(lambda it: plain(function(it)), row) for row in rows]


class Batched:
    """A `Step` for a function from columns to columns.

    While the function keeps the number of rows, each stays in its place. Once it does not, nothing
    tells whose rows are whose, so from that batch on it gets one row at a time.
    """

    def __init__(self, function: Callable[[Row], Row]) -> None:
        self.function = function
        self.keeps_count = True

    def call(self, rows: list[Row]) -> Row:
        columns = self.function(to_columns(plain(rows)))
        return {name: as_list(name, column) for name, column in columns.items()}

    def __call__(self, rows: list[Row]) -> list[Any]:
        if self.keeps_count and len(rows) > 1:
            columns = self.call(rows)
            if columns and all(len(column) == len(rows) for column in columns.values()):
                return [[row] for row in from_columns(columns)]
            self.keeps_count = False
        results = [attempt(lambda it: from_columns(self.call([it])), row) for row in rows]
        self.keeps_count &= all(len(it) == 1 for it in results if isinstance(it, list))
        return results
