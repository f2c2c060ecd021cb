"""Whether a model's memory returns, and whether the worker ends with the engine."""

import shutil
from pathlib import Path

from . import inputs, processes
from .report import Figures, Report, require
from .rig import Rig
from .session import Session, quoted

# Of the weights' size. Kernels and workspaces that come and go account for the rest.
LEAST_SHARE = 0.75
SECONDS_TO_END = 15
MEBIBYTE = 1 << 20


def bytes_in_use(rig: Rig, worker: int | None) -> int:
    """On the whole card, since a container cannot tell whose they are. On the CPU, the worker's."""
    import torch

    if rig.device == "cuda":
        free, total = torch.cuda.mem_get_info(0)
        return int(total - free)
    return processes.private_bytes(worker) if worker else 0


def run_model(rig: Rig, session: Session, source: Path) -> int:
    """Runs a copy of `source`, always in one place, so that the last one is out of date."""
    model = rig.folder / "replaced"
    shutil.rmtree(model, ignore_errors=True)
    shutil.copytree(source, model, copy_function=shutil.copy)
    session.query(f"embed('a cat ' || id, model => {quoted(model)})", inputs.texts(rig, 1))
    return bytes_in_use(rig, session.worker())


def require_nothing_left(rig: Rig, worker: int, idle: int, slack: float, figures: Figures) -> None:
    has_ended = processes.comes_true(lambda: not processes.is_running(worker), SECONDS_TO_END)
    require(has_ended, f"the worker, process {worker}, is still running")
    is_free = processes.comes_true(lambda: bytes_in_use(rig, worker) < idle + slack, SECONDS_TO_END)
    figures["left_mib"] = (bytes_in_use(rig, worker) - idle) // MEBIBYTE
    require(is_free, "the device's memory has not returned, or another program has taken some")


def run(rig: Rig, report: Report) -> None:
    import checkpoints

    # Only a full-size model shows among all else that a worker holds.
    large = checkpoints.write(rig.folder / "large", "bert", full_size=True)
    small = checkpoints.write(rig.folder / "small", "bert", full_size=False)
    weights = (large / "model.safetensors").stat().st_size
    idle, slack = bytes_in_use(rig, None), (1 - LEAST_SHARE) * weights
    with report.check("a model that is replaced") as figures, Session(rig) as session:
        before = run_model(rig, session, small)
        worker = session.worker()
        loaded, after = run_model(rig, session, large), run_model(rig, session, small)
        sizes = {"weights": weights, "taken": loaded - before, "returned": loaded - after}
        figures |= {f"{name}_mib": size // MEBIBYTE for name, size in sizes.items()}
        require(sizes["taken"] >= LEAST_SHARE * weights, f"the model is not on {rig.device}")
        require(sizes["returned"] >= LEAST_SHARE * weights, "its memory has not returned")
        require(session.worker() == worker, "the worker ended, where it should have unloaded")
    for name, end in {"ends": Session.close, "is killed": Session.kill}.items():
        with report.check(f"an engine that {name}") as figures, Session(rig) as session:
            run_model(rig, session, large)
            worker = session.worker()
            end(session)
            require_nothing_left(rig, worker, idle, slack, figures)
