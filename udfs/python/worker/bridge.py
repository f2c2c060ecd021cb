"""Runs one of Data-Juicer's operators as its executor would, but lets its exceptions out."""

import difflib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from .calls import Batched, Row, Step, map_batch, map_row, singly, to_columns
from .errors import BadValue, Fatal, own_code
from .installs import forbid, raise_if_refused
from .rows import MEDIA_KEYS, RowTask

PRODUCED = "DJ_PRODUCED_DATA_DIR"
# The keys of a recipe that each operator gets as arguments.
INHERITED = ("text_key", *MEDIA_KEYS, "image_bytes_key", "work_dir")
TOKENS = ("image", "audio", "video", "eoc")
WHOLE_DATA_SET = ("index_key", "stats_export_path")


class Bridge(RowTask):
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.name: str = arguments["op"]
        self.arguments: dict[str, Any] = arguments["arguments"]
        self.config = {key: it for key, it in arguments["config"].items() if it is not None}
        paths = arguments["custom_operator_paths"]
        self.paths = [os.path.abspath(it) for it in ([paths] if isinstance(paths, str) else paths)]
        own_code.extend(self.paths)
        if importlib.util.find_spec("data_juicer") is None:
            raise Fatal(
                f"it runs in Data-Juicer, which {sys.executable} does not have.\n"
                "Run `pip install py-data-juicer==1.6.1 ray`, or choose another Python with "
                "DJ_SQL_PYTHON."
            )
        for name in WHOLE_DATA_SET:
            if self.arguments.get(name) is not None:
                raise Fatal(f"`{name}` needs the whole data set, and the bridge runs on batches")

    def load(self, setting: dict[str, Any]) -> None:
        forbid()
        self.configure(setting)
        kind = self.find()
        inherited = {key: self.config[key] for key in INHERITED if key in self.config}
        arguments = inherited | self.arguments | {"skip_op_error": False}
        if setting["device"] == "cuda":
            arguments["accelerator"] = "cuda"
        if setting["is_trial"] and arguments.get("save_dir"):
            arguments["save_dir"] = setting["folder"]
        op = kind(**arguments)
        self.media = {getattr(op, key) for key in MEDIA_KEYS}
        self.needs = needed_columns(op)
        self.step = step_of(op)
        raise_if_refused()

    def run(self, names: list[str], rows: list[Any], folders: list[bytes | None]) -> list[Any]:
        try:
            return super().run(names, rows, folders)
        finally:
            raise_if_refused()

    def configure(self, setting: dict[str, Any]) -> None:
        from data_juicer.utils.mm_utils import SpecialTokens
        from loguru import logger

        logger.remove()
        logger.add(sys.stderr, level="WARNING", format=f"{self.name}: {{message}}")
        for token in TOKENS:
            if (key := f"{token}_special_token") in self.config:
                setattr(SpecialTokens, token, self.config[key])
        # New files go where those of the native operators do.
        if setting["folder"] is not None:
            os.environ[PRODUCED] = setting["folder"]

    def find(self) -> Any:
        """The operator's class, once its arguments are checked."""
        from data_juicer import ops
        from data_juicer.config.config import load_custom_operators
        from data_juicer.core import preflight

        try:
            load_custom_operators(self.paths)
        except RuntimeError as error:
            # This one only wraps the user's, which has the line.
            raise (error.__context__ or error) from None
        kind = ops.OPERATORS.modules.get(self.name)
        if kind is None:
            near = difflib.get_close_matches(self.name, ops.OPERATORS.modules, 1)
            advice = f"Did you mean `{near[0]}`?" if near else "Check `custom_operator_paths`."
            raise Fatal(f"Data-Juicer has no operator `{self.name}`. {advice}")
        bases = [it for it in (ops.Mapper, ops.Filter, ops.Aggregator) if issubclass(kind, it)]
        if not bases or kind.run is not bases[0].run or "default" not in kind._supported_exec_modes:
            raise Fatal("it needs the whole data set at once, and the bridge runs on batches")
        own_code.append(inspect.getfile(kind))
        try:
            preflight.pre_instantiation_check([{self.name: self.arguments}])
        except preflight.PipelineConfigError as error:
            raise Fatal("\n".join(map(str, error.errors))) from None
        return kind


def needed_columns(op: Any) -> tuple[str, ...]:
    from data_juicer import ops

    is_needed = {
        "__dj__meta__": op._name in ops.TAGGING_OPS.modules,
        "__dj__stats__": isinstance(op, ops.Filter)
        and op._name not in ops.NON_STATS_FILTERS.modules,
        "__dj__batch_meta__": isinstance(op, ops.Aggregator),
    }
    return tuple(name for name in is_needed if is_needed[name])


def step_of(op: Any) -> Step:
    from data_juicer import ops
    from data_juicer.core.data.dj_dataset import NestedQueryDict

    # The process sees one GPU.
    rank = [0] if op.use_cuda() else []

    def on_row(method: Callable[..., Any], row: Row) -> Row:
        return map_row(lambda it: method(it, *rank), row)

    def on_batch(method: Callable[..., Any], batch: Row) -> Row:
        return map_batch(lambda it: method(it, *rank), NestedQueryDict(batch))

    def filter_row(row: Row) -> list[Row]:
        row = on_row(op.compute_stats_single, row)
        return [row] if op.process_single(dict(row)) else []

    measure = Batched(lambda batch: on_batch(op.compute_stats_batched, batch))

    def filter_batch(rows: list[Row]) -> list[Any]:
        results = measure(rows)
        measured = [row for it in results if isinstance(it, list) for row in it]
        keeps = list(op.process_batched(NestedQueryDict(to_columns(measured)))) if measured else []
        if len(keeps) != len(measured):
            raise BadValue(f"it gave {len(keeps)} decisions for {len(measured)} rows")
        keep = iter(keeps)
        return [[row for row in it if next(keep)] if isinstance(it, list) else it for it in results]

    if isinstance(op, ops.Filter):
        return filter_batch if op.is_batched_op() else singly(filter_row)
    if isinstance(op, ops.Mapper) and op.is_batched_op():
        return Batched(lambda batch: on_batch(op.process_batched, batch))
    return singly(lambda row: [on_row(op.process_single, row)])
