"""Answers the engine's requests, one at a time, until its pipe closes."""

import gc
import json
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, Protocol

import pyarrow as pa

from .bridge import Bridge
from .columns import to_batch, to_rows
from .errors import describe, verdict
from .function import Function
from .mappers import FileMapper, LambdaMapper


class Task(Protocol):
    """Making one checks what can be checked without running the user's code."""

    def load(self, setting: dict[str, Any], /) -> None: ...

    def run(self, names: list[str], rows: list[Any], folders: list[bytes | None], /) -> list[Any]:
        """A value or a `Refusal` for each row, which may itself be a refusal."""


TASKS: dict[str, Callable[[dict[str, Any]], Task]] = {
    "python": Function,
    "python_lambda_mapper": LambdaMapper,
    "python_file_mapper": FileMapper,
    "data_juicer": Bridge,
}


class Server:
    task: Task
    outputs: pa.Schema

    def answer(self, request: dict[str, Any], stream: bytes) -> bytes:
        order = request["order"]
        if order in ("check", "load"):
            self.task = TASKS[request["operator"]](request["arguments"])
        if order == "load":
            self.outputs = pa.ipc.open_stream(stream).schema
            self.task.load(request)
        return self.run(stream) if order == "run" else b""

    def run(self, stream: bytes) -> bytes:
        rows, folders = pa.ipc.open_stream(stream).read_next_batch().columns
        names = [field.name for field in rows.type]
        results = self.task.run(names, to_rows(rows), folders.to_pylist())
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.outputs) as writer:
            writer.write_batch(to_batch(results, self.outputs))
        return bytes(sink.getvalue())


def read_part(pipe: BinaryIO) -> bytes:
    length = pipe.read(8)
    if len(length) < 8:
        sys.exit()
    return pipe.read(int.from_bytes(length, "little"))


def free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    server = Server()
    while True:
        request, stream = json.loads(read_part(requests)), read_part(requests)
        failure = None
        try:
            stream = server.answer(request, stream)
        except BaseException as error:
            otherwise = "Batch" if request["order"] == "run" else "Fatal"
            failure, stream = {verdict(error) or otherwise: describe(error)}, b""
        # Only now has the exception let go of its frames' tensors.
        if failure and "OutOfMemory" in failure:
            free_memory()
        for part in json.dumps(failure).encode(), stream:
            replies.write(len(part).to_bytes(8, "little"))
            replies.write(part)
        replies.flush()
