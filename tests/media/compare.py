"""Holds the video and audio operators to what Data-Juicer has made of the same clips.

compare.py PROGRAM FOLDER [PART]      FOLDER has the clips. Only operators with PART in their names run.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import clips
from cases import CASES, OTHER_PICTURES, rows, saving

RECORDING = Path(__file__).with_name("recorded.json")

# What the manual states: for each key, an absolute and a relative tolerance. The rest is exact.
TOLERANCES = {
    "video_duration": (1e-6, 0),
    "video_aspect_ratios": (1e-9, 0),
    "video_motion_score": (0, 0.02),
    "video_nsfw_score": (0, 0.05),
    "video_watermark_prob": (0, 0.05),
    "audio_duration": (1e-6, 0),
    "audio_nmf_snr": (0.05, 0),
    "frames": (1, 0),
    "look": (4, 0),
    "corner": (4, 0),
    "level": (0.002, 0),
}


def outcome(row):
    """What is compared of an output row."""

    def described(value):
        return list(map(described, value)) if isinstance(value, list) else clips.describe(value)

    files = {key: described(row[key]) for key in ("videos", "audios", "video_frames") if key in row}
    return {"text": row["text"], **files, **row.get("__dj__stats__", {})}


def differences(expected, found, key=""):
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() == found.keys():
        return [text for key in expected for text in differences(expected[key], found[key], key)]
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        pairs = zip(expected, found, strict=True)
        return [text for pair in pairs for text in differences(*pair, key)]
    if key in TOLERANCES and all(isinstance(it, int | float) for it in (expected, found)):
        absolute, relative = TOLERANCES[key]
        if abs(expected - found) <= absolute + relative * abs(expected):
            return []
    return [] if expected == found else [f"{key}: {expected} there, {found} here"]


def run(program, operator, arguments, given):
    """For each row, the outcomes of the rows that it has become."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in given))
        recipe = {
            "dataset_path": "in.jsonl",
            "export_path": "out.jsonl",
            "keep_stats_in_res_ds": True,
            "skip_op_error": False,
            "process": [{operator: arguments | saving(operator, folder)}],
        }
        (folder / "recipe.yaml").write_text(json.dumps(recipe))
        subprocess.run([program, "process", "-q", "--config", "recipe.yaml"], cwd=name, check=True)
        written = list(map(json.loads, (folder / "out.jsonl").read_text().splitlines()))
        return [[outcome(it) for it in written if it["id"] == row["id"]] for row in given]


def main(program, folder, only=""):
    recorded, problems, compared = json.loads(RECORDING.read_text())["cases"], [], 0
    for (operator, arguments, entries), case in zip(CASES, recorded, strict=True):
        assert [operator, arguments, entries] == case["case"], "record the cases again"
        if only not in operator:
            continue
        found = run(program, operator, arguments, list(rows(operator, entries, Path(folder))))
        for entry, expected, own in zip(entries, case["rows"], found, strict=True):
            # Where Data-Juicer raises an error, it is enough that the job has not failed.
            if isinstance(expected, list):
                compared += 1
                texts = differences(expected, own)
                name = f"{operator} {arguments.get('frame_sampling_method', '')}".strip()
                if (name, str(entry)) in OTHER_PICTURES:
                    texts = [text for text in texts if not text.startswith("look")]
                problems += [f"{operator} {arguments} {entry}: {text}" for text in texts[:3]]
    print(f"{compared} rows compared")
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
