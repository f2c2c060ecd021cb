#!/usr/bin/env python3
"""Time recipes with and without --resume, in turns, and print what the checkpoint costs.

    resume.py PROGRAM      PROGRAM is a release build

Run setup.sh first. Exits 1 if it costs `clean` 10% or more.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import CORPUS, recipe_command

MOST_COST = 0.10
# A recipe, the output's suffix, the copies of the corpus that it reads, and the pairs of runs.
JOBS = [
    ("clean", "jsonl", 1, 15),
    ("clean", "jsonl", 5, 5),
    ("clean", "parquet", 1, 5),
    ("dedup_minhash", "jsonl", 1, 5),
]


def seconds(command: list[str], output: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    elapsed = time.perf_counter() - started
    shutil.rmtree(output.parent)
    return elapsed


def cost(program: str, recipe: str, suffix: str, copies: int, pairs: int) -> float:
    """The median of the pairs' ratios, which a machine that changes its pace does not move."""
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in"), Path(scratch, "out", f"out.{suffix}")
        source.mkdir()
        for copy in range(copies):
            (source / f"{copy}.jsonl").symlink_to(CORPUS / "corpus.jsonl")
        plain = recipe_command([program, "process"], recipe, source, output)
        seconds(plain, output)
        times = [(seconds(plain, output), seconds([*plain, "--resume"], output)) for _ in range(pairs)]
    ratio = statistics.median(kept / bare for bare, kept in times) - 1
    bare = statistics.median(pair[0] for pair in times)
    print(f"{recipe:14} to {suffix:8} x{copies}  {bare:6.2f} s  {ratio:+.1%} with --resume")
    return ratio


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    costs = {job: cost(sys.argv[1], *job) for job in JOBS}
    return int(any(it >= MOST_COST for job, it in costs.items() if job[:2] == ("clean", "jsonl")))


if __name__ == "__main__":
    sys.exit(main())
