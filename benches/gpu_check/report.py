"""The results, which are printed and saved as they come, so that a run cut short leaves them."""

import json
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Figures = dict[str, Any]


class Failure(Exception):
    """What was checked is not so."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, Failure) else "".join(traceback.format_exception(error))


def rounded(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value


class Report:
    def __init__(self, path: Path | None, device: str, size: str) -> None:
        self.path = path
        self.heading = {"device": device, "size": size}
        self.checks: list[Figures] = []
        self.seconds: dict[str, float] = {}
        self.current = ""
        self.save(is_finished=False)

    @contextmanager
    def section(self, name: str) -> Iterator[None]:
        """A failure outside its checks ends this section, but not the run."""
        self.current, started = name, time.monotonic()
        try:
            yield
        except Exception as error:  # noqa: BLE001
            self.record("setting up", {}, explain(error))
        self.seconds[name] = round(time.monotonic() - started, 1)

    @contextmanager
    def check(self, name: str) -> Iterator[Figures]:
        """It passes unless the block raises. The block fills in what it measures."""
        figures: Figures = {}
        try:
            yield figures
        except Exception as error:  # noqa: BLE001
            self.record(name, figures, explain(error))
        else:
            self.record(name, figures, None)

    def record(self, name: str, figures: Figures, problem: str | None) -> None:
        figures = {key: rounded(value) for key, value in figures.items()}
        self.checks.append(
            {"section": self.current, "name": name, "problem": problem, "figures": figures}
        )
        shown = " ".join(f"{key}={value}" for key, value in figures.items())
        print(
            f"{'ok  ' if problem is None else 'FAIL'} {self.current}: {name}  {shown}", flush=True
        )
        for line in (problem or "").splitlines():
            print(f"       {line}", flush=True)
        self.save(is_finished=False)

    def failures(self) -> int:
        return sum(check["problem"] is not None for check in self.checks)

    def save(self, is_finished: bool) -> None:
        if self.path:
            outcome = {"passed": is_finished and not self.failures(), "seconds": self.seconds}
            self.path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(self.heading | outcome | {"checks": self.checks}, indent=2)
            self.path.write_text(text + "\n")

    def finish(self) -> int:
        """Gives the exit code."""
        self.save(is_finished=True)
        seconds = sum(self.seconds.values())
        print(f"{self.failures()} of {len(self.checks)} checks failed, in {seconds:.0f} s")
        return int(self.failures() > 0)
