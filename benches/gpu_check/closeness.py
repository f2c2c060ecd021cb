"""How close two sets of results are."""

import math
from typing import Any

from .report import Figures, require

# Float32's is tight enough to show TF32. The others grow with the rounding of their type.
TOLERANCES = {"float32": 1e-4, "float16": 1.5e-2, "bfloat16": 1e-1}


def numbers(value: Any) -> list[float]:
    """Those in one row's value. JSON has null for what is not finite."""
    if isinstance(value, dict):
        return numbers(value["score"])
    if isinstance(value, list):
        return [number for part in value for number in numbers(part)]
    return [math.nan if value is None else float(value)]


def distance(values: list[Any], expected: list[Any]) -> float:
    """The largest difference, as a share of the largest expected number.

    A lone score may be near 0 by chance, so its scale is at least 1.
    """
    rows, wanted = ([numbers(value) for value in side] for side in (values, expected))
    require(list(map(len, rows)) == list(map(len, wanted)), "the results differ in shape")
    pairs = list(zip(numbers(rows), numbers(wanted), strict=True))
    require(all(math.isfinite(a - b) for a, b in pairs), "some results are not finite")
    scale = max(max(abs(b) for _, b in pairs), 1.0 if len(wanted[0]) == 1 else 0.0)
    require(scale > 0, "every result is 0")
    return max(abs(a - b) for a, b in pairs) / scale


def require_close(
    values: list[Any], expected: list[Any], tolerance: float, figures: Figures
) -> None:
    """Also reports `spread`, the error that rows would have if they were out of place by one."""
    error, spread = distance(values, expected), distance(expected[1:] + expected[:1], expected)
    figures |= {"error": error, "tolerance": tolerance, "spread": spread}
    require(spread > 10 * TOLERANCES["float32"], "all rows have much the same result")
    require(error <= tolerance, "the results differ by more than the tolerance")
