"""A running dj-sql, which keeps its worker and its models from one query to the next."""

import json
import os
import select
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from . import processes
from .report import Failure, Figures, require
from .rig import Rig

# This prints one line and leaves the summary alone, so it marks the end of a query.
MARKER = "\\ops embed"


def quoted(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


@dataclass(frozen=True)
class Result:
    values: list[Any]
    # The model's entry in the summary's `devices`.
    usage: Figures
    seconds: float


class Session:
    """It sees only the first GPU, so that there is one worker, and one card to measure."""

    def __init__(self, rig: Rig, device: str | None = None, **variables: str) -> None:
        self.device, self.timeout = device or rig.device, rig.timeout
        folder = Path(tempfile.mkdtemp(dir=rig.folder))
        self.output, self.summary = folder / "out.jsonl", folder / "summary.json"
        self.log = folder / "stderr"
        self.log_start, self.rows, self.started = 0, 0, 0.0
        first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        with self.log.open("wb") as log:
            self.engine = subprocess.Popen(
                [rig.program, "--format", "jsonl", "--summary", self.summary],
                env=rig.environment() | {"CUDA_VISIBLE_DEVICES": first_gpu} | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        self.statements = cast(IO[bytes], self.engine.stdin)
        self.replies = cast(IO[bytes], self.engine.stdout)
        self.send(f"SET dj.accelerator = '{self.device}';\nSET dj.skip_op_error = false;")

    def __enter__(self) -> "Session":  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.statements.close()
        with suppress(subprocess.TimeoutExpired):
            self.engine.wait(10)
        self.kill()
        self.replies.close()

    def kill(self) -> None:
        self.engine.kill()
        self.engine.wait()

    def send(self, lines: str) -> None:
        # If the engine has ended, `finish` says so, with its last words.
        with suppress(BrokenPipeError):
            self.statements.write(f"{lines}\n".encode())

    def start(self, call: str, source: Path) -> None:
        """Begins to compute `call` for each row of `source`, whose ids count from 0."""
        self.output.unlink(missing_ok=True)
        self.summary.unlink(missing_ok=True)
        self.log_start, self.rows = self.log.stat().st_size, source.read_bytes().count(b"\n")
        query = f"SELECT id, {call} AS value FROM {quoted(source)}"
        self.started = time.perf_counter()
        self.send(f"COPY ({query}) TO {quoted(self.output)};\n{MARKER}")

    def has_finished(self, within: float = 0) -> bool:
        return bool(select.select([self.replies], [], [], within)[0])

    def finish(self) -> Result:
        """Fails unless every row came, in order, from the device that was asked for."""
        if not self.has_finished(within=self.timeout):
            self.kill()
            raise Failure(f"the query did not end in {self.timeout:.0f} s")
        seconds = time.perf_counter() - self.started
        if not (self.replies.readline() and self.output.exists() and self.summary.exists()):
            said = self.log.read_bytes()[self.log_start :].decode(errors="replace").strip()
            raise Failure(said[-1500:] or f"dj-sql ended with {self.engine.poll()}")
        rows = [json.loads(line) for line in self.output.read_text().splitlines()]
        is_in_order = [row["id"] for row in rows] == list(range(self.rows))
        require(is_in_order, f"the {len(rows)} rows that came are not the {self.rows}, in order")
        steps = json.loads(self.summary.read_text())["steps"]
        usages = [usage for step in steps for usage in step.get("devices", [])]
        used = [usage["device"].split(":")[0] for usage in usages]
        require(used == [self.device], f"the model ran on {used}, and not on {self.device}")
        return Result([row["value"] for row in rows], usages[0], seconds)

    def query(self, call: str, source: Path) -> Result:
        self.start(call, source)
        return self.finish()

    def worker(self) -> int:
        children = processes.children(self.engine.pid)
        require(len(children) == 1, f"dj-sql has {len(children)} child processes, and not one")
        return children[0]
