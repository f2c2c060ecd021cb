#!/usr/bin/env python3
"""Draw docs/speed.svg, the README's chart, from the first table of docs/performance.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
JOBS = {
    "clean": "Clean and filter",
    "filter": "Filter",
    "gopher": "Gopher's filters",
    "minhash": "MinHash",
    "simhash": "SimHash",
    "regex": "Regular expressions",
    "exact": "Exact duplicates",
    "vit": "ViT on the CPU",
}
WIDTH, LEFT, BAR, TOP, ROW = 720, 160, 380, 46, 28
TEXT = 'font-family="sans-serif" font-size="14" fill="#1f2328"'


def figures() -> dict[str, tuple[str, str]]:
    """Each job's peer and ratio."""
    row = re.compile(
        r"^\| `([\w-]+)` \|[^|]*\|[^|]*\| ([A-Za-z-]+)[^|]*\| ([\d.]+)× \|", re.MULTILINE
    )
    return {
        job: (peer, ratio)
        for job, peer, ratio in row.findall((DOCS / "performance.md").read_text())
    }


def main() -> None:
    found = figures()
    most, height = max(float(found[job][1]) for job in JOBS), TOP + ROW * len(JOBS) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" {TEXT}>',
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#ffffff"/>',
        '<text x="16" y="28" font-weight="bold">Times as fast as its peer, on two cores</text>',
    ]
    for index, (job, label) in enumerate(JOBS.items()):
        (peer, ratio), y = found[job], TOP + ROW * index
        length = round(BAR * float(ratio) / most)
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length}" height="20" fill="#2f6fb3"/>',
            f'<text x="{LEFT + length + 8}" y="{y + 15}"><tspan font-weight="bold">{ratio}×</tspan> {peer}</text>',
        ]
    (DOCS / "speed.svg").write_text("\n".join([*parts, "</svg>", ""]))


if __name__ == "__main__":
    main()
