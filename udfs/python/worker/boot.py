"""Runs first, as `__main__`: takes the pipes, greets the engine, and loads the other modules.

Any Python 3 must get as far as saying that it is too old.
"""

import os
import sys
import types

VERSION = 1
PACKAGE = "dj_sql_worker"


def greeting() -> str:
    if sys.hexversion < 0x030A0000:
        return "is Python " + sys.version.split()[0] + "."
    try:
        import pyarrow  # noqa: F401
    except ImportError as error:
        return "cannot import pyarrow: " + " ".join(str(error).split())
    return "protocol " + str(VERSION)


def main(sources: "dict[str, str]") -> None:
    # Whatever the user's code or its libraries print or read, it is not the stream.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    answer = greeting()
    replies.write(("dj-sql python: " + answer + "\n").encode())
    replies.flush()
    if not answer.startswith("protocol"):
        return

    del sources["boot"]
    sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    for name, source in sources.items():
        module = types.ModuleType(PACKAGE + "." + name)
        module.__package__ = PACKAGE
        sys.modules[module.__name__] = module
        exec(compile(source, "<dj-sql>/" + name + ".py", "exec"), module.__dict__)
    sys.modules[PACKAGE + ".serve"].serve(requests, replies)


if __name__ == "__main__":
    main(globals()["SOURCES"])
