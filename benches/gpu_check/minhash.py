"""MinHash through the device executor, against the SIMD kernel on the CPU."""

import json
import time

from . import inputs
from .report import Report, require
from .rig import Rig


def query(rig: Rig, select: str, rows: int, arguments: str) -> tuple[str, float]:
    """What it prints, and the seconds that it takes."""
    source = str(inputs.texts(rig, rows)).replace("'", "''")
    sql = f"SELECT {select.format(f'minhash(text{arguments})')} FROM '{source}'"
    started = time.perf_counter()
    summary = rig.folder / "minhash.json"
    printed = rig.output_of(rig.program, "--format", "jsonl", "--summary", summary, "-c", sql)
    seconds = time.perf_counter() - started
    devices = json.loads(summary.read_text())["steps"][0].get("devices", [])
    used_a_gpu = any(device["device"].startswith("cuda") for device in devices)
    require(used_a_gpu == ("cuda" in arguments), f"it ran on {devices or 'the CPU'}")
    return printed, seconds


def run(rig: Rig, report: Report) -> None:
    placed = f", accelerator => '{rig.device}'"
    # The CPU is compared with itself, which shows only that this section runs.
    for tokenization in ("space", "punctuation", "character"):
        with report.check(tokenization):
            arguments, rows = (
                f", tokenization => '{tokenization}'",
                rig.amount(gpu=5000, cpu=500, tiny=100),
            )
            expected, _ = query(rig, "{} AS signature", rows, arguments)
            found, _ = query(rig, "{} AS signature", rows, arguments + placed)
            require(found == expected and found.count("\n") == rows, "the signatures differ")
    with report.check("speed") as figures:
        rows = rig.amount(gpu=500_000, cpu=5000, tiny=1000)
        figures["cpu_rows_per_second"] = rows / query(rig, "count({})", rows, "")[1]
        figures["device_rows_per_second"] = rows / query(rig, "count({})", rows, placed)[1]
