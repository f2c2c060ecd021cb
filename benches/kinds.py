#!/usr/bin/env python3
"""Time `clean` and `filter` beside Data-Juicer on Chinese, on source code and on rows of 100 bytes.

    kinds.py PROGRAM      PROGRAM is a release build

Run setup.sh first. Each kind is taken from the corpus, and repeated to fill its input. The rates are
found as in compare.py.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from compare import CORPUS, JOBS, peer_command, recipe_command, seconds

ROW_BYTES = 100
OWN_MB = 100
# Data-Juicer pays by the row, so fewer short ones take it as long.
PEER_MB = {"chinese": (1, 24), "code": (1, 24), "short": (1, 8)}


def lines(kind: str) -> Iterator[bytes]:
    """The rows of one kind. The short ones are pieces of English prose, with their JSON."""
    prefix = {"chinese": "manual/zh", "code": "code/", "short": "prose/en/"}[kind]
    with (CORPUS / "corpus.jsonl").open("rb") as corpus:
        for line in corpus:
            row = json.loads(line)
            if not row["meta"]["source"].startswith(prefix):
                continue
            if kind != "short":
                yield line
                continue
            text, size = " ".join(row["text"].split()), ROW_BYTES - len('{"text": ""}\n')
            for start in range(0, len(text) - size, size):
                yield (
                    json.dumps({"text": text[start : start + size]}, ensure_ascii=False).encode()
                    + b"\n"
                )


def write(kind: str, megabytes: int, folder: Path) -> Path:
    path = folder / f"{kind}-{megabytes}.jsonl"
    with path.open("wb") as out:
        for line in cycle(lines(kind)):
            if out.tell() >= megabytes * 1e6:
                break
            out.write(line)
    return path


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    for kind, (few, many) in PEER_MB.items():
        with tempfile.TemporaryDirectory() as scratch:
            small, large, whole = (write(kind, size, Path(scratch)) for size in (few, many, OWN_MB))
            for name in ("clean", "filter"):
                own = OWN_MB / seconds(
                    partial(recipe_command, [sys.argv[1], "process"], name), whole
                )
                command = partial(peer_command, JOBS[name])
                peer = (many - few) / (seconds(command, large) - seconds(command, small))
                rates = {
                    "dj-sql": round(own),
                    "data-juicer": round(peer, 2),
                    "ratio": round(own / peer),
                }
                print(json.dumps({"kind": kind, "job": name, "unit": "MB/s", **rates}), flush=True)


if __name__ == "__main__":
    main()
