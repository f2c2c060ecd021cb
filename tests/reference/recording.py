"""What the recorders share: the files that they write, and the checkpoints that they read."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

HERE = Path(__file__).resolve().parent

# Stands for the folder that scripts/checkpoints.py has filled.
CHECKPOINTS = "$CHECKPOINTS"

IMAGES = sorted(path.name for path in (HERE / "images").iterdir())


def write(name: str, modules: list[ModuleType], cases: list[Any], **about: Any) -> None:
    """One case a line, so that a diff shows which changed."""
    about["versions"] = {module.__name__: module.__version__ for module in modules}
    head = json.dumps(about, ensure_ascii=False).removesuffix("}")
    lines = ",\n".join(
        json.dumps(case, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        for case in cases
    )
    (HERE / name).write_text(f'{head}, "cases": [\n{lines}\n]}}\n', encoding="utf-8")


@contextmanager
def checkpoints() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, HERE / "../../scripts/checkpoints.py", folder], check=True)
        yield folder


def located(arguments: dict[str, Any], folder: str) -> dict[str, Any]:
    return json.loads(json.dumps(arguments).replace(CHECKPOINTS, folder))


def plain(value: Any) -> Any:
    """For JSON: arrays as lists, numbers to float32's digits, and NaN as a string."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else float(f"{value:.7g}")
    return value
