"""For operators of whole rows: what the user's code sees of one, and what it has changed."""

import os
from typing import Any

from .calls import BOOKKEEPING, Row, Step
from .errors import BadValue, Refusal, attempt
from .values import dump, for_json, plain, same, with_bytes

FIELDS = "__dj__fields__"
REMOVED = "__dj__removed__"
MEDIA_KEYS = ("image_key", "video_key", "audio_key")


def replace_paths(value: Any, replace: Any) -> Any:
    if isinstance(value, list):
        return [replace_paths(item, replace) for item in value]
    if isinstance(value, dict) and "path" in value:
        return value | {"path": replace_paths(value["path"], replace)}
    return replace(value) if isinstance(value, str) else value


class Edit:
    """One row, on its way through an operator."""

    def __init__(self, row: Row, folder: bytes | None, task: "RowTask") -> None:
        added = with_bytes(row.pop(FIELDS, None) or {})
        for name in added.pop(REMOVED, None) or []:
            row.pop(name, None)
        self.row = row | added
        for name in BOOKKEEPING:
            if self.row.get(name) is None and (name in self.row or name in task.needs):
                self.row[name] = {}
        self.before: Row = plain(self.row)
        self.folder = os.fsdecode(folder or b"")
        self.media = task.media
        self.relative: dict[str, str] = {}
        for name in self.media & self.row.keys():
            self.row[name] = replace_paths(self.row[name], self.absolute)

    def absolute(self, path: str) -> str:
        if not self.folder or not path or "://" in path or path.startswith(("/", "data:")):
            return path
        start = self.folder if "://" in self.folder else os.path.abspath(self.folder)
        absolute = os.path.join(start, path)
        self.relative[absolute] = path
        return absolute

    def changes(self, after: Row) -> Row:
        changes: Row = {}
        for name, value in after.items():
            if name in self.media:
                value = replace_paths(value, lambda path: self.relative.get(path, path))
            if name in self.before and same(self.before[name], value):
                continue
            if not isinstance(name, str):
                raise BadValue(f"a field's name must be a text, not {name!r}")
            try:
                changes[name] = for_json(value)
            except BadValue as error:
                raise BadValue(f"`{name}`: {error}") from None
        if removed := [name for name in self.before if name not in after]:
            changes[REMOVED] = removed
        return changes

    def report(self, rows: list[Row]) -> str:
        return dump([self.changes(row) for row in rows])


class RowTask:
    """Its subclasses' `load` sets these."""

    step: Step
    # The fields that hold paths.
    media: set[str]
    # The columns of `BOOKKEEPING` that every row must have.
    needs: tuple[str, ...] = ()

    def run(self, _names: list[str], rows: list[Any], folders: list[bytes | None]) -> list[Any]:
        edits = [attempt(Edit, *pair, self) for pair in zip(rows, folders, strict=True)]
        sound = [edit.row for edit in edits if not isinstance(edit, Refusal)]
        results = iter(self.step(sound) if sound else [])
        return [
            edit if isinstance(edit, Refusal) else attempt(edit.report, next(results))
            for edit in edits
        ]
