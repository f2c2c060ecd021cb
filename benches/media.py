#!/usr/bin/env python3
"""Time the image and video operators beside Data-Juicer's, and measure their memory.

    media.py PROGRAM [JOB ...]      PROGRAM is a release build

Run setup.sh and scripts/install-media first, and have FFmpeg on PATH. Rates are measured as in
compare.py. Every row names another path, so nothing is saved by remembering a file. Exits 1 if a
ratio is under its target, or a job over its memory limit.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compare import CORPUS, HOME, NO_INSTALLS, recipe_command, seconds

MEDIA = HOME / "media"
PHOTOS = CORPUS / "images"
LIMIT_MB = 512
VIT = "hf_nsfw_model => 'google/vit-base-patch16-224'"


def made(name: str, *arguments: str) -> Path:
    """What FFmpeg makes with `arguments`. It is kept for the next run."""
    path = MEDIA / name
    if not path.exists():
        MEDIA.mkdir(exist_ok=True)
        unfinished = path.with_name(f"new-{name}")
        subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments, unfinished], check=True
        )
        unfinished.rename(path)
    return path


def photos() -> list[Path]:
    return sorted(PHOTOS.iterdir())


def clips(suffix: str) -> list[Path]:
    """Four seconds of 640 x 360, panning over a photograph, with sound."""
    pan = "scale=900:600,crop=640:360:t*60:t*50,format=yuv420p"
    options = ["-f", "lavfi", "-i", "sine", "-vf", pan, "-t", "4", "-c:v", "libx264"]
    return [
        made(f"{photo.stem}.{suffix}", "-loop", "1", "-i", str(photo), *options)
        for photo in photos()[:10]
    ]


def data_set(folder: Path, key: str, files: list[Path], rows: int) -> Path:
    """`rows` rows, each with a hard link of its own to one of `files`."""
    table = folder / f"{rows}.jsonl"
    with table.open("w") as lines:
        for row in range(rows):
            file = files[row % len(files)]
            link = folder / f"{row}{file.suffix}"
            if not link.exists():
                link.hardlink_to(file)
            print(json.dumps({"id": row, "text": "A caption", key: [link.name]}), file=lines)
    return table


@dataclass(frozen=True)
class Race:
    recipe: str
    key: str
    files: Callable[[], list[Path]]
    # Data-Juicer's small and large input, and dj-sql's.
    rows: tuple[int, int, int]
    target: float | None


RACES = {
    "image-filters": Race("image_filters", "images", photos, (100, 3100, 30_000), 20),
    "image-dedup": Race("image_dedup", "images", photos, (100, 6100, 6100), 4),
    "video-filters": Race("video_filters", "videos", partial(clips, "mp4"), (20, 320, 3000), 5),
    # dj-sql asks ffprobe about this container.
    "video-filters-ts": Race("video_filters", "videos", partial(clips, "ts"), (20, 320, 320), None),
}


def race(job: Race, program: str, folder: Path) -> dict[str, object]:
    small, large, own = (data_set(folder, job.key, job.files(), rows) for rows in job.rows)
    peer = partial(recipe_command, [str(HOME / "data-juicer" / "bin" / "dj-process")], job.recipe)
    ours = partial(recipe_command, [program, "process"], job.recipe)
    kept = []
    for number, command in enumerate((peer, ours)):
        output = folder / f"kept-{number}" / "out.jsonl"
        env = os.environ | NO_INSTALLS | {"HF_DATASETS_CACHE": str(folder)}
        subprocess.run(command(small, output), env=env, check=True, capture_output=True)
        kept.append([json.loads(line)["id"] for line in output.read_text().splitlines()])
    rate = job.rows[2] / seconds(ours, own)
    peer_rate = (job.rows[1] - job.rows[0]) / (seconds(peer, large) - seconds(peer, small))
    passes = kept[0] == kept[1] and rate / peer_rate >= (job.target or 0)
    rates = {"dj-sql rows/s": round(rate), "data-juicer rows/s": round(peer_rate, 1)}
    return rates | {"ratio": round(rate / peer_rate, 1), "target": job.target, "passes": passes}


def resident_bytes(process: int) -> int:
    """That of a process and of FFmpeg below it. A model's worker is outside the limit."""
    try:
        children = " ".join(
            it.read_text() for it in Path(f"/proc/{process}/task").glob("*/children")
        )
        decoders = [
            it for it in children.split() if Path(f"/proc/{it}/comm").read_text().startswith("ff")
        ]
        pages = (
            int(Path(f"/proc/{it}/statm").read_text().split()[1])
            for it in [str(process), *decoders]
        )
        return sum(pages) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def peak(program: str, sql: str, threads: int, folder: Path) -> dict[str, object]:
    limit = ["--memory-limit", f"{LIMIT_MB}M", "--threads", str(threads), "--max-rejected", "0"]
    command = [program, "-q", *limit, "-c", sql]
    started, most = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        most = max(most, resident_bytes(process.pid))
        time.sleep(0.01)
    passes = process.returncode == 0 and most <= LIMIT_MB << 20
    took = round(time.perf_counter() - started)
    return {"peak MiB": most >> 20, "limit MiB": LIMIT_MB, "seconds": took, "passes": passes}


def large_images(program: str, folder: Path) -> dict[str, object]:
    """Eight threads would hold 960 MB of pixels."""
    image = made("large.jpg", "-i", str(photos()[0]), "-vf", "scale=7744:5168", "-q:v", "3")
    table = data_set(folder, "images", [image], 1000)
    hashes = "image_hash(images), image_hash(images, method => 'dhash')"
    return peak(program, f"SELECT {hashes} FROM '{table}'", 8, folder)


def long_video(program: str, folder: Path) -> dict[str, object]:
    """90,000 frames, which are 62 GB of pixels, and 900 key frames."""
    hour = made("hour.mp4", "-stream_loop", "899", "-i", str(clips("mp4")[0]), "-c", "copy")
    table = data_set(folder, "videos", [hour], 1)
    calls = (
        "video_hash(videos), audio_duration(videos), video_motion_score(videos, sampling_fps => 0.2),"
        f" video_extract_frames(videos), video_nsfw_score(videos, {VIT})"
    )
    clipped = f"video_split_by_duration('{table}', split_duration => 60)"
    sql = f"SELECT {calls} FROM '{table}'; SELECT * FROM {clipped}"
    return peak(program, sql, os.cpu_count() or 1, folder)


def main() -> int:
    jobs: dict[str, Callable[[str, Path], dict[str, object]]] = {
        name: partial(race, job) for name, job in RACES.items()
    }
    jobs |= {"large-images": large_images, "long-video": long_video}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= jobs.keys() or not shutil.which("ffprobe"):
        raise SystemExit(f"{__doc__}\nJobs: {', '.join(jobs)}")
    program, passes = str(Path(sys.argv[1]).resolve()), True
    for name in sys.argv[2:] or jobs:
        # Beside the files, for the hard links.
        with tempfile.TemporaryDirectory(dir=HOME) as folder:
            result = jobs[name](program, Path(folder))
        print(json.dumps({"job": name} | result), flush=True)
        passes &= bool(result["passes"])
    return int(not passes)


if __name__ == "__main__":
    sys.exit(main())
