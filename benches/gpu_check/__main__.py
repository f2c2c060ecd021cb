"""Checks dj-sql's models on a device, and times them beside PyTorch. It needs no network.

Exits 1 if a check fails. A missed speed goal is reported, and is not a failure. Its files, about
8 GB at full size, go under TMPDIR and are removed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from . import agreement, devices, faults, memory, minhash, requirements, speed
from .report import Report
from .rig import Rig

SECTIONS = {
    "devices": devices.run,
    "agreement": agreement.run,
    "minhash": minhash.run,
    "out-of-memory": faults.run_out_of_memory,
    "kill": faults.run_kill,
    "memory": memory.run,
    "speed": speed.run,
}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"by default all of: {', '.join(SECTIONS)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--size", choices=["full", "tiny"], default="full", help="of the models")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write the results as JSON")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one query")
    parser.add_argument("--program", type=Path, required=True, help="dj-sql")
    parser.add_argument("--worker", type=Path, required=True, help="dj-sql-torch")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"there is no section {min(unknown)!r}; there are: {', '.join(SECTIONS)}")
    return arguments


def main() -> int:
    arguments = read_arguments()
    report = Report(arguments.report, arguments.device, arguments.size)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        rig = Rig(
            program=arguments.program.absolute(),
            worker=arguments.worker.absolute(),
            device=arguments.device,
            is_full_size=arguments.size == "full",
            folder=Path(folder),
            timeout=arguments.timeout,
        )
        with report.section("requirements"):
            requirements.run(rig, report)
        if not report.failures():
            for name in arguments.sections or SECTIONS:
                with report.section(name):
                    SECTIONS[name](rig, report)
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
