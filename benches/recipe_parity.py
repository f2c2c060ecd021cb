#!/usr/bin/env python3
"""Check that recipes give the same rows as the SQL that they print, and as Data-Juicer.

    recipe_parity.py PROGRAM DATA [--data-juicer] RECIPE ... [-- --KEY VALUE ...]

Each recipe runs on DATA, whose rows need an `id`. With --data-juicer, run setup.sh first; both
programs then use the assets that the environment names. Exits 1 if any rows differ.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from compare import HOME, NO_INSTALLS

Rows = dict[int, dict[str, Any]]


def run(command: list[str], folder: Path) -> str:
    env = {**os.environ, **NO_INSTALLS, "HF_DATASETS_CACHE": str(folder)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed: {done.stderr[-1000:]}")
    return done.stdout


def take_rows(output: Path) -> Rows:
    rows = [json.loads(line) for line in output.read_bytes().splitlines()]
    output.unlink()
    return {row["id"]: row for row in rows}


def compare(program: str, recipe: Path, overrides: list[str], with_peer: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, output = Path(scratch), Path(scratch, "out.jsonl")
        options = ["--config", str(recipe), "--export_path", str(output), *overrides]
        own = [program, "process", *options]
        for name in set(re.findall(r"- (\w*(?:minhash|simhash)\w*):", recipe.read_text())):
            own += [f"--{name}.short_texts", "merge"] if with_peer else []
        run(own, folder)
        rows = take_rows(output)
        (folder / "printed.sql").write_text(run([*own, "--print-sql"], folder))
        run([program, "-f", str(folder / "printed.sql")], folder)
        is_same = list(take_rows(output).items()) == list(rows.items())
        result = {"recipe": recipe.stem, "rows": len(rows), "same": is_same}
        if with_peer:
            run([str(HOME / "data-juicer" / "bin" / "dj-process"), *options], folder)
            peer = take_rows(output)
            differing = sorted(key for key in rows | peer if rows.get(key) != peer.get(key))
            is_same &= not differing and list(rows) == list(peer)
            result |= {"data-juicer": len(peer), "differing": differing[:10], "same": is_same}
    return result


def main() -> int:
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    names = [word for word in words[:end] if word != "--data-juicer"]
    if len(names) < 3:
        raise SystemExit(__doc__)
    overrides, differs = ["--dataset_path", names[1], *words[end + 1 :]], False
    for recipe in names[2:]:
        result = compare(names[0], Path(recipe), overrides, "--data-juicer" in words)
        print(json.dumps(result), flush=True)
        differs |= not result["same"]
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
