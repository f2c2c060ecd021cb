#!/usr/bin/env python3
"""Check that the Gopher, C4 and FineWeb filters judge the corpus's English rows as datatrove does.

Each filter is judged alone, at its defaults. Run setup.sh first. Exits 1 if one of them makes
datatrove's decision on less than 99% of the rows.
"""

import argparse
import hashlib
import importlib
import json
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from compare import CORPUS, PEERS

FILTERS = {
    "gopher_repetition": "GopherRepetitionFilter",
    "gopher_quality": "GopherQualityFilter",
    "c4_quality": "C4QualityFilter",
    "fineweb_quality": "FineWebQualityFilter",
}
TARGET = 0.99
Row = dict[str, Any]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def rows_of(lines: bytes) -> list[Row]:
    return [json.loads(line) for line in lines.splitlines()]


def english_rows(source: Path) -> list[Row]:
    rows = rows_of(source.read_bytes())
    return [row for row in rows if row["meta"]["source"].split("/")[1] == "en"]


def record(source: Path, answers: Path) -> None:
    """Writes datatrove's reasons for each row, and a digest of the text that C4 keeps."""
    document = importlib.import_module("datatrove.data").Document
    module = importlib.import_module("datatrove.pipeline.filters")
    filters = {name: getattr(module, class_name)() for name, class_name in FILTERS.items()}
    # Three filters split the same text, and that takes most of their time.
    english = importlib.import_module("datatrove.utils.word_tokenizers").load_word_tokenizer("eng")
    english.word_tokenize = lru_cache(maxsize=1)(english.word_tokenize)
    lines = []
    for row in english_rows(source):
        answer = {"id": row["id"], "text": digest(row["text"])}
        for name, step in filters.items():
            judged = document(row["text"], str(row["id"]))
            result = step.filter(judged)
            answer[name] = None if result is True else result[1]
            if name == "c4_quality" and result is True:
                answer["cleaned"] = digest(judged.text)
        lines.append(json.dumps(answer) + "\n")
    answers.write_text("".join(lines))


def datatrove_rows(source: Path, answers: Path) -> list[Row]:
    if not answers.exists():
        command = [PEERS[0], __file__, "-", str(source), "--answers", str(answers.resolve())]
        subprocess.run(command, check=True)
    rows = rows_of(answers.read_bytes())
    if [row["text"] for row in rows] != [digest(row["text"]) for row in english_rows(source)]:
        raise SystemExit(f"{answers} holds the answers for another file than {source}")
    return rows


def own_rows(program: str, source: Path) -> dict[int, Row]:
    reasons = ", ".join(f"{name}_reason(text) AS {name}" for name in FILTERS)
    path = str(source).replace("'", "''")
    query = f"SELECT id, {reasons}, c4_quality(text) AS cleaned FROM '{path}'"
    command = [program, "--format", "jsonl", "-c", query]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return {row["id"]: row for row in rows_of(output)}


def share(agreements: list[bool]) -> float:
    return sum(agreements) / len(agreements) if agreements else 1.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="a dj-sql binary, or - to record the answers and stop")
    parser.add_argument("file", nargs="?", default="corpus.jsonl", help="in the corpus's folder")
    parser.add_argument("--answers", type=Path, help="keeps datatrove's answers for the next run")
    options = parser.parse_args()
    source = CORPUS / options.file
    if options.program == "-":
        record(source, options.answers or parser.error("- needs --answers"))
        return 0

    own = own_rows(options.program, source)
    with tempfile.TemporaryDirectory() as scratch:
        peers = datatrove_rows(source, options.answers or Path(scratch, "answers.jsonl"))
    falls_short = False
    for name in FILTERS:
        reasons = [(own[peer["id"]].get(name), peer[name]) for peer in peers]
        same_decision = share([(ours is None) == (theirs is None) for ours, theirs in reasons])
        result = {
            "filter": name,
            "rows": len(peers),
            "datatrove_kept": sum(theirs is None for _, theirs in reasons),
            "same_decision": same_decision,
            "same_reason": share([ours == theirs for ours, theirs in reasons]),
        }
        if name == "c4_quality":
            kept = [(own[peer["id"]], peer) for peer in peers if peer[name] is None]
            result["same_text"] = share([digest(a["cleaned"]) == b["cleaned"] for a, b in kept])
        print(json.dumps(result), flush=True)
        falls_short |= same_decision < TARGET
    return int(falls_short)


if __name__ == "__main__":
    sys.exit(main())
