#!/usr/bin/env python3
"""Time `embed` beside sentence-transformers on text of mixed lengths, from JSONL to Parquet.

    embed.py PROGRAM      PROGRAM is a release build

Run setup.sh first. Both use every core, and take turns. Each rate is the extra texts over the extra
wall time between a small and a large input, and the peer runs at the best of several batch sizes.
Exits 1 if the vectors differ, or if the ratio is under its target.
"""

from __future__ import annotations

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compare import CORPUS, HOME

PEER_ENVIRONMENT = HOME / "data-juicer"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
THREADS = len(os.sched_getaffinity(0))
SMALL, LARGE = 20 * THREADS, 500 * THREADS
FEWEST_WORDS, MOST_WORDS = 3, 300
BATCH_SIZES = (8, 16, 32, 64)
MOST_ROUNDS = 3
SECONDS_TO_START_ROUNDS = 150
TOLERANCE = 1e-4
TARGET = 1.0

Embed = Callable[[Path, Path], None]


def write_inputs(folder: Path) -> list[Path]:
    """The openings of the corpus's documents: many short ones, and some that will be cut."""
    with (CORPUS / "corpus-20mb.jsonl").open() as lines:
        documents = [json.loads(line)["text"].split() for line in lines]
    documents = [words for words in documents if len(words) >= MOST_WORDS]
    draw, rows = random.Random(0), []
    for row in range(LARGE):
        length = round(FEWEST_WORDS * (MOST_WORDS / FEWEST_WORDS) ** draw.random())
        rows.append(json.dumps({"id": row, "text": " ".join(draw.choice(documents)[:length])}))
    paths = [folder / "small.jsonl", folder / "large.jsonl"]
    for path, count in zip(paths, (SMALL, LARGE), strict=True):
        path.write_text("\n".join(rows[:count]) + "\n")
    return paths


def embed_with_program(program: str, source: Path, target: Path) -> None:
    call = f"embed(text, model => '{MODEL}', accelerator => 'cpu')"
    sql = f"COPY (SELECT id, {call} AS vector FROM '{source}') TO '{target}'"
    words = [program, "--threads", str(THREADS), "-c", sql]
    run = subprocess.run(words, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise SystemExit(f"{program} failed: {run.stderr[-300:]}")


def embed_with_peer(model: Any, batch_size: int, source: Path, target: Path) -> None:
    import pyarrow.json
    import pyarrow.parquet

    rows = pyarrow.json.read_json(source)
    vectors = model.encode(rows["text"].to_pylist(), batch_size=batch_size)
    column = pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pyarrow.parquet.write_table(pyarrow.table({"id": rows["id"], "vector": column}), target)


def marginal_rate(embed: Embed, sources: list[Path], target: Path) -> float:
    seconds = []
    for source in sources:
        target.unlink(missing_ok=True)
        started = time.perf_counter()
        embed(source, target)
        seconds.append(time.perf_counter() - started)
    return (LARGE - SMALL) / (seconds[1] - seconds[0])


def largest_difference(*paths: Path) -> float:
    import numpy
    import pyarrow.parquet

    own, peer = (pyarrow.parquet.read_table(path).to_pydict() for path in paths)
    if own["id"] != peer["id"]:
        raise SystemExit("the two outputs have different rows")
    return float(numpy.abs(numpy.subtract(own["vector"], peer["vector"])).max())


def race(program: str, folder: Path) -> int:
    deadline = time.monotonic() + SECONDS_TO_START_ROUNDS
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(THREADS)
    model, sources = SentenceTransformer(MODEL, device="cpu"), write_inputs(folder)
    own_output, peer_output = folder / "own.parquet", folder / "peer.parquet"
    own = partial(embed_with_program, program)
    peers = {size: partial(embed_with_peer, model, size) for size in BATCH_SIZES}
    # These fill the caches: models, kernels, pages.
    own(sources[0], own_output)
    peers[BATCH_SIZES[0]](sources[0], peer_output)

    best = max(peers, key=lambda size: marginal_rate(peers[size], sources, peer_output))
    own_rates: list[float] = []
    peer_rates: list[float] = []
    while not own_rates or (len(own_rates) < MOST_ROUNDS and time.monotonic() < deadline):
        own_rates.append(marginal_rate(own, sources, own_output))
        peer_rates.append(marginal_rate(peers[best], sources, peer_output))
    own_rate, peer_rate = statistics.median(own_rates), statistics.median(peer_rates)
    difference = largest_difference(own_output, peer_output)
    result = {
        "job": "embed",
        "unit": "texts/s",
        "sentence-transformers": round(peer_rate, 2),
        "dj-sql": round(own_rate, 2),
        "ratio": round(own_rate / peer_rate, 2),
        "target": TARGET,
        "threads": THREADS,
        "peer_batch_size": best,
        "rounds": len(own_rates),
        "largest_difference": float(f"{difference:.2g}"),
    }
    print(json.dumps(result))
    if not difference <= TOLERANCE:
        raise SystemExit(f"the vectors differ by more than {TOLERANCE}")
    return int(own_rate / peer_rate < TARGET)


def main() -> int:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    if Path(sys.prefix).resolve() != PEER_ENVIRONMENT.resolve():
        python = PEER_ENVIRONMENT / "bin" / "python"
        if not python.exists():
            raise SystemExit("run setup.sh first")
        os.execv(python, [str(python), *sys.argv])
    with tempfile.TemporaryDirectory() as folder:
        return race(sys.argv[1], Path(folder))


if __name__ == "__main__":
    sys.exit(main())
