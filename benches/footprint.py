#!/usr/bin/env python3
"""Measure the start-up time, each job's peak memory, and its time against a plain read and write.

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

from compare import CORPUS, FAST, IMAGES, JOBS, PARQUET, recipe_command

BLOCK = 512 << 10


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


def plain_read(path: Path) -> None:
    block = bytearray(BLOCK)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass


def plain_write(path: Path, size: int) -> None:
    block = b"x" * BLOCK
    with path.open("wb", buffering=0) as file:
        for start in range(0, size, BLOCK):
            file.write(block[: size - start])


def against_plain(program: str, recipe: str, source: Path) -> tuple[float, float, float]:
    """The job's time and peak, and the time in which one thread reads its input and writes as much."""
    with tempfile.TemporaryDirectory() as scratch:
        elapsed, peak = run(
            recipe_command(
                [program, "process"], recipe, source, Path(scratch, f"out{source.suffix}")
            )
        )
        started = time.perf_counter()
        plain_read(source)
        plain_write(Path(scratch, "plain"), source.stat().st_size)
        return elapsed, peak, (time.perf_counter() - started) * 1e3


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
    print(
        json.dumps(
            {
                "start_up_ms": round(start_up, 1),
                "peak_mb_of_ten_copies": round(peak_megabytes(program, 10)),
            }
        )
    )
    for name, job in JOBS.items():
        if job.inputs == IMAGES or name == "minhash-daft":
            continue
        source = CORPUS / (PARQUET if job.inputs == PARQUET else FAST)[1]
        runs = [against_plain(program, job.recipe, source) for _ in range(5)]
        elapsed, peak, plain = (statistics.median(column) for column in zip(*runs, strict=True))
        result = {"job": name, "peak_mb": round(peak), "times_plain": round(elapsed / plain, 1)}
        print(
            json.dumps({**result, "plain_mb_s": round(source.stat().st_size / 1e3 / plain)}),
            flush=True,
        )


if __name__ == "__main__":
    main()
