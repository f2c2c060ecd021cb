"""Python's values, as the user's code may give them: copied, compared, and written as JSON."""

import base64
import datetime
import json
import math
import os
import uuid
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from .errors import BadValue

SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
DATA_URL = "data:application/octet-stream;base64,"


def plain(value: Any) -> Any:
    """A deep copy that is made of dictionaries, lists and scalars."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, Mapping):
        return {plain_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        # The order of a set differs from process to process.
        return sorted(map(plain, value), key=lambda item: (type(item).__name__, item))
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    # NumPy would give nanoseconds as a number.
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        value = value.astype("datetime64[us]") if "[ns]" in str(value.dtype) else value
    # NumPy's arrays and scalars, tensors, and pandas' series.
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return plain(listed)
    return value


def plain_key(key: Any) -> Any:
    return key if isinstance(key, tuple | frozenset) else plain(key)


def same(left: Any, right: Any) -> bool:
    """For plain values. 1, 1.0 and True differ, and NaN is NaN."""
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right or (left != left and right != right))  # noqa: PLR0124


def for_json(value: Any) -> Any:
    """A plain value in JSON's own types."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {for_json(key): for_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [for_json(item) for item in value]
    if isinstance(value, bytes):
        return DATA_URL + base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        # As text, if a double would lose digits.
        is_exact = not value.is_finite() or Decimal(repr(float(value))) == value
        return for_json(float(value)) if is_exact else str(value)
    if isinstance(value, uuid.UUID | os.PathLike):
        return str(value)
    raise BadValue(f"a value of type {type(value).__name__} cannot be stored")


def dump(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # As in the engine, a lone surrogate becomes U+FFFD.
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def with_bytes(value: Any) -> Any:
    """A value that an earlier step wrote as JSON, with its bytes as bytes again."""
    if isinstance(value, dict):
        return {key: with_bytes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_bytes(item) for item in value]
    if isinstance(value, str) and value.startswith(DATA_URL):
        return base64.b64decode(value.removeprefix(DATA_URL))
    return value
