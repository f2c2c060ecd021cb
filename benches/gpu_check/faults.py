"""Whether a job gives the same rows when memory runs out, or when its worker is killed."""

import os
import signal
import time
from pathlib import Path

from . import inputs, processes
from .closeness import TOLERANCES, require_close
from .report import Failure, Figures, Report, require
from .rig import Rig
from .session import Result, Session, quoted

# This holds BERT, and not its work on 256 long texts.
CAP_BYTES = 3 << 29


def greedy_call(rig: Rig, most_tokens: int) -> str:
    """An unfinished call of a model that asks for a petabyte if a batch has more tokens."""
    import torch

    class Greedy(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.most_tokens = most_tokens

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            size = 1 << 50 if input_ids.numel() > self.most_tokens else 1
            room = torch.empty([size], dtype=torch.uint8, device=input_ids.device)
            # Unused, the allocation would be optimised away.
            return (input_ids * attention_mask).sum(1) / attention_mask.sum(1) + room[:1].zero_()

    path, tokenizer = rig.folder / f"greedy-{most_tokens}.pt", inputs.models(rig, "bert")["bert"]
    torch.jit.script(Greedy()).save(str(path))
    return f"torchscript(text, model => {quoted(path)}, tokenizer => {quoted(tokenizer)}"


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

    with report.check("a model that asks for too much") as figures, Session(rig) as session:
        outgrow(session, greedy_call(rig, 512), inputs.texts(rig, 100), 1, figures)
    # Any error halves a batch. Only this shows that the allocator's is known for what it is.
    with report.check("a row that can never fit"), Session(rig) as session:
        try:
            session.query(f"{greedy_call(rig, 16)})", inputs.texts(rig, 1))
        except Failure as failure:
            require("alone does not fit" in str(failure), f"it fails otherwise: {failure}")
        else:
            raise Failure("the job did not fail")
    if rig.device == "cuda" and rig.is_full_size:
        # Here memory runs out inside a network, while other streams are at work.
        with report.check("BERT under a cap") as figures:
            bert = quoted(inputs.models(rig, "bert")["bert"])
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
