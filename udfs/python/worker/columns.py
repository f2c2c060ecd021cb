"""Arrow's columns as Python's values, and the reverse. A bad value costs its own row."""

import json
import reprlib
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa

from .errors import BadValue, Refusal, attempt
from .values import plain

JSON = b"dj-sql:json"

Reader = Callable[[Any], Any]


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def reader(field: pa.Field) -> Reader | None:
    """What parses the JSON in a value, and makes dictionaries of its maps, if it has any."""
    kind = field.type
    if JSON in (field.metadata or {}):
        return json.loads
    if pa.types.is_map(kind):
        of_value = reader(kind.item_field)
        return lambda pairs: {key: read(of_value, value) for key, value in pairs}
    if is_list(kind) and (of_item := reader(kind.value_field)):
        return lambda items: [read(of_item, item) for item in items]
    if pa.types.is_struct(kind):
        members = {member.name: it for member in kind if (it := reader(member))}
        if members:
            return lambda row: row | {name: read(it, row[name]) for name, it in members.items()}
    return None


def read(reader: Reader | None, value: Any) -> Any:
    return value if reader is None or value is None else reader(value)


def to_python(column: pa.Array, field: pa.Field) -> list[Any]:
    of_value = reader(field)

    def convert(part: pa.Array) -> list[Any]:
        try:
            return [read(of_value, value) for value in part.to_pylist()]
        except (ValueError, OverflowError, RecursionError) as error:
            raise BadValue(f"Python cannot hold the value of `{field.name}`: {error}") from None

    try:
        return convert(column)
    except BadValue:
        return [attempt(lambda it: convert(it)[0], column.slice(i, 1)) for i in range(len(column))]


def to_rows(column: pa.StructArray) -> list[Any]:
    """For each row, a dictionary or a `Refusal`."""
    names = [field.name for field in column.type]
    members = map(to_python, column.flatten(), column.type)
    rows = zip(*members, strict=True) if names else [()] * len(column)
    return [attempt(lambda *it: dict(zip(names, it, strict=True)), *row) for row in rows]


def fit(value: Any, field: pa.Field) -> Any:
    """Refuses what pyarrow would bend: 1.5 to an integer, a text to a list, a key to nothing."""
    kind = field.type
    if value is None:
        if not field.nullable:
            raise ValueError(f"`{field.name}` cannot be null")
    elif pa.types.is_integer(kind) and isinstance(value, float | Decimal):
        if value != int(value):
            raise ValueError("it is not a whole number")
        return int(value)
    elif pa.types.is_floating(kind) and type(value) in (int, Decimal):
        return float(value)
    elif pa.types.is_decimal(kind) and isinstance(value, float):
        return Decimal(repr(value))
    elif is_list(kind):
        if not isinstance(value, list):
            raise ValueError("a list is expected")
        return [fit(item, kind.value_field) for item in value]
    elif pa.types.is_map(kind):
        pairs = dict(value).items()
        return [(fit(key, kind.key_field), fit(item, kind.item_field)) for key, item in pairs]
    elif pa.types.is_struct(kind):
        names = [member.name for member in kind]
        if not isinstance(value, dict):
            if not isinstance(value, list) or len(value) != len(names):
                raise ValueError("a dictionary is expected")
            value = dict(zip(names, value, strict=True))
        if unknown := [key for key in value if key not in names]:
            raise ValueError(f"the type has no member {unknown[0]!r}")
        return {member.name: fit(value.get(member.name), member) for member in kind}
    return value


def to_batch(results: list[Any], schema: pa.Schema) -> pa.RecordBatch:
    """The columns `value` and `error`."""
    field = schema.field("value")

    def convert(part: list[Any]) -> pa.Array:
        fitted = [None if isinstance(it, Refusal) else fit(plain(it), field) for it in part]
        return pa.array(fitted, field.type)

    def check(result: Any) -> Any:
        try:
            convert([result])
        except Exception as error:
            kind = str(field.type).replace("large_", "")
            raise BadValue(f"the result {reprlib.repr(result)} is no {kind}: {error}") from None
        return result

    try:
        values = convert(results)
    except Exception:
        results = [attempt(check, result) for result in results]
        values = convert(results)
    errors = [it.reason if isinstance(it, Refusal) else None for it in results]
    return pa.record_batch([values, pa.array(errors, pa.string())], schema=schema)
