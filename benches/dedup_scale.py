#!/usr/bin/env python3
"""Deduplicate more than fits in memory, and hold the time, memory and output against their targets.

    dedup_scale.py PROGRAM [JOB ...]      PROGRAM is a release build

Run setup.sh first. It needs about 25 GB in TMPDIR. A job is METHOD-DATA, such as minhash-long.
Each runs on a tenth of its data and on all of it with --memory-limit 512M, and once more without.
Exits 1 if the peak is 1 GB or more, the outputs differ, or a byte takes 1.5 times as long.
"""

from __future__ import annotations

import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from compare import CORPUS

METHODS = ("minhash", "simhash", "exact", "lines")
# Every so many rows, one repeats an earlier one, but for a word at its end.
REPEAT_EVERY = 20


def long_texts() -> Iterator[bytes]:
    """The corpus again and again, each time with its words swapped for others of its words."""
    texts = [json.loads(line)["text"] for line in (CORPUS / "corpus-20mb.jsonl").open("rb")]
    spaced = [json.dumps(text, ensure_ascii=False)[1:-1].encode().split(b" ") for text in texts]
    numbers: dict[bytes, int] = {}
    coded = [[numbers.setdefault(word, len(numbers)) for word in words] for words in spaced]
    words, chance = list(numbers), random.Random(1)
    # Among words of one length, so that every round has the same size.
    groups: dict[int, list[int]] = {}
    for number, word in enumerate(words):
        groups.setdefault(len(word), []).append(number)
    while True:
        swapped = words.copy()
        for group in groups.values():
            for number, other in zip(group, chance.sample(group, len(group)), strict=True):
                swapped[number] = words[other]
        yield from (b" ".join(map(swapped.__getitem__, text)) for text in coded)


def short_texts() -> Iterator[bytes]:
    """Twelve words of five random letters."""
    chance, letters = random.Random(1), bytes(97 + byte % 26 for byte in range(256))
    while True:
        block = bytearray(chance.randbytes(72 * 10_000).translate(letters))
        block[5::6] = b" " * (len(block) // 6)
        yield from (bytes(block[at : at + 71]) for at in range(0, len(block), 72))


# The texts, and when there are enough of them, given the rows and the bytes so far.
DATA: dict[str, tuple[Callable[[], Iterator[bytes]], Callable[[int, int], bool]]] = {
    "long": (long_texts, lambda _, size: size >= 4.1e9),
    "short": (short_texts, lambda rows, _: rows >= 20_000_000),
}


def write_rows(source: Iterator[bytes], is_enough: Callable[[int, int], bool], path: Path) -> int:
    """Gives their number."""
    earlier, size = b"", 0
    with path.open("wb") as out:
        for row in count():
            if is_enough(row, size):
                break
            text = earlier + b" again" if row % REPEAT_EVERY == REPEAT_EVERY - 1 else next(source)
            earlier = text if row % REPEAT_EVERY == 0 else earlier
            size += out.write(b'{"id":%d,"text":"%b"}\n' % (row, text))
    return row


def write_data(name: str, whole: Path, tenth: Path) -> int:
    """Gives the number of rows."""
    texts, is_enough = DATA[name]
    row = write_rows(texts(), is_enough, whole)
    with whole.open("rb") as rows, tenth.open("wb") as out:
        out.writelines(islice(rows, row // 10))
    return row


@dataclass
class Run:
    seconds_per_gb: float
    peak_mb: float
    spilled: int
    digest: str
    kept: int


def spilled_bytes(process: int, folder: Path) -> int:
    """The disk that its temporary files take. They have no names, so it is asked what it has open."""
    total = 0
    with suppress(OSError):
        for link in Path(f"/proc/{process}/fd").iterdir():
            total += link.stat().st_blocks * 512 if link.readlink().parent == folder else 0
    return total


def run(program: str, method: str, source: Path, limit: list[str]) -> Run:
    output, spill = source.with_name("out.jsonl"), source.with_name("spill")
    sql = f"COPY (FROM dedup_{method}('{source.name}')) TO '{output.name}'"
    command = [program, *limit, "--temp-dir", str(spill), "-c", sql]
    os.sync()
    started, spilled = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=source.parent, stderr=subprocess.DEVNULL)
    while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
        spilled = max(spilled, spilled_bytes(process.pid, spill))
        time.sleep(0.02)
    seconds = time.perf_counter() - started
    if ended[1] != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    digest = hashlib.sha256()
    with output.open("rb") as written:
        while block := written.read(1 << 20):
            digest.update(block)
    output.unlink()
    kept = json.loads((source.parent / "_out.run" / "summary.json").read_text())["kept"]
    per_gb, peak = seconds / source.stat().st_size * 1e9, ended[2].ru_maxrss * 1024 / 1e6
    return Run(per_gb, peak, spilled, digest.hexdigest(), kept)


def main() -> int:
    known = [f"{method}-{data}" for data in DATA for method in METHODS]
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(known):
        raise SystemExit(f"{__doc__}\nJobs: {', '.join(known)}")
    program, short = str(Path(sys.argv[1]).resolve()), False
    jobs = [job.split("-") for job in sys.argv[2:] or known]
    for data in dict.fromkeys(data for _, data in jobs):
        with tempfile.TemporaryDirectory() as folder:
            whole, tenth = Path(folder, "whole.jsonl"), Path(folder, "tenth.jsonl")
            # In a process of its own, because a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1) as pool:
                rows = pool.submit(write_data, data, whole, tenth).result()
            for method in (method for method, its_data in jobs if its_data == data):
                limit = ["--memory-limit", "512M"]
                small, large = (run(program, method, source, limit) for source in (tenth, whole))
                is_same = run(program, method, whole, []).digest == large.digest
                slowdown = large.seconds_per_gb / small.seconds_per_gb
                result = {
                    "job": f"{method}-{data}",
                    "GB": round(whole.stat().st_size / 1e9, 2),
                    "rows": rows,
                    "kept": large.kept,
                    "MB/s": round(1e3 / large.seconds_per_gb, 1),
                    "peak MB": round(large.peak_mb),
                    "disk bytes/row": round(large.spilled / rows),
                    "time per byte, against a tenth": round(slowdown, 2),
                    "same without a limit": is_same,
                }
                print(json.dumps(result), flush=True)
                short |= large.peak_mb >= 1000 or slowdown > 1.5 or not is_same
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
