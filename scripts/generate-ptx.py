"""Compile the MinHash kernel in udfs/hash/src/cuda to the PTX that is checked in beside it.

It needs no GPU and no toolkit, only pip:

    python scripts/generate-ptx.py

A driver refuses PTX from a newer compiler than its own, and compiles old PTX for any newer card. So
this takes the oldest compiler of CUDA 12 and the oldest architecture that it knows.
"""

import ctypes
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "udfs/hash/src/cuda/minhash.cu"
COMPILER = "nvidia-cuda-nvrtc-cu12==12.0.76"
OLDEST = "compute_50"
RECENT = "sm_90"


def install_compiler(folder: Path) -> ctypes.CDLL:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    options = ["--no-deps", "--only-binary", ":all:", "--target", str(folder)]
    subprocess.run([*pip, *options, COMPILER], check=True)
    libraries = folder / "nvidia/cuda_nvrtc/lib"
    # The compiler asks for this one by name alone, so it must be loaded already.
    ctypes.CDLL(str(libraries / "libnvrtc-builtins.so.12.0"))
    return ctypes.CDLL(str(libraries / "libnvrtc.so.12"))


def result(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    if nvrtc[f"nvrtcGet{kind}Size"](program, ctypes.byref(size)) or not size.value:
        sys.exit(f"the compiler made no {kind}")
    buffer = ctypes.create_string_buffer(size.value)
    if nvrtc[f"nvrtcGet{kind}"](program, buffer):
        sys.exit(f"could not read the compiler's {kind}")
    return buffer.raw.rstrip(b"\0")


def build(nvrtc: ctypes.CDLL, source: bytes, architecture: str, kind: str) -> bytes:
    program = ctypes.c_void_p()
    if nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, SOURCE.name.encode(), 0, None, None):
        sys.exit("the compiler did not start")
    options = (ctypes.c_char_p * 1)(f"--gpu-architecture={architecture}".encode())
    if nvrtc.nvrtcCompileProgram(program, len(options), options):
        sys.exit(result(nvrtc, program, "ProgramLog").decode())
    return result(nvrtc, program, kind)


def main() -> None:
    source = SOURCE.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        nvrtc = install_compiler(Path(folder))
        ptx = build(nvrtc, source, OLDEST, "PTX").decode()
        machine_code = build(nvrtc, source, RECENT, "CUBIN")
    head = (
        "// Written by scripts/generate-ptx.py. Do not edit.\n"
        f"// SHA-1 of {SOURCE.name}: {hashlib.sha1(source).hexdigest()}\n"
    )
    SOURCE.with_suffix(".ptx").write_text(f"{head}{ptx.rstrip()}\n", encoding="ascii")
    print(f"Wrote PTX for {OLDEST}. For {RECENT} the source assembles to {len(machine_code)} bytes.")


if __name__ == "__main__":
    main()
