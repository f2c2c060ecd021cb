"""Records what Data-Juicer 1.6.1 makes of the clips, for compare.py.

    record.py FOLDER

It needs Data-Juicer with av, OpenCV, ffmpeg-python, scenedetect, librosa, soundfile,
audiomentations and torchcodec, and FFmpeg's programs and libraries.
"""

import copy
import json
import signal
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import clips
from cases import CASES, rows, saving
from compare import RECORDING, outcome
from data_juicer.ops import OPERATORS
from data_juicer.utils.lazy_loader import LazyLoader

PACKAGES = ["py-data-juicer", "av", "opencv-python-headless", "scenedetect", "librosa"]

# Otherwise it installs packages as it runs.
LazyLoader.check_packages = lambda *_, **__: None


def results(name, operator, row, seen):
    """The rows that `row` becomes. `seen` has the hashes so far."""
    if name.endswith("filter"):
        row = operator.compute_stats_single(row | {"__dj__stats__": {}})
        return [row] if operator.process_single(row) else []
    if name.endswith("deduplicator"):
        seen.append(operator.compute_hash(row)["__dj__videohash"])
        return [row] if seen.count(seen[-1]) == 1 else []
    if "split" in name and "scene" not in name:
        columns = operator.process_batched({key: [value] for key, value in row.items()})
        return [dict(zip(columns, it, strict=True)) for it in zip(*columns.values(), strict=True)]
    return [operator.process_single(row)]


def record(name, arguments, entries, folder):
    recorded, seen = [], []
    for row in rows(name, entries, folder):
        # A folder for each, because frames of files with one stem would take each other's place.
        with tempfile.TemporaryDirectory() as saved:
            operator = OPERATORS.modules[name](**copy.deepcopy(arguments), **saving(name, saved))
            # On some files its motion score never ends.
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.alarm(10 if "motion" in name else 0)
            try:
                recorded.append([outcome(it) for it in results(name, operator, row, seen)])
            except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
                recorded.append(type(error).__name__)
            signal.alarm(0)
    return {"case": [name, arguments, entries], "rows": recorded}


def main(folder):
    clips.make(folder)
    cases = (
        json.dumps(record(*case, folder), separators=(",", ":"), default=float) for case in CASES
    )
    versions, lines = json.dumps({name: version(name) for name in PACKAGES}), ",\n".join(cases)
    RECORDING.write_text(f'{{"versions": {versions}, "cases": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
