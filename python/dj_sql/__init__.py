"""Curates training data with SQL: Data-Juicer's operators on Arrow and DataFusion."""

import json
import logging
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, final

from . import _native
from ._native import Error

__all__ = ["Error", "Result", "recipe", "sql"]
__version__: str = _native.VERSION

_MOST_THREADS = 4096
_log = logging.getLogger(__name__)


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


@final
class Result:
    """The rows of a job that has ended, in memory. They can be read any number of times.

    Pass it to `pyarrow.table`, `pandas.DataFrame.from_arrow` or `polars.DataFrame`, name it in a
    DuckDB query, or give it to another job.
    """

    def __init__(self, _rows: _native.Rows, _summary: str | None) -> None:
        self._rows = _rows
        self._summary: dict[str, Any] | None = None if _summary is None else json.loads(_summary)

    @property
    def summary(self) -> dict[str, Any] | None:
        """The accounts of the last job, as in `summary.json`. None if no statement ran one."""
        return self._summary

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """A new stream of all the rows. Casting to `requested_schema` is left to the caller."""
        return self._rows.stream()

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<dj_sql.Result: {len(self)} rows of {self._rows.columns()}>"


def sql(
    query: str,
    /,
    *,
    tables: Mapping[str, _ArrowStream] | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    cluster: str | None = None,
) -> Result:
    """Runs the statements in `query`, and gives the rows of the last.

    Args:
        tables: Data by the name that the query knows it under: anything with `__arrow_c_stream__`.
        threads: The default is one for each available core.
        memory_limit: Bytes, or a size such as "2G". It does not count `tables` or the result.
        cluster: A scheduler's address, `df://HOST:PORT`.

    Raises:
        Error: A statement has failed. Rows that are only rejected give a `RuntimeWarning`.
    """
    if not isinstance(query, str):
        raise TypeError(f"the query must be a str, not {type(query).__name__}")
    if not isinstance(tables, Mapping | None):
        raise TypeError("tables must map names to data, as in tables={'docs': docs}")
    return _run(query, tables or {}, threads, memory_limit, cluster)


def recipe(
    path: str | os.PathLike[str],
    /,
    data: _ArrowStream | None = None,
    *,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    cluster: str | None = None,
) -> Result:
    """Gives the rows that a Data-Juicer recipe keeps of `data`, or else of its own data set.

    Its `export_path` is not written. The other arguments, and failures, are as for `sql`.
    """
    file = Path(path).expanduser()
    if data is None:
        return _run(file, {}, threads, memory_limit, cluster)
    quoted = str(file).replace("'", "''")
    query = f"SELECT * FROM recipe('{quoted}', data)"
    return _run(query, {"data": data}, threads, memory_limit, cluster)


class _Listener:
    def __init__(self) -> None:
        self.rejections: list[str] = []

    def notice(self, text: str) -> None:
        _log.warning("%s", text)

    def downloaded(self, name: str) -> None:
        _log.info("downloaded %s", name)

    def rejected(self, text: str) -> None:
        self.rejections.append(text)


def _run(
    work: str | Path,
    tables: Mapping[str, _ArrowStream],
    threads: int | None,
    memory_limit: int | str | None,
    cluster: str | None,
) -> Result:
    if threads is not None and not 1 <= threads <= _MOST_THREADS:
        raise ValueError(f"threads: expected 1 to {_MOST_THREADS}, found {threads}")
    limit = None if memory_limit is None else str(memory_limit)
    listener = _Listener()
    try:
        return Result(*_native.run(work, list(tables.items()), threads, limit, cluster, listener))
    finally:
        # Not sooner, or a filter that makes warnings errors would stop a script halfway.
        for text in listener.rejections:
            warnings.warn(text, RuntimeWarning, stacklevel=3)
