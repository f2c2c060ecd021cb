#!/usr/bin/env python3
"""Measure what a second thread gives, and the parts of `clean` that no number of threads can share.

    scaling.py PROGRAM      PROGRAM is a release build

Run setup.sh first. A part's share is of the job's time on one thread. Reading and writing are timed
as plain calls on the same bytes, and gzip and the ledger as what they add to a job. Two programs of one
thread, side by side, show what the machine's second core gives. Exits 1 if two threads are
not 1.8 times as fast as one.
"""

import gzip
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare import CORPUS, recipe_command
from footprint import plain_read, plain_write, run
from kinds import OWN_MB, write

TARGET = 1.8
ROUNDS = 7


def medians(timers: dict[str, Callable[[], float]]) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all."""
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in timers}


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(program: str, source: Path, scratch: Path) -> dict[str, float]:
    packed, target, copy = scratch / "packed.jsonl.gz", scratch / "out.jsonl", scratch / "copy"
    with source.open("rb") as plain, gzip.open(packed, "wb", compresslevel=6) as out:
        shutil.copyfileobj(plain, out)

    def job(recipe: str, source: Path, threads: int, *options: str, target: Path = target) -> float:
        target.unlink(missing_ok=True)
        command = recipe_command([program, "process"], recipe, source, target)
        return run([*command, "--threads", str(threads), *options])[0] / 1e3

    def side_by_side() -> float:
        with ThreadPoolExecutor() as pool:
            return max(
                pool.map(
                    lambda name: job("clean", source, 1, target=scratch / name),
                    ["a.jsonl", "b.jsonl"],
                )
            )

    def writing() -> float:
        written = sum(path.stat().st_size for path in scratch.glob("out*.jsonl"))
        copy.unlink(missing_ok=True)
        return timed(lambda: plain_write(copy, written))

    took = medians(
        {
            "copy": lambda: job("copy", source, 1),
            "unpack": lambda: job("copy", packed, 1),
            "two": lambda: job("clean", source, 2),
            "pair": side_by_side,
            "no ledger": lambda: job("clean", source, 1, "--no-ledger"),
            "one": lambda: job("clean", source, 1),
            "writing": writing,
            "reading": lambda: timed(lambda: plain_read(source)),
        }
    )
    one, unpacking = took["one"], took["unpack"] - took["copy"]
    return {
        "two_threads": round(one / took["two"], 2),
        "two_programs": round(2 * one / took["pair"], 2),
        "reading_percent": round(100 * took["reading"] / one, 1),
        "writing_percent": round(100 * took["writing"] / one, 1),
        "ledger_percent": round(100 * (one - took["no ledger"]) / one, 1),
        "gzip_percent": round(100 * unpacking / (one + unpacking), 1),
        "gzip_mb_s": round(source.stat().st_size / 1e6 / unpacking),
    }


def main() -> int:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {"corpus": CORPUS / "corpus.jsonl", "short": write("short", OWN_MB, Path(scratch))}
        results = {name: measure(sys.argv[1], path, Path(scratch)) for name, path in inputs.items()}
    for name, result in results.items():
        print(json.dumps({"input": name, **result}))
    return int(results["corpus"]["two_threads"] < TARGET)


if __name__ == "__main__":
    sys.exit(main())
