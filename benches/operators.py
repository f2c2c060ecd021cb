#!/usr/bin/env python3
"""List the speed of every text operator, and check that none is quadratic.

    operators.py PROGRAM [OPERATOR ...]

Run setup.sh first. Each operator runs alone on one thread, with its defaults where it has them.
Its speed is 20 MB of the corpus over its own time, which leaves out reading and writing. Then it
takes one huge document, one huge word and a million empty lines, each also at a fifth of the size.
The growth is the larger input's CPU time per byte over the smaller's: 1 if linear, 5 if quadratic.
An operator whose assets are missing is reported as skipped. Exits 1 if one grows too fast or fails.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from compare import CORPUS

Arguments = dict[str, Any]

SOURCE = CORPUS / "corpus-20mb.jsonl"
MOST_GROWTH = 2.5
# Below this many seconds, the growth is mostly noise.
MEASURABLE = 0.3
FIELDS = ("specified_", "general_field", "suffix_", "url_")
NEEDED: dict[str, Arguments] = {
    "replace_content_mapper": {"pattern": r"\b\d{4}\b", "repl": "YEAR"},
    "text_chunk_mapper": {"max_len": 2000},
}
TOKENIZED = ("alphanumeric", "flagged_words", "word_repetition", "words_num")


def steps(program: str) -> list[tuple[str, Arguments]]:
    listed = subprocess.run([program, "ops", "--format", "jsonl"], capture_output=True, check=True)
    found: list[tuple[str, Arguments]] = []
    for operator in map(json.loads, listed.stdout.splitlines()):
        name = operator["name"]
        is_text = operator["kind"] in ("mapper", "filter", "deduplicator")
        is_alias = name.startswith("ray_") or name.endswith("_with_uid")
        if is_text and operator["accelerator"] == "cpu" and not (is_alias or name.startswith(FIELDS)):
            found.append((name, NEEDED.get(name, {})))
        if name.removesuffix("_filter") in TOKENIZED:
            found.append((name, {"tokenization": True}))
    return found


def write_shapes(folder: Path) -> dict[str, list[Path]]:
    """Each shape at a fifth of its size, and whole. No text repeats, which could end a step early."""
    with (CORPUS / "corpus.jsonl").open("rb") as rows:
        prose = "\n".join(json.loads(line)["text"] for line in rows.readlines(60_000_000))
    texts = {
        "document": prose.encode()[:50_000_000].decode(errors="ignore"),
        "word": re.sub("[^A-Za-z]", "", prose[:20_000_000])[:10_000_000],
        "lines": "\n" * 1_000_000,
    }
    shapes = {name: [folder / f"{name}-{parts}.jsonl" for parts in (5, 1)] for name in texts}
    for name, text in texts.items():
        for path, parts in zip(shapes[name], (5, 1), strict=True):
            path.write_text(json.dumps({"text": text[: len(text) // parts]}) + "\n")
    return shapes


def run(program: str, step: Arguments, source: Path, folder: Path) -> tuple[float, float]:
    """The step's own seconds, and the job's CPU seconds."""
    recipe, summary = folder / "recipe.yaml", folder / "summary.json"
    keys = {"dataset_path": str(source), "export_path": str(folder / "out.jsonl"), "np": 1}
    recipe.write_text(json.dumps({**keys, "skip_op_error": False, "process": [step]}))
    command = [program, "process", "--config", str(recipe), "--summary", str(summary)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, capture_output=True, text=True, check=True, timeout=600)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(summary.read_text())["steps"][0]["seconds"], cpu


def main() -> int:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    program, names, failed = sys.argv[1], sys.argv[2:], False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shapes = write_shapes(folder)
        for name, arguments in (step for step in steps(program) if step[0] in (names or step)):
            step, result = {name: arguments}, {"operator": name, **arguments}
            try:
                own = run(program, step, SOURCE, folder)[0]
                result["MB/s"] = round(SOURCE.stat().st_size / 1e6 / own, 1)
                for shape, paths in shapes.items():
                    small, large = (run(program, step, path, folder)[1] for path in paths)
                    growth = large / small / 5
                    result[shape] = {"seconds": round(large, 2), "growth": round(growth, 1)}
                    failed |= large > MEASURABLE and growth > MOST_GROWTH
            except subprocess.CalledProcessError as error:
                is_missing = "assets fetch" in error.stderr
                result["skipped" if is_missing else "failed"] = error.stderr.strip()
                failed |= not is_missing
            print(json.dumps(result), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
