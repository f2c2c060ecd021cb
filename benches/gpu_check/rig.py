"""What is being checked, and where."""

import os
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from .report import Failure


def cores() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Rig:
    program: Path
    worker: Path
    device: str
    is_full_size: bool
    folder: Path
    timeout: float

    def amount(self, *, gpu: int, cpu: int, tiny: int) -> int:
        """How much work to do: with full-size models on each device, and with tiny ones."""
        if not self.is_full_size:
            return tiny
        return gpu if self.device == "cuda" else cpu

    def environment(self) -> dict[str, str]:
        """In this the worker finds this Python's libtorch, if the one it was built on is absent."""
        torch = find_spec("torch")
        if torch is None or torch.origin is None:
            raise Failure("this Python has no PyTorch")
        folders = [str(Path(torch.origin).with_name("lib")), os.environ.get("LD_LIBRARY_PATH")]
        return os.environ | {
            "DJ_SQL_WORKER": str(self.worker),
            "HF_HUB_OFFLINE": "1",
            "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
        }

    def output_of(self, *command: str | Path) -> str:
        run = subprocess.run(
            command,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=self.timeout,
            check=False,
        )
        if run.returncode != 0:
            words = " ".join([Path(command[0]).name, *map(str, command[1:])])
            raise Failure(f"`{words}` ended with {run.returncode}: {run.stderr.strip()}")
        return run.stdout
