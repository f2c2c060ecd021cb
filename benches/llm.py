#!/usr/bin/env python3
"""Measure how busy an LLM filter keeps a server, beside Data-Juicer.

    llm.py PROGRAM      PROGRAM is a release build

Run setup.sh first. The server is a mock on loopback, with 256 slots that each take 200 ms. Its own
clock says how busy they were from the first request to the last reply, so no start-up is counted.
Exits 1 if dj-sql keeps under 90% of them busy, or if its rerun sends a request.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from compare import HOME, NO_INSTALLS

SLOTS = 256
SECONDS = 0.2
TARGET = 0.9
CHOICE = {"message": {"role": "assistant", "content": "yes"}, "finish_reason": "stop"}
USAGE = {"prompt_tokens": 50, "completion_tokens": 1, "total_tokens": 51}
REPLY = json.dumps({"choices": [CHOICE], "usage": USAGE})


def response(status: str, body: str) -> bytes:
    head = f"HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


@dataclass
class Mock:
    """When it is full it queues, as vLLM does, or else `refuses`, as a hosted API does."""

    refuses: bool = False
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(SLOTS))
    starts: list[float] = field(default_factory=list)

    async def answer(self) -> bytes:
        if self.refuses and self.slots.locked():
            return response("429 Too Many Requests", "{}")
        async with self.slots:
            self.starts.append(time.perf_counter())
            await asyncio.sleep(SECONDS)
        return response("200 OK", REPLY)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                await reader.readexactly(int(length[1]) if length else 0)
                writer.write(await self.answer() if length else response("404 Not Found", "{}"))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def run(self, program: list[str], rows: int, port: int, folder: Path) -> float:
        """The share of its slots that were busy."""
        self.starts.clear()
        texts = (json.dumps({"text": f"Text number {row}. " * 20}) + "\n" for row in range(rows))
        (folder / "in.jsonl").write_text("".join(texts))
        paths = {"dataset_path": "in.jsonl", "export_path": "out/out.jsonl", "np": os.cpu_count()}
        steps = [{"llm_condition_filter": {"condition": "It has a number."}}]
        (folder / "recipe.yaml").write_text(json.dumps(paths | {"process": steps}))
        env = os.environ | NO_INSTALLS | {"HF_DATASETS_CACHE": str(folder)}
        env |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": "dummy"}
        env |= {"DJ_SQL_LLM_CACHE": str(folder / "cache")}
        process = await asyncio.create_subprocess_exec(
            *program, "--config", "recipe.yaml", cwd=folder, env=env, stderr=asyncio.subprocess.PIPE
        )
        _, said = await process.communicate()
        if process.returncode != 0 or (folder / "out/out.jsonl").read_text().count("\n") != rows:
            raise SystemExit(f"{program[0]} has not kept all rows: {said[-500:]!r}")
        span = self.starts[-1] - self.starts[0] + SECONDS if self.starts else 1
        return round(len(self.starts) * SECONDS / (span * SLOTS), 3)


async def main(program: str) -> int:
    mock = Mock()
    server = await asyncio.start_server(mock.serve, "127.0.0.1", 0, backlog=4096)
    port, ours = server.sockets[0].getsockname()[1], [program, "process"]
    peer = [str(HOME / "data-juicer" / "bin" / "dj-process")]
    result: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        result["data-juicer busy"] = await mock.run(peer, 100, port, Path(folder))
    for name, mock.refuses in (("queueing", False), ("refusing", True)):
        with tempfile.TemporaryDirectory() as folder:
            result[f"busy, {name}"] = await mock.run(ours, 30_000, port, Path(folder))
            started = time.perf_counter()
            await mock.run(ours, 30_000, port, Path(folder))
            result["rerun seconds"] = round(time.perf_counter() - started, 1)
            result["rerun requests"] = result.get("rerun requests", 0) + len(mock.starts)
    print(json.dumps(result | {"target": TARGET}))
    least = min(result["busy, queueing"], result["busy, refusing"])
    return int(least < TARGET or result["rerun requests"] > 0)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    sys.exit(asyncio.run(main(str(Path(sys.argv[1]).resolve()))))
