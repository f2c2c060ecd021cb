"""Other processes, as /proc shows them."""

import os
import time
from collections.abc import Callable
from pathlib import Path


def status(process: int) -> list[str]:
    """The fields of proc_pid_stat(5) from the state on, or none once the process has gone."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def children(parent: int) -> list[int]:
    processes = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [process for process in processes if status(process)[1:2] == [str(parent)]]


def is_running(process: int) -> bool:
    """In a container, nothing may ever reap an orphan that has ended."""
    return status(process)[:1] not in ([], ["Z"])


def cpu_ticks(process: int) -> int:
    return sum(map(int, status(process)[11:13]))


def private_bytes(process: int) -> int:
    """Its resident memory, without mapped files."""
    if not is_running(process):
        return 0
    _, resident, shared, *_ = map(int, Path(f"/proc/{process}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True
