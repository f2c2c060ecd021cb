"""compare.py PROGRAM: runs recipes through dj-sql's bridge and through Data-Juicer, and compares.

Run it with the Python of scripts/install-bridge, and with DJ_SQL_PYTHON set to the same.
"""

import contextlib
import hashlib
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Data-Juicer would install whatever it misses.
os.environ.update(PIP_NO_INDEX="1", UV_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")

from data_juicer.config import init_configs
from data_juicer.config.config import load_custom_operators
from data_juicer.core import DefaultExecutor
from data_juicer.core.data import dj_dataset
from data_juicer.ops.base_op import OP
from data_juicer.utils import logger_utils
from loguru import logger

# Its operators stay in this process and its readers are forked, or each would import it again.
OP.runtime_np = lambda _: None
dj_dataset.setup_mp = lambda _: None
# It would take over stdout and stderr, and log to files in the first recipe's folder.
logger_utils.LOGGER_SETUP = True
logger.remove()
logger.add(sys.stderr, level="ERROR")

HERE = Path(__file__).resolve().parent
CUSTOM = [str(HERE / "custom_operators.py")]
EXAMPLES = [{"text": "The ferry leaves the harbour at nine."}]
RENAME = "lambda it: {'key': it.pop('id')}"
MODEL = {"hf_model": "distilbert/distilgpt2", "query_template": "Say something."}

# For each: its data, its steps, and the rows that Data-Juicer gives, so that no case is empty.
RECIPES = {
    "custom": (
        "texts.jsonl",
        [
            {"split_lines_mapper": {}},
            {"vowel_ratio_filter": {"min_ratio": 0.3, "reversed_range": True}},
            {"capitals_tagger_mapper": {}},
            # The first leaves `id` in place, and the second removes it.
            {"python_lambda_mapper": {"lambda_str": "lambda it: {'one': it.pop('id') + 1}"}},
            {"python_lambda_mapper": {"lambda_str": RENAME, "batched": True}},
        ],
        4,
    ),
    "aggregator": ("texts.jsonl", [{"naive_grouper": {}}, {"longest_text_aggregator": {}}], 1),
    "images": (
        "pictures.jsonl",
        [{"image_face_count_filter": {}}, {"image_face_blur_mapper": {"radius": 4.0}}],
        2,
    ),
    "model": (
        "texts.jsonl",
        [{"in_context_influence_filter": MODEL | {"valid_dataset": EXAMPLES, "min_score": 1.1}}],
        2,
    ),
}


def write_recipe(folder, data, steps, **more):
    # Data-Juicer writes new images beside the old.
    shutil.copytree(HERE, folder)
    recipe = {
        "dataset_path": str(folder / data),
        "export_path": str(folder / "out/rows.jsonl"),
        "np": 1,
        "skip_op_error": False,
        "keep_stats_in_res_ds": True,
        "eoc_special_token": "#",
        "process": steps,
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe | more))
    return str(folder / "recipe.yaml")


def read_rows(folder):
    """With each image as a digest of its file, because the two name new files differently."""

    def digest(path):
        return hashlib.sha256((folder / "out" / path).read_bytes()).hexdigest()

    rows = [json.loads(line) for line in (folder / "out/rows.jsonl").read_text().splitlines()]
    for row in rows:
        for key in row.keys() & {"images", "__dj__source_file__"}:
            row[key] = [digest(path) for path in row[key]]
    return rows


def in_data_juicer(folder, data, steps):
    recipe = write_recipe(folder, data, steps, open_monitor=False, use_cache=False)
    # It prints its whole configuration.
    with contextlib.redirect_stdout(None):
        config = init_configs(["--config", recipe])
    DefaultExecutor(config).run()
    return read_rows(folder)


def in_dj_sql(program, folder, data, steps):
    recipe = write_recipe(folder, data, steps, custom_operator_paths=CUSTOM)
    subprocess.run([program, "process", "--config", recipe], check=True)
    return read_rows(folder)


def agree(ours, theirs):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(agree(ours[it], theirs[it]) for it in ours)
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-4)
    return ours == theirs


def main(program):
    # It refuses to load a file twice, so its own recipes do not name this one.
    load_custom_operators(CUSTOM)
    problems = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (data, steps, count) in RECIPES.items():
            theirs = in_data_juicer(Path(scratch, name, "theirs"), data, steps)
            ours = in_dj_sql(program, Path(scratch, name, "ours"), data, steps)
            if len(theirs) == count and agree(ours, theirs):
                print(f"{name}: the same {count} rows")
            else:
                problems.append(f"{name}, {count} rows\n  dj-sql: {ours}\n  Data-Juicer: {theirs}")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
