"""Tune a recipe on the page of `dj-sql analyze`, and compare its counts with real runs.

    end_to_end.py PROGRAM

Run it with the Python that scripts/install-browser installs.
"""

import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from report_page import HOSTILE, Report, chromium, opened

# A step's number is its place here. The page's lines replace a step, so none has other arguments.
STEPS = [
    "  - clean_links_mapper:\n",
    "  - words_num_filter:\n      min_num: 12\n",
    "  - alphanumeric_filter:\n      min_ratio: 0.6\n",
    "  - text_length_filter:\n      min_len: 10\n      max_len: 1200\n",
    "  - document_deduplicator:\n",
]


def write_data() -> None:
    chance = random.Random(7)
    words = ["river", "stone", "and", "the", "harvest", "of", "lantern", "quietly", "北方", "map"]
    texts = []
    for _ in range(1500):
        noise = chance.random() ** 3
        count = 1 + int(chance.lognormvariate(3.5, 0.9))
        text = [("#?!%" if chance.random() < noise else chance.choice(words)) for _ in range(count)]
        if chance.random() < 0.2:
            text.insert(count // 2, "https://example.com/page")
        texts.append(" ".join(text))
    texts += chance.choices(texts, k=200)
    # The largest cluster of duplicates is certain to be shown.
    texts += [f"{HOSTILE} {' '.join(words * 3)}"] * 20
    chance.shuffle(texts)
    rows = [{"text": text} for text in texts] + [{"text": None}]
    Path("docs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_recipe(name: str, lines: str) -> None:
    """Writes the recipe, with each step in the lines pasted over the one of its number."""
    steps = list(STEPS)
    for step in lines.split("  - ")[1:]:
        steps[int(step.splitlines()[0].split("# step ")[1]) - 1] = f"  - {step}"
    head = "dataset_path: docs.jsonl\nexport_path: out/clean.jsonl\nprocess:\n"
    Path(name).write_text(head + "".join(steps))


def run(*arguments: str) -> None:
    subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL)


def check_against_a_run(report: Report) -> int:
    write_recipe("tuned.yaml", report.lines())
    run("process", "--config", "tuned.yaml", "--summary", "s.json")
    summary = json.loads(Path("s.json").read_text())
    shown = [report.kept(step) for step in (2, 3, 4, 5)]
    assert shown == [step["rows_out"] for step in summary["steps"][1:]], (shown, summary)
    assert report.kept() == summary["kept"], (report.kept(), report.lines(), summary)
    return summary["kept"]


def check_selectors(browser) -> None:
    """A selector's count follows from its quota, also for rows that it has not seen."""
    for quota in ("select_num: 40", "select_ratio: 0.5"):
        steps = f"{STEPS[1]}  - random_selector: {{{quota}}}\n"
        Path("r.yaml").write_text(f"dataset_path: docs.jsonl\nprocess:\n{steps}")
        run("analyze", "--config", "r.yaml", "-o", "page")
        with opened(browser, "page/report.html") as report:
            for least in ("2", "100"):
                report.type(1, "min_num", least)
                override = f"--words_num_filter.min_num={least}"
                run("process", "--config", "r.yaml", override, "--summary", "s.json")
                assert report.kept() == json.loads(Path("s.json").read_text())["kept"], quota


def write_png(path: str, width: int, height: int) -> None:
    """A black picture."""
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(bytes((width + 1) * height)), b"IEND"]
    framed = (
        struct.pack(">I", len(it) - 4) + it + struct.pack(">I", zlib.crc32(it)) for it in chunks
    )
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def check_pictures(browser) -> None:
    """Each side of a bound shows its own images. These are too small to be shrunk."""
    chance = random.Random(7)
    for number in range(200):
        write_png(f"{number}.png", chance.randint(10, 120), chance.randint(10, 120))
    rows = ({"text": "A caption", "images": [f"{number}.png"]} for number in range(200))
    Path("pictures.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("r.yaml").write_text(
        "dataset_path: pictures.jsonl\nprocess: [image_shape_filter: {min_width: 60}]"
    )
    run("analyze", "--config", "r.yaml", "-o", "page")
    with opened(browser, "page/report.html") as report:
        overrides = []
        for argument, least, side in (("min_width", 40, "Width"), ("min_height", 70, "Height")):
            report.type(1, argument, str(least))
            overrides.append(f"--image_shape_filter.{argument}={least}")
            run("process", "--config", "r.yaml", *overrides, "--summary", "s.json")
            assert report.kept() == json.loads(Path("s.json").read_text())["kept"], argument
            sizes = f"all => Promise.all(all.map(it => it.decode().then(() => it.natural{side})))"
            dropped, kept = (
                report.card(1).locator(f".side.{kind} img").evaluate_all(sizes)
                for kind in ("dropped", "kept")
            )
            assert 0 < min(dropped) and max(dropped) < least <= min(kept), (dropped, kept)


def main() -> None:
    write_data()
    write_recipe("r.yaml", "")
    run("analyze", "--config", "r.yaml")
    with chromium() as browser, opened(browser, "out/_clean.run/analysis/report.html") as report:
        for step in (2, 3, 4):
            report.check_chart(step)
        report.check_shows_as_text(HOSTILE)
        assert "example.com" in report.card(1).locator(".pair").first.inner_text()
        counts = [check_against_a_run(report)]
        # Each move only tightens, so every pair of duplicates that is left has been compared.
        report.type(2, "min_num", "25")
        counts.append(check_against_a_run(report))
        report.drag(3, "min_ratio", 0.76)
        counts.append(check_against_a_run(report))
        report.type(4, "max_len", "600")
        report.slider(4, "max_len").press("PageDown")
        counts.append(check_against_a_run(report))
        assert counts[0] > counts[1] > counts[2] > counts[3] > 0, counts
        check_selectors(browser)
        check_pictures(browser)


if __name__ == "__main__":
    PROGRAM = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
