"""Seeded checkpoints, texts and pictures. Each is written when it is first asked for."""

import json
import random
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .rig import Rig, cores

# The most words in a text, which come to a little more than BERT's 512 tokens.
MOST_WORDS = 400
SHAPES = [(640, 480), (500, 375), (480, 640), (333, 500), (800, 450), (224, 224), (150, 97)]
# Longer inputs go round these again. They would be in the page cache either way.
MOST_PICTURES = 512


def models(rig: Rig, *names: str) -> dict[str, Path]:
    import checkpoints

    paths = {name: rig.folder / "models" / name for name in names}

    def write(name: str) -> None:
        if not paths[name].exists():
            checkpoints.write(paths[name].parent, name, rig.is_full_size)

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(write, paths.keys() & checkpoints.FOLDERS.keys()))
    # TorchScript's compiler is not for several threads.
    for name in paths.keys() - checkpoints.FOLDERS.keys():
        write(name)
    return paths


def sentence(row: int, most_words: int) -> str:
    """Most are short and some are long, and neighbours differ."""
    from checkpoint_tokenizers import WORDS

    golden_fraction = row * 0.618034 % 1
    words = round(3 * (most_words / 3) ** (1 - golden_fraction))
    return " ".join(random.Random(row).choices([*WORDS, "Tide,", "42."], k=words))


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    if not path.exists():
        with path.open("w") as file:
            file.writelines(json.dumps({"id": at} | row) + "\n" for at, row in enumerate(rows))
    return path


def texts(rig: Rig, count: int) -> Path:
    most_words = rig.amount(gpu=MOST_WORDS, cpu=MOST_WORDS // 10, tiny=MOST_WORDS)
    rows = ({"text": sentence(row, most_words)} for row in range(count))
    return write_rows(rig.folder / f"texts-{count}.jsonl", rows)


def write_picture(path: Path, seed: int) -> None:
    """Patches of colour under grain, which take about as long to decode as a photograph."""
    import numpy
    from PIL import Image

    draw, (width, height) = numpy.random.RandomState(seed), SHAPES[seed % len(SHAPES)]
    colours = draw.randint(0, 128, (2 + seed % 9, 2 + seed % 5, 3)) + draw.randint(0, 104, 3)
    patches = Image.fromarray(colours.astype("uint8"))
    smooth = numpy.asarray(patches.resize((width, height), Image.Resampling.BILINEAR))
    grain = draw.randint(0, 24, (height, width, 1), dtype="uint8")
    Image.fromarray(smooth + grain).save(path, quality=90)


def pictures(rig: Rig, count: int) -> Path:
    """Rows with one JPEG file in `images`, and its `caption`."""
    paths = [rig.folder / f"picture-{seed}.jpg" for seed in range(min(count, MOST_PICTURES))]
    missing = {path: seed for seed, path in enumerate(paths) if not path.exists()}
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(write_picture, missing, missing.values()))
    rows = (
        {"images": [str(paths[row % len(paths)])], "caption": f"<__dj__image> {sentence(row, 20)}"}
        for row in range(count)
    )
    return write_rows(rig.folder / f"pictures-{count}.jsonl", rows)
