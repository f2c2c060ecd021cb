#!/usr/bin/env python3
"""Measure how fast the device executor feeds eight simulated GPUs, and how busy it keeps them.

    devices.py PROGRAM [JOB ...]      PROGRAM is a release build

Run setup.sh first. The engine does all its real work: it reads, tokenises or decodes, batches,
and talks to one process for each card. Those are stand-ins that only take time.

Each job runs twice. With cards that take no time, it gives the rate that the engine can feed.
Then the cards together take half that rate, so that input is not the limit, and their own clocks
say how busy they were from the first batch to the last. Exits 1 if one was under 90%.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from compare import CORPUS, HERE

CARDS = 8
TARGET = 0.9
BUSY_SECONDS = 40
EMBED = "embed(text)"
VIT = "image_nsfw_score(images, hf_nsfw_model => 'google/vit-base-patch16-224')"
# The call, and the rows of the first run.
JOBS = {"sentences": (EMBED, 300_000), "paragraphs": (EMBED, 60_000), "images": (VIT, 4000)}


def rows(job: str) -> Iterator[dict[str, object]]:
    if job == "images":
        for line in (CORPUS / "images.jsonl").read_bytes().splitlines():
            yield {"images": [str(CORPUS / path) for path in json.loads(line)["images"]]}
        return
    words = 20 if job == "sentences" else 150
    for line in (CORPUS / "corpus-2mb.jsonl").read_bytes().splitlines():
        text = json.loads(line)["text"].split()
        for at in range(0, len(text), words):
            yield {"text": " ".join(text[at : at + words])}


def build_stand_ins(folder: Path) -> dict[str, str]:
    """The environment of a machine with the cards."""
    for library in ("libcuda.so", "libnvidia-ml.so.1"):
        source = HERE.parent / "tests" / "stand-ins" / "driver.c"
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / library], check=True)
    build = (
        "source scripts/env.sh"
        " && cargo build --release --package dj-sql-wire --example stand_in_worker"
        ' && echo "$CARGO_TARGET_DIR/release/examples/stand_in_worker"'
    )
    worker = subprocess.check_output(["bash", "-c", build], cwd=HERE.parent, text=True).strip()
    return {
        **{name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"},
        "LD_LIBRARY_PATH": str(folder),
        "DJ_SQL_WORKER": worker,
        "STAND_IN_FREE_MIB": " ".join(["81920"] * CARDS),
    }


def run(program: str, job: str, count: int, micros: int, env: dict[str, str]) -> dict[str, float]:
    """The rows a second, end to end, and the share of the time that the idlest card was busy."""
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "in.jsonl").open("w") as data:
            data.writelines(islice(cycle(json.dumps(row) + "\n" for row in rows(job)), count))
        command = [program, "-c", f"SELECT count({JOBS[job][0]}) FROM 'in.jsonl'"]
        orders = f"micros={micros} width={1000 if job == 'images' else 384}"
        started = time.perf_counter()
        printed = subprocess.check_output(
            [*command, "--format", "csv"], cwd=folder, env=env | {"STAND_IN": orders}
        )
        seconds = time.perf_counter() - started
        log = [line.split() for line in Path(folder, "cards.log").read_text().splitlines()]
    if int(printed.split()[-1]) != count:
        raise SystemExit(f"{job}: {count} rows went in, but the result is {printed!r}")
    spans = [(words[0], int(words[-2]), int(words[-1])) for words in log if words[1] == "run"]
    busy: dict[str, int] = defaultdict(int)
    for card, start, end in spans:
        busy[card] += end - start
    whole = max(end for _, _, end in spans) - min(start for _, start, _ in spans)
    idlest = min(busy.values()) if len(busy) == CARDS else 0
    return {"rate": count / seconds, "busy": idlest / max(whole, 1)}


def main() -> int:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= JOBS.keys():
        raise SystemExit(f"{__doc__}\nJobs: {', '.join(JOBS)}")
    program, short = str(Path(sys.argv[1]).resolve()), False
    with tempfile.TemporaryDirectory() as folder:
        env = build_stand_ins(Path(folder))
        for job in sys.argv[2:] or JOBS:
            run(program, job, 10, 0, env)  # Fetches the model's files.
            feed = run(program, job, JOBS[job][1], 0, env)["rate"]
            count, micros = round(feed / 2 * BUSY_SECONDS), round(CARDS * 2e6 / feed)
            busy = run(program, job, count, micros, env)["busy"]
            result = {"job": job, "rows/s fed": round(feed), "idlest card busy": round(busy, 3)}
            print(json.dumps(result | {"target": TARGET}), flush=True)
            short |= busy < TARGET
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
