#!/usr/bin/env python3
"""Run the benchmark jobs end to end (read, process, write) in DuckDB.

    peers.py JOB INPUT OUTPUT [--threads N]

Rows need a unique integer `id` and a `text`. Each job prints one JSON line with its
wall time, imports included.
"""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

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


JOBS: list[Callable[[Path, Path, int], Details]] = [duckdb_copy, duckdb_dedup, duckdb_clean]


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
