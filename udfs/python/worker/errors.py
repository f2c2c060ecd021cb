"""Who is to blame for an exception, and how it is told to the user."""

import linecache
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

MOST_CHARACTERS = 1000
OUT_OF_MEMORY = ("cuda out of memory", "cuda error: out of memory", "can't allocate memory")

# The starts of the file names of the code whose lines are shown. An earlier one is preferred.
own_code: list[str] = []


class Fatal(Exception):
    """No row can run. Its message is complete."""


class BadValue(Exception):
    """The user's code gave something that is of no use. Its message is complete."""


@dataclass
class Refusal:
    """Stands for a row that is rejected."""

    reason: str


def name_source(name: str, source: str) -> str:
    """The file name under which tracebacks can quote code that is in no file."""
    file = f"<{name}>"
    linecache.cache[file] = (len(source), None, [f"{it}\n" for it in source.split("\n")], file)
    own_code.append(file)
    return file


def chain(error: BaseException) -> Iterator[BaseException]:
    """The exception and those that it was raised from."""
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in seen:
        yield link
        seen.append(link)
        link = link.__cause__


def verdict(error: BaseException) -> str | None:
    """The engine's `RunError`, unless the rows are to blame."""
    for link in chain(error):
        text = str(link).lower() if isinstance(link, RuntimeError) else ""
        if isinstance(link, Fatal | ImportError):
            return "Fatal"
        if isinstance(link, MemoryError) or type(link).__name__ == "OutOfMemoryError":
            return "OutOfMemory"
        if any(words in text for words in OUT_OF_MEMORY):
            return "OutOfMemory"
        # After one of these, every call to CUDA in this process fails.
        if text.startswith("cuda error"):
            return "Crashed"
    return None


def place(error: BaseException) -> tuple[str, int | None, str | None] | None:
    for link in reversed(list(chain(error))):
        if isinstance(link, SyntaxError) and (link.filename or "").startswith(tuple(own_code)):
            return link.filename or "", link.lineno, link.text
        frames = traceback.extract_tb(link.__traceback__)
        for start in own_code:
            for frame in reversed(frames):
                if frame.filename.startswith(start):
                    return frame.filename, frame.lineno, frame.line
    return None


def describe(error: BaseException) -> str:
    """The exception, and the last line of the user's own that led to it."""
    if isinstance(error, Fatal | BadValue):
        text = str(error)
    else:
        message = error.msg if isinstance(error, SyntaxError) else str(error)
        text = f"{type(error).__name__}: {message[:MOST_CHARACTERS]}".removesuffix(": ")
    if found := place(error):
        file, number, line = found
        line = line or linecache.getline(file, number or 0)
        text += f" ({file}, line {number}: {line.strip()})"
    if any(isinstance(link, ImportError) for link in chain(error)):
        text += f"\nInstall it for {sys.executable}, or choose another Python with DJ_SQL_PYTHON."
    return text.encode(errors="backslashreplace").decode()


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result for one row, or a `Refusal`. A refusal among the arguments is passed on."""
    for argument in arguments:
        if isinstance(argument, Refusal):
            return argument
    try:
        return function(*arguments)
    except BaseException as error:
        if verdict(error):
            raise
        return Refusal(describe(error))
