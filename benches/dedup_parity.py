#!/usr/bin/env python3
"""Check that MinHash and SimHash keep the very rows of the corpus that Data-Juicer keeps.

    dedup_parity.py PROGRAM [FILE]      FILE is in the corpus's folder; corpus.jsonl by default

Run setup.sh first. Exits 1 if they differ.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import CORPUS, HOME, NO_INSTALLS, recipe_command


def survivors(program: list[str], method: str, source: Path, overrides: list[str]) -> list[int]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.jsonl")
        command = recipe_command(program, f"dedup_{method}", source, output) + overrides
        env = {**os.environ, **NO_INSTALLS, "HF_DATASETS_CACHE": scratch}
        subprocess.run(command, env=env, capture_output=True, check=True)
        return [json.loads(line)["id"] for line in output.read_bytes().splitlines()]


def main() -> int:
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    source, differs = CORPUS.joinpath(*sys.argv[2:] or ["corpus.jsonl"]), False
    for method in ("minhash", "simhash"):
        merge = [f"--document_{method}_deduplicator.short_texts", "merge"]
        own = survivors([sys.argv[1], "process"], method, source, merge)
        peer = survivors([str(HOME / "data-juicer" / "bin" / "dj-process")], method, source, [])
        result = {"job": method, "dj-sql": len(own), "data-juicer": len(peer), "same": own == peer}
        print(json.dumps(result), flush=True)
        differs |= own != peer
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
