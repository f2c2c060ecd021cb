"""Prints the crates that are linked into dj-sql and its worker, and the texts of their licences.

cargo-deny gives only the licences' names, and MIT and BSD ask for each copyright notice.
"""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

LICENCE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)
# xz has the GPL for its scripts and tools only, and zstd as a choice beside BSD.
IRRELEVANT = re.compile(r"(^|/)(tests|assets|build-aux)/|^xz/COPYING\.L?GPL|^zstd/COPYING|\.rs$")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def linked_crates() -> list[dict[str, Any]]:
    programs = ["--package=dj-sql", "--package=dj-sql-torch"]
    tree = cargo("tree", *programs, "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))
    return [
        crate
        for crate in metadata["packages"]
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def licence_files(folder: Path) -> list[Path]:
    """Those of the crate, and of any C library that it carries."""
    named = (path for path in folder.rglob("*") if LICENCE.match(path.name) and path.is_file())
    return sorted(path for path in named if not IRRELEVANT.search(str(path.relative_to(folder))))


def main() -> None:
    print("dj-sql and dj-sql-torch contain Rust's standard library (MIT OR Apache-2.0), and these")
    print("crates. The licence files that they come with follow, each text once.\n")
    users: dict[str, list[str]] = defaultdict(list)
    for crate in linked_crates():
        name, folder = f"{crate['name']} {crate['version']}", Path(crate["manifest_path"]).parent
        files = licence_files(folder)
        print(f"{name}: {crate['license']}")
        if not files:
            origin = [*crate["authors"], crate["repository"]]
            print(f"    It has no licence file. From {', '.join(filter(None, origin))}")
        for path in files:
            text = path.read_text(encoding="utf-8", errors="replace").strip("\n")
            users[text].append(f"{name}: {path.relative_to(folder)}")
    for text, names in users.items():
        print("", "=" * 100, *names, "-" * 100, text, sep="\n")


if __name__ == "__main__":
    main()
