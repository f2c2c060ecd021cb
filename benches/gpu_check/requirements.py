"""Whether the programs can run on this machine at all."""

import platform
import re
from importlib import metadata

from .report import Failure, Report, require
from .rig import Rig, cores

# libtorch's C++ interface changes with every minor version.
TORCH = "2.11"
PACKAGES = ["torch", "transformers", "tokenizers", "safetensors", "numpy", "pillow"]


def explain_loader(problem: str) -> str:
    """The loader's own words for an old system library do not say what to do."""
    for symbol, library in {"GLIBC": "glibc", "GLIBCXX": "libstdc++"}.items():
        if wanted := re.findall(rf"`{symbol}_([\d.]+)' not found", problem):
            newest = max(wanted, key=lambda version: [int(part) for part in version.split(".")])
            return (
                f"this machine's {library} is too old: the programs need {symbol}_{newest}. "
                "Make the bundle on a system that is no newer than this one."
            )
    return problem


def run(rig: Rig, report: Report) -> None:
    with report.check("packages") as figures:
        figures["python"] = platform.python_version()
        for name in PACKAGES:
            try:
                figures[name] = metadata.version(name)
            except metadata.PackageNotFoundError:
                raise Failure(f"this Python has no {name}; it needs {PACKAGES}") from None
        is_right = figures["torch"].startswith(f"{TORCH}.")
        require(is_right, f"the worker needs PyTorch {TORCH}, but this is {figures['torch']}")
    with report.check("programs") as figures:
        figures |= {"libc": "-".join(platform.libc_ver()), "cores": cores()}
        try:
            figures["version"] = rig.output_of(rig.program, "--version").split()[-1]
            rig.output_of(rig.worker, "--self-test", "cpu")
        except Failure as failure:
            raise Failure(explain_loader(str(failure))) from None
