#!/usr/bin/env python3
"""Run the benchmark jobs end to end (read, process, write) in DuckDB, Daft or datatrove.

    peers.py JOB INPUT OUTPUT [--threads N]

Rows need a unique integer `id` and a `text`. Each job prints one JSON line with its
wall time, imports included.
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

# As recipes/dedup_minhash.yaml.
SHINGLE_WORDS = 5
PERMUTATIONS = 256
BANDS, BAND_ROWS = 25, 10

# The default patterns of Data-Juicer's clean_email_mapper and clean_links_mapper.
EMAIL = r"[A-Za-z0-9.\-+_]+@[a-z0-9.\-+_]+\.[a-z]+"
BRACKETED = r"\((?:[^\s()<>]+|\([^\s()<>]+\))*\)"
LINK = (
    r"(?i)\b(?:[a-z][\w-]+:(?:/{1,3}|[a-z0-9%])|www\d{0,3}[.]|[a-z0-9.\-]+[.][a-z]{2,4}/)"
    rf"(?:[^\s()<>]+|{BRACKETED})+"
    rf"""(?:{BRACKETED}|[^\s`!()\[\]{{}};:'".,<>?«»“”‘’])"""
)

Details = dict[str, Any]


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def duckdb_run(query: str, source: Path, target: Path, threads: int) -> Details:
    """Write the result of a query over the view `docs`. File suffixes choose the formats."""
    import duckdb

    reader = "read_parquet" if source.suffix == ".parquet" else "read_ndjson"
    writer = "parquet" if target.suffix == ".parquet" else "json"
    db = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    db.execute(f"CREATE VIEW docs AS FROM {reader}({literal(source)})")
    written = db.execute(f"COPY ({query}) TO {literal(target)} (FORMAT {writer})").fetchall()
    return {"rows": written[0][0]}


def duckdb_copy(source: Path, target: Path, threads: int) -> Details:
    """Parse and rewrite every row: the I/O floor."""
    return duckdb_run("FROM docs", source, target, threads)


def duckdb_dedup(source: Path, target: Path, threads: int) -> Details:
    """Exact deduplication, as recipes/dedup_exact.yaml but without trimming."""
    query = "FROM docs WHERE id IN (SELECT min(id) FROM docs GROUP BY text)"
    return duckdb_run(query, source, target, threads)


def duckdb_clean(source: Path, target: Path, threads: int) -> Details:
    """Remove emails and links, then filter by length and letters, as recipes/regex.yaml."""
    query = rf"""
        WITH cleaned AS MATERIALIZED (
            SELECT * REPLACE (regexp_replace(regexp_replace(
                text, {literal(EMAIL)}, '', 'g'), {literal(LINK)}, '', 'g') AS text)
            FROM docs
        )
        FROM cleaned
        WHERE length(text) BETWEEN 100 AND 100000
          AND length(regexp_replace(text, '[^\pL\pN]+', '', 'g')) / length(text)
              BETWEEN 0.65 AND 0.9
    """
    return duckdb_run(query, source, target, threads)


def duplicates(groups: Iterable[Sequence[int]]) -> set[int]:
    """Join overlapping groups and return all but the smallest member of each component."""
    parent: dict[int, int] = {}

    def root(node: int) -> int:
        while (above := parent.get(node, node)) != node:
            parent[node] = parent.get(above, above)
            node = parent[node]
        return node

    for group in groups:
        for member in group[1:]:
            low, high = sorted((root(group[0]), root(member)))
            if low != high:
                parent[high] = low
    return set(parent)


def daft_minhash(source: Path, target: Path, threads: int) -> Details:
    """MinHash and LSH in Daft, components by union-find. OUTPUT is a folder."""
    import daft
    from daft import col
    from daft import functions as fn

    daft.set_runner_native(num_threads=threads)
    parquet = source.suffix == ".parquet"
    docs = (daft.read_parquet if parquet else daft.read_json)(str(source)).collect()
    # Daft splits words at spaces only, so all white space is collapsed first.
    words = fn.normalize(col("text"), lowercase=True, white_space=True)
    signature = fn.minhash(
        words, num_hashes=PERMUTATIONS, ngram_size=SHINGLE_WORDS, hash_function="xxhash"
    )
    started = time.perf_counter()
    signatures = docs.select("id", signature.alias("signature")).collect()
    signature_s = time.perf_counter() - started
    bands = [
        fn.hash(fn.slice(col("signature"), band * BAND_ROWS, (band + 1) * BAND_ROWS), seed=band)
        for band in range(BANDS)
    ]
    buckets = (
        signatures.select("id", fn.to_list(*bands).alias("bucket"))
        .explode("bucket")
        .groupby("bucket")
        .agg(fn.list_agg(col("id")).alias("ids"))
        .where(fn.length(col("ids")) > 1)
    )
    dropped = duplicates(buckets.select("ids").to_pydict()["ids"])
    kept = docs.where(~col("id").is_in(sorted(dropped))) if dropped else docs
    (kept.write_parquet if parquet else kept.write_json)(str(target))
    return {"rows": len(docs) - len(dropped), "signature_s": round(signature_s, 3)}


def shard(source: Path, target: Path, threads: int) -> Details:
    """Not a timed job: cut JSONL into one file per thread, as datatrove needs to use them."""
    target.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as lines:
        for part in range(threads):
            share = lines.readlines(source.stat().st_size // threads + 1)
            (target / f"{part:03}.jsonl").write_bytes(b"".join(share))
    return {"files": threads}


def datatrove_run(steps: list[Any], tasks: int, threads: int) -> None:
    from datatrove.executor import LocalPipelineExecutor

    with tempfile.TemporaryDirectory() as logs:
        # Forking spares each worker the imports that the default start method repeats.
        LocalPipelineExecutor(
            steps, tasks=tasks, workers=min(tasks, threads), logging_dir=logs, start_method="fork"
        ).run()


def datatrove_ends(source: Path, target: Path) -> tuple[Any, Any, int]:
    """A reader of the shards in `source`, a writer into `target`, and the shard count."""
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    shards = len(list(source.glob("*.jsonl")))
    if not shards:
        raise SystemExit(f"{source} holds no shards; make them with the `shard` job")
    return JsonlReader(str(source)), JsonlWriter(str(target), compression=None), shards


def count_rows(folder: Path) -> Details:
    return {"rows": sum(path.read_bytes().count(b"\n") for path in folder.glob("*.jsonl"))}


def datatrove_gopher(source: Path, target: Path, threads: int) -> Details:
    """Gopher repetition and quality filters at their defaults. INPUT and OUTPUT are folders."""
    from datatrove.pipeline.filters import GopherQualityFilter, GopherRepetitionFilter

    reader, writer, shards = datatrove_ends(source, target)
    datatrove_run(
        [reader, GopherRepetitionFilter(), GopherQualityFilter(), writer], shards, threads
    )
    return count_rows(target)


JOBS: list[Callable[[Path, Path, int], Details]] = [
    duckdb_copy,
    duckdb_dedup,
    duckdb_clean,
    daft_minhash,
    shard,
    datatrove_gopher,
]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="name", required=True)
    for job in JOBS:
        command = commands.add_parser(job.__name__.replace("_", "-"), help=job.__doc__)
        command.add_argument("input", type=Path)
        command.add_argument("output", type=Path, help="must not exist yet")
        command.add_argument("--threads", type=int, default=os.cpu_count())
        command.set_defaults(job=job)
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists")
    args.output.parent.mkdir(parents=True, exist_ok=True)
    started = time.perf_counter()
    details = args.job(args.input, args.output, args.threads)
    seconds = round(time.perf_counter() - started, 3)
    print(json.dumps({"job": args.name, "seconds": seconds, **details}))


if __name__ == "__main__":
    main()
