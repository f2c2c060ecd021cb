"""The bundle's entry point. Programs cannot run from inside an archive, so it unpacks itself."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        with zipfile.ZipFile(sys.argv[0]) as bundle:
            bundle.extractall(folder)
        program, worker = Path(folder, "dj-sql"), Path(folder, "dj-sql-torch")
        program.chmod(0o755)
        worker.chmod(0o755)
        command = [sys.executable, "-m", "gpu_check", f"--program={program}", f"--worker={worker}"]
        search = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        return subprocess.call([*command, *sys.argv[1:]], env=os.environ | {"PYTHONPATH": search})


if __name__ == "__main__":
    sys.exit(main())
