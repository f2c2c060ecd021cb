#!/usr/bin/env python3
"""Measure the start-up time, and the peak memory of `clean` on one and on ten copies of the corpus.

    footprint.py PROGRAM      PROGRAM is a release build

Run setup.sh first.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import CORPUS, recipe_command


def attempt(command: list[str]) -> tuple[float, float, int, str]:
    """The wall time in milliseconds, the peak resident megabytes, the exit code and stderr."""
    with tempfile.TemporaryFile("w+") as messages:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed, peak = (time.perf_counter() - started) * 1e3, usage.ru_maxrss * 1024 / 1e6
        messages.seek(0)
        return elapsed, peak, os.waitstatus_to_exitcode(status), messages.read()


def run(command: list[str]) -> tuple[float, float]:
    """The time and the peak of a command that must succeed."""
    elapsed, peak, code, messages = attempt(command)
    if code != 0:
        raise SystemExit(f"{' '.join(command)} failed\n{messages}")
    return elapsed, peak


def peak_megabytes(program: str, copies: int) -> float:
    """The median of five runs."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "in")
        folder.mkdir()
        for copy in range(copies):
            (folder / f"{copy}.jsonl").symlink_to(CORPUS / "corpus.jsonl")
        command = recipe_command([program, "process"], "clean", folder, Path(scratch, "out.jsonl"))
        return statistics.median(run(command)[1] for _ in range(5))


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    program = sys.argv[1]
    start_up = statistics.median(run([program, "-c", "select 1"])[0] for _ in range(21))
    peaks = {f"peak_mb_{copies}x": round(peak_megabytes(program, copies)) for copies in (1, 10)}
    print(json.dumps({"start_up_ms": round(start_up, 1), **peaks}))


if __name__ == "__main__":
    main()
