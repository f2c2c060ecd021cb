"""Keeps Data-Juicer from installing packages, as it does whenever it misses one."""

import importlib.metadata
import os
import re
import subprocess
from itertools import takewhile
from typing import Any

INSTALLERS = re.compile(r"(pip[\d.]*|uv|mim|conda|mamba|micromamba|setup\.py)")

# An operator may catch the exception, and go on to give results that it otherwise would not.
refused: list[ImportError] = []


def is_installed(requirement: str) -> bool:
    """In any version."""
    name = re.split(r"[\s@\[<>=!~;]", requirement.strip())[0]
    try:
        return bool(name and importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        return False


def require(*requirements: str) -> None:
    if missing := [it for it in requirements if not is_installed(it)]:
        names = ", ".join(missing)
        refused.append(ImportError(f"it needs {names}, and dj-sql installs no packages"))
        raise refused[-1]


def raise_if_refused() -> None:
    if refused:
        raise refused[0]


def is_superfluous(command: Any) -> bool:
    """Whether it would install only what is there, or uninstall. Raises if it would install more."""
    parts = command if isinstance(command, list | tuple) else str(command).split()
    words = [str(part) for part in parts]
    start = list(takewhile(lambda word: word not in ("install", "uninstall"), words))
    if start == words or not any(INSTALLERS.fullmatch(os.path.basename(it)) for it in start):
        return False
    order, *rest = words[len(start) :]
    if order == "install":
        require(*[it for it in rest if not it.startswith("-")] or [f"`{' '.join(words)}`"])
    return True


def forbid() -> None:
    """Call this before any operator is imported."""
    # For the installers that libraries call in ways of their own.
    os.environ.update(PIP_NO_INDEX="1", UV_OFFLINE="1", YOLO_AUTOINSTALL="false")

    # Some operators run pip themselves.
    start = subprocess.Popen.__init__

    def start_unless_installer(self: Any, args: Any, *more: Any, **options: Any) -> None:
        start(self, ["true"] if is_superfluous(args) else args, *more, **options)

    subprocess.Popen.__init__ = start_unless_installer  # type: ignore[method-assign]

    from data_juicer.utils.lazy_loader import LazyLoader

    LazyLoader._install_package = staticmethod(lambda requirement, *_, **__: require(requirement))
