"""Times ViT and BERT beside a PyTorch loop, from the input's files to a file of results.

Each side warms up on a small input, and then runs that and a large one. Its rate is the extra rows
over the extra time, so that starting costs neither anything. Only wrong results fail.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import inputs
from .closeness import TOLERANCES, require_close
from .report import Figures, Report, require
from .rig import Rig
from .session import Session, quoted

GOAL = 1.2
LARGE_OVER_SMALL = 6


@dataclass(frozen=True)
class Job:
    model: str
    call: str
    label: str
    write_input: Callable[[Rig, int], Path]
    # The small input's rows on a GPU for each precision. The large one takes an H100 some seconds.
    gpu_rows: dict[str, int]


JOBS = [
    Job(
        "vit", "classify_image(images", "nsfw", inputs.pictures, {"float32": 2048, "float16": 4096}
    ),
    Job("bert", "classify(text", "neutral", inputs.texts, {"float32": 4096, "float16": 16384}),
]


def marginal_rate(extra_rows: int, seconds: list[float]) -> float | None:
    """None if the large input took no longer, as may happen with a tiny model."""
    _, small, large = seconds
    return extra_rows / (large - small) if large > small else None


def race(rig: Rig, job: Job, dtype: str, figures: Figures) -> None:
    import torch

    from .pytorch_loop import ImageLoop, TextLoop

    model = inputs.models(rig, job.model)[job.model]
    rows = rig.amount(gpu=job.gpu_rows[dtype], cpu=8, tiny=8)
    sources = [job.write_input(rig, count) for count in (rows, rows, LARGE_OVER_SMALL * rows)]
    choice = f"label => '{job.label}', activation => 'none', dtype => '{dtype}'"
    with Session(rig) as session:
        call = f"{job.call}, model => {quoted(model)}, {choice})"
        results = [session.query(call, source) for source in sources]

    loop = (ImageLoop if job.model == "vit" else TextLoop)(model, rig.device, dtype)
    seconds = []
    for source in sources:
        started = time.perf_counter()
        expected = loop.run(source, job.label, rig.folder / "pytorch.jsonl")
        seconds.append(time.perf_counter() - started)
    # The engine sizes its next job from what is free.
    del loop
    torch.cuda.empty_cache()

    extra, last = (LARGE_OVER_SMALL - 1) * rows, results[-1]
    own = marginal_rate(extra, [result.seconds for result in results])
    peer = marginal_rate(extra, seconds)
    ratio = own / peer if own and peer else None
    figures |= {"dj_sql_rows_per_second": own, "pytorch_rows_per_second": peer, "ratio": ratio}
    figures |= {"goal": GOAL, "meets_goal": ratio is not None and ratio >= GOAL}
    figures |= {"dj_sql_seconds": last.seconds, "pytorch_seconds": seconds[-1]}
    figures |= {key: value for key, value in last.usage.items() if key != "retired"}
    require(last.usage["retries"] == 0, "batches failed")
    # Both sides round, and over this many rows the worst is worse.
    require_close(last.values, expected, 2 * TOLERANCES[dtype], figures)


def run(rig: Rig, report: Report) -> None:
    for job in JOBS:
        for dtype in job.gpu_rows:
            with report.check(f"{job.model} {dtype}") as figures:
                race(rig, job, dtype, figures)
