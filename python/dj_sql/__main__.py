"""The `dj-sql` command."""

import signal
import sys
from typing import NoReturn

from . import _native


def main() -> NoReturn:
    # Python's handler only sets a flag, which nothing would look at before the program has its own.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _native.main(["dj-sql", *sys.argv[1:]])


if __name__ == "__main__":
    main()
