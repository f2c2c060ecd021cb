"""Records what Data-Juicer 1.6.1 makes of seeded random rows, as recorded.jsonl beside this file.

Run it with the Python that has Data-Juicer: record.py [ROWS_PER_OPERATOR]
"""

import copy
import json
import logging
import os
import random
import sys
import tempfile
from pathlib import Path

import agent_rows
import latex_rows
from data_juicer.ops import OPERATORS
from loguru import logger

MAKERS = {**agent_rows.MAKERS, **latex_rows.MAKERS}


def run(operator, row):
    if not operator.is_batched_op():
        return [operator.process_single(copy.deepcopy(row))]
    columns = operator.process_batched({key: [value] for key, value in row.items()})
    return [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]


def record(name, arguments, row, files):
    for path, content in files.items():
        Path(path).write_bytes(content)
    case = {"operator": name, "arguments": arguments, "row": row}
    case["files"] = {path: content.hex() for path, content in files.items()}
    operator = OPERATORS.modules[name](**arguments)
    try:
        rows = run(operator, row)
    except (AttributeError, TypeError, ValueError):
        return {**case, "expected": None}
    changed = [{k: v for k, v in new.items() if k not in row or v != row[k]} for new in rows]
    return {**case, "expected": changed}


def main():
    logger.remove()
    logging.disable()
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 16
    target = Path(__file__).resolve().with_name("recorded.jsonl")
    with tempfile.TemporaryDirectory() as folder, target.open("w", encoding="utf-8") as out:
        os.chdir(folder)
        for name, make in MAKERS.items():
            random.seed(name)
            for _ in range(count):
                case = record(name, *make())
                print(json.dumps(case, ensure_ascii=False, separators=(",", ":")), file=out)


if __name__ == "__main__":
    main()
