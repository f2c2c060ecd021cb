#!/usr/bin/env python3
"""Time two executors of one thread beside a local run with two threads, and Data-Juicer on Ray.

    cluster.py PROGRAM [clean] [minhash] [ray]      PROGRAM is a release build

Run setup.sh first. It needs about 5 GB in TMPDIR, and `ray` needs unshare and ip. The two kinds of
run take turns. Exits 1 if their outputs differ, or the median ratio is over its target.
"""

from __future__ import annotations

import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from compare import CORPUS, HERE, HOME, NO_INSTALLS, SLOW, amount, write_prefix
from dedup_scale import long_texts, write_rows

LEAST_BYTES = 1 << 30
PAIRS = 5
# The recipe, and the most that the cluster may take of the local time.
JOBS = {"clean": ("clean", 1.3), "minhash": ("dedup_minhash", 1.6)}
# The files in which a deduplicator's phases hand on what they know.
SHUFFLED = ("rows", "keys", "ids", "found", "rulings")
# Ray listens on every address, so it gets a network of its own.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def write_input(job: str, path: Path) -> None:
    """One file, which the cluster has to cut. Copies of the corpus would all be duplicates."""
    if job == "minhash":
        write_rows(long_texts(), lambda _, size: size >= LEAST_BYTES, path)
        return
    corpus = (CORPUS / "corpus.jsonl").read_bytes()
    with path.open("wb") as out:
        while out.tell() < LEAST_BYTES:
            out.write(corpus)


@contextmanager
def server(*words: str) -> Iterator[str]:
    """Gives the last word of its first message, which is the scheduler's address."""
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "w") as out:
        process = subprocess.Popen(words, stderr=out)
        try:
            while not (text := Path(log.name).read_text()).endswith("\n"):
                time.sleep(0.05)
            yield text.splitlines()[0].split()[-1]
        finally:
            process.terminate()
            process.wait()


def seconds(command: list[str], output: Path) -> float:
    shutil.rmtree(output.parent, ignore_errors=True)
    os.sync()
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def shuffled_bytes(command: list[str], output: Path) -> Counter[str]:
    """By kind of file. They are removed at the job's end, so they are watched while it runs."""
    sizes: dict[Path, int] = {}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):
                sizes |= {it: it.stat().st_size for it in output.parent.glob("*.run/*.cluster/*/*")}
            time.sleep(0.1)
    kinds: Counter[str] = Counter()
    for path, size in sizes.items():
        kinds[path.name] += size
    return Counter({kind: kinds[kind] for kind in SHUFFLED})


def compare(program: str, url: str, job: str, folder: Path) -> bool:
    (recipe, target), source = JOBS[job], folder / "in.jsonl"
    write_input(job, source)
    outputs = [folder / name / "out.jsonl" for name in ("local", "cluster")]
    start = [program, "process", "--config", str(HERE / "recipes" / f"{recipe}.yaml")]
    start += ["--dataset_path", str(source), "--export_path"]
    local = [*start, str(outputs[0]), "--threads", "2"]
    remote = [*start, str(outputs[1]), "--cluster", url]
    kinds = shuffled_bytes(remote, outputs[1])
    times = [(seconds(local, outputs[0]), seconds(remote, outputs[1])) for _ in range(PAIRS)]
    ledgers = [it.with_name("_out.run") / "dropped.parquet" for it in outputs]
    is_same = all(filecmp.cmp(one, other, shallow=False) for one, other in (outputs, ledgers))
    rows = json.loads(ledgers[1].with_name("summary.json").read_text())["read"]
    ratios, size = sorted(there / here for here, there in times), source.stat().st_size
    result = {
        "job": job,
        "MB": round(size / 1e6),
        "rows": rows,
        "local seconds": round(statistics.median(it[0] for it in times), 2),
        "cluster seconds": round(statistics.median(it[1] for it in times), 2),
        "ratios": [round(ratio, 2) for ratio in ratios],
        "target": target,
        "shuffled bytes a row": {kind: round(count / rows, 1) for kind, count in kinds.items()},
        "same output and ledger": is_same,
    }
    print(json.dumps(result), flush=True)
    return is_same and statistics.median(ratios) <= target


def ray_seconds(recipe: str, source: Path) -> float:
    text = (HERE / "recipes" / f"{recipe}.yaml").read_text()
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "recipe.yaml")
        config.write_text(text.replace("document_minhash_", "ray_bts_minhash_"))
        words = [str(HOME / "data-juicer" / "bin" / "dj-process"), "--config", str(config)]
        words += ["--dataset_path", str(source), "--export_path", f"{scratch}/out/out.jsonl"]
        words += ["--executor_type", "ray", "--ray_address", "local"]
        env = {**os.environ, **NO_INSTALLS, "RAY_TMPDIR": scratch}
        started = time.perf_counter()
        run = subprocess.run([*ISOLATED, *words], env=env, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise SystemExit(f"{' '.join(words)} failed: {run.stderr[-1000:]}")
        return time.perf_counter() - started


def time_ray() -> None:
    """As the peers in compare.py: the extra input over the extra time, which leaves out its start."""
    write_prefix(SLOW[1])
    small, large = (CORPUS / name for name in SLOW)
    for job, (recipe, _) in JOBS.items():
        short, long = ray_seconds(recipe, small), ray_seconds(recipe, large)
        rate = (amount(large) - amount(small)) / (long - short)
        times = [round(short), round(long)]
        print(json.dumps({"job": job, "Ray's MB/s": round(rate, 2), "seconds": times}), flush=True)


def main() -> int:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= {*JOBS, "ray"}:
        raise SystemExit(__doc__)
    program, names = sys.argv[1], sys.argv[2:] or [*JOBS, "ray"]
    with ExitStack() as stack:
        url = stack.enter_context(server(program, "cluster", "scheduler", "--bind", "127.0.0.1:0"))
        for _ in range(2):
            stack.enter_context(server(program, "cluster", "executor", "--scheduler", url, "--threads", "1"))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        held = [compare(program, url, job, folder) for job in names if job in JOBS]
    if "ray" in names:
        time_ray()
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
