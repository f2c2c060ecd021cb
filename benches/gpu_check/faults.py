"""Whether a job gives the same rows when memory runs out, or when its worker is killed."""

import os
import signal
import time
from pathlib import Path

from . import inputs, processes
from .closeness import TOLERANCES, require_close
from .report import Figures, Report, require
from .rig import Rig
from .session import Result, Session, quoted

# A larger batch than this makes the greedy model ask for more than any machine has.
MOST_ROWS = 3
# This holds BERT, and not its work on 256 long texts.
CAP_BYTES = 3 << 29


def write_greedy_model(path: Path) -> None:
    import torch

    class Greedy(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.most_rows = MOST_ROWS

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            size = 1 << 50 if input_ids.size(0) > self.most_rows else 1
            room = torch.empty([size], dtype=torch.uint8, device=input_ids.device)
            # Unused, the allocation would be optimised away.
            return (input_ids * attention_mask).sum(1) / attention_mask.sum(1) + room[:1].zero_()

    torch.jit.script(Greedy()).save(str(path))


def require_recovery(result: Result, expected: Result, figures: Figures) -> None:
    figures |= {key: result.usage[key] for key in ("rows", "retries", "max_batch_size")}
    require(expected.usage["retries"] == 0, "batches failed in the run that had no fault")
    require(result.usage["retries"] > 0, "no batch was tried again")
    require_close(result.values, expected.values, TOLERANCES["float32"], figures)


def outgrow(session: Session, call: str, source: Path, fitting: int, figures: Figures) -> None:
    """`call` lacks its last argument. Batches of `fitting` rows fit, and those of 256 do not."""
    expected = session.query(f"{call}, batch_size => {fitting})", source)
    worker = session.worker()
    require_recovery(session.query(f"{call}, batch_size => 256)", source), expected, figures)
    require(session.worker() == worker, "the worker crashed, where it should have gone on")


def run_out_of_memory(rig: Rig, report: Report) -> None:
    import torch

    bert, greedy = quoted(inputs.models(rig, "bert")["bert"]), rig.folder / "greedy.pt"
    write_greedy_model(greedy)
    with report.check("a model that asks for too much") as figures, Session(rig) as session:
        call = f"torchscript(text, model => {quoted(greedy)}, tokenizer => {bert}"
        outgrow(session, call, inputs.texts(rig, 100), MOST_ROWS, figures)
        require(figures["max_batch_size"] <= MOST_ROWS, "a batch that cannot fit has run")
    if rig.device == "cuda" and rig.is_full_size:
        # Here memory runs out inside a network, while other streams are at work.
        with report.check("BERT under a cap") as figures:
            share = CAP_BYTES / torch.cuda.get_device_properties(0).total_memory
            cap = f"per_process_memory_fraction:{share:.6f}"
            with Session(rig, PYTORCH_ALLOC_CONF=cap, PYTORCH_CUDA_ALLOC_CONF=cap) as session:
                outgrow(
                    session, f"embed(text, model => {bert}", inputs.texts(rig, 1024), 4, figures
                )


def run_kill(rig: Rig, report: Report) -> None:
    call = f"embed(text, model => {quoted(inputs.models(rig, 'bert')['bert'])})"
    source = inputs.texts(rig, rig.amount(gpu=4096, cpu=64, tiny=512))
    with report.check("the worker, in mid-job") as figures, Session(rig) as session:
        session.query(call, inputs.texts(rig, 24))
        worker = session.worker()
        before = processes.cpu_ticks(worker)
        expected = session.query(call, source)
        after = processes.cpu_ticks(worker)
        # The worker's own time tells how far the job is, however busy the machine.
        partway = after + max((after - before) // 4, 1)
        session.start(call, source)
        processes.comes_true(
            lambda: processes.cpu_ticks(worker) >= partway or session.has_finished(), rig.timeout
        )
        # Between batches it would be replaced with no retry. Stopped, it is soon given one.
        os.kill(worker, signal.SIGSTOP)
        time.sleep(1)
        was_in_time = not session.has_finished()
        os.kill(worker, signal.SIGKILL)
        result = session.finish()
        require(was_in_time, "the job ended before its worker could be killed")
        require_recovery(result, expected, figures)
        require(session.worker() != worker, "the worker was not replaced")
