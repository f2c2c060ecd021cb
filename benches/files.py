#!/usr/bin/env python3
"""Clean and filter 100,000 small files, a gzip file of 5 GB of text, and a document of 200 MB.

Run setup.sh first. It needs about 5 GB in TMPDIR. Each job runs on a quarter of its input and on
all of it. Exits 1 if the peak is over the memory limit, or a byte takes 1.5 times as long. An input
that a stated limit refuses is shown as that, and is no failure.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dedup_scale import long_texts
from footprint import attempt

MEMBER_BYTES = 25_000_000
QUERY = """COPY (
  WITH cleaned AS (SELECT * REPLACE (whitespace_normalization(clean_links(text)) AS text) FROM '{}')
  SELECT * FROM cleaned WHERE words_num_filter(text, min_num => 20)
) TO '{}'"""


def texts(size: float) -> Iterator[bytes]:
    """As many as have `size` bytes, escaped for JSON."""
    for text in long_texts():
        yield text
        if (size := size - len(text)) <= 0:
            return


def line(text: bytes) -> bytes:
    return b'{"text":"%b"}\n' % text


def small_files(folder: Path, scale: float) -> int:
    """One document in each."""
    numbered = enumerate(islice(long_texts(), max(1, round(100_000 * scale))))
    return sum((folder / f"{index:06}.jsonl").write_bytes(line(text)) for index, text in numbered)


def gzip_file(folder: Path, scale: float) -> int:
    """One member again and again, since compressing it all would take minutes."""
    members = max(1, round(5e9 * scale / MEMBER_BYTES))
    rows = b"".join(map(line, texts(5e9 * scale / members)))
    with (folder / "all.jsonl.gz").open("wb") as out:
        out.writelines([gzip.compress(rows)] * members)
    return len(rows) * members


def document(folder: Path, scale: float) -> int:
    return (folder / "one.jsonl").write_bytes(line(b"\\n".join(texts(200e6 * scale))))


# What fills a folder and gives its bytes of text, and the memory limit in MiB.
JOBS: dict[str, tuple[Callable[[Path, float], int], int]] = {
    "small-files": (small_files, 512),
    "gzip": (gzip_file, 512),
    "document": (document, 4096),
    "document-in-little-memory": (document, 512),
}


@dataclass
class Run:
    size: int
    seconds: float
    peak_mb: float
    refusal: str | None


def run(program: str, job: str, scale: float) -> Run:
    write, limit = JOBS[job]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "in")
        folder.mkdir()
        # In a process of its own, because a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            size = pool.submit(write, folder, scale).result()
        os.sync()
        sql = QUERY.format(folder, Path(scratch, "out.jsonl.zst"))
        elapsed, peak, code, messages = attempt([program, "--memory-limit", f"{limit}M", "-c", sql])
        if code == 1 and "sets the limit" in messages:
            return Run(size, elapsed / 1e3, peak, messages.replace(f"{folder}/", "").strip())
        if code != 0 or json.loads(Path(scratch, "_out.run/summary.json").read_text())["rejected"]:
            raise SystemExit(f"{job} failed, or rejected rows\n{messages}")
        return Run(size, elapsed / 1e3, peak, None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="a release build")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of each input")
    parser.add_argument("--job", action="append", choices=JOBS, help="all, unless some are named")
    args, short = parser.parse_args(), False
    for job in args.job or JOBS:
        quarter, whole = (run(args.program, job, args.scale * share) for share in (0.25, 1))
        limit_mb, peak_mb = JOBS[job][1] * 2**20 / 1e6, max(quarter.peak_mb, whole.peak_mb)
        result: dict[str, object] = {
            "job": job,
            "MB": round(whole.size / 1e6, 1),
            "seconds": round(whole.seconds, 2),
            "peak MB": round(whole.peak_mb),
            "peak MB of a quarter": round(quarter.peak_mb),
            "limit MB": round(limit_mb),
        }
        if refusal := whole.refusal or quarter.refusal:
            result["refused"] = refusal
        else:
            growth = (whole.seconds / whole.size) / (quarter.seconds / quarter.size)
            result["time per byte, against a quarter"] = round(growth, 2)
            short |= growth > 1.5
        print(json.dumps(result), flush=True)
        short |= peak_mb > limit_mb
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
