#!/usr/bin/env python3
"""Time `clean` against itself without the ledger, its analysis and its dry run, in turns.

    inspecting.py PROGRAM      PROGRAM is a release build

Run setup.sh first. Exits 1 if the ledger costs 5% or more, the analysis takes over three times the
job's time, or its report has 10 MB.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import CORPUS, recipe_command

ROUNDS = 21


def run(command: list[str]) -> tuple[float, bytes]:
    started = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - started, printed


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out", "out.jsonl")
        job, analyze = (
            recipe_command([sys.argv[1], verb], "clean", CORPUS / "corpus.jsonl", output)
            for verb in ("process", "analyze")
        )
        commands = {
            "job": job,
            "no ledger": [*job, "--no-ledger"],
            "analyze": analyze,
            "dry run": [*job, "--dry-run", "--format", "jsonl"],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        foreseen = []
        for turn in range(ROUNDS):
            # Neither side of a ratio is always first.
            for name in list(commands)[:: 1 if turn % 2 else -1]:
                shutil.rmtree(output.parent, ignore_errors=True)
                seconds, printed = run(commands[name])
                times[name].append(seconds)
                foreseen += [json.loads(printed)] if name == "dry run" else []
        run(analyze)
        run(job)
        records = output.with_name("_out.run")
        kept = json.loads((records / "summary.json").read_text())["kept"]
        written = sum(path.stat().st_size for path in output.parent.glob("*.jsonl"))
        ledger, page = ((records / name).stat().st_size for name in ("dropped.parquet", "analysis/report.html"))

    def ratio(values: list[float], peer: str) -> float:
        return statistics.median(a / b for a, b in zip(values, times[peer], strict=True))

    cost, analysis = ratio(times["job"], "no ledger") - 1, ratio(times["analyze"], "job")
    print(f"the job      {statistics.median(times['job']):.2f} s")
    print(f"its ledger   {cost:+.1%} of the time, {ledger / 1e3:.0f} kB")
    print(f"its analysis {analysis:.2f} times the job's time, a page of {page / 1e6:.1f} MB")
    print(f"its dry run  {ratio(times['dry run'], 'job'):.2f} times the job's time. It foresees")
    print(f"  {foreseen[0]['kept'] / kept:.3f} times the rows, {foreseen[0]['output_bytes'] / written:.3f} times the bytes")
    print(f"  and {ratio([it['seconds'] for it in foreseen], 'job'):.2f} times the time")
    return int(cost >= 0.05 or analysis > 3 or page >= 10_000_000)


if __name__ == "__main__":
    sys.exit(main())
