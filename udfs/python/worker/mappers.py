"""`python_lambda_mapper` and `python_file_mapper`."""

import ast
import inspect
import os
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .calls import Batched, map_batch, map_row, singly
from .errors import Fatal, name_source, own_code
from .function import new_module
from .rows import MEDIA_KEYS, RowTask


class Mapper(RowTask):
    """With no code, it changes nothing."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self.media = {arguments[key] for key in MEDIA_KEYS}
        self.code = self.compile()

    def compile(self) -> types.CodeType | None:
        raise NotImplementedError

    def define(self, code: types.CodeType, device: str) -> Callable[[Any], Any]:
        raise NotImplementedError

    def load(self, setting: dict[str, Any]) -> None:
        function = self.define(self.code, setting["device"]) if self.code else dict
        if self.arguments["batched"]:
            self.step = Batched(lambda batch: map_batch(function, batch))
        else:
            self.step = singly(lambda row: [map_row(function, row)])


class LambdaMapper(Mapper):
    def compile(self) -> types.CodeType | None:
        if not (source := self.arguments["lambda_str"].strip()):
            return None
        file = name_source("lambda_str", source)
        tree = ast.parse(source, file, "eval")
        if not isinstance(tree.body, ast.Lambda) or len(tree.body.args.args) != 1:
            raise Fatal("`lambda_str` must be a lambda with one parameter, the row")
        return compile(tree, file, "eval")

    def define(self, code: types.CodeType, device: str) -> Callable[[Any], Any]:
        function: Callable[[Any], Any] = eval(code, new_module("lambda", device).__dict__)
        return function


class FileMapper(Mapper):
    def compile(self) -> types.CodeType | None:
        if not self.arguments["file_path"]:
            return None
        path = os.path.abspath(self.arguments["file_path"])
        own_code.append(path)
        return compile(Path(path).read_bytes(), path, "exec")

    def define(self, code: types.CodeType, device: str) -> Callable[[Any], Any]:
        path, name = code.co_filename, self.arguments["function_name"]
        module = new_module(Path(path).stem, device)
        module.__file__ = path
        exec(code, module.__dict__)
        function: Callable[[Any], Any] | None = getattr(module, name, None)
        if not callable(function):
            raise Fatal(f"{path} has no function `{name}`. Set `function_name`.")
        try:
            inspect.signature(function).bind({})
        except TypeError:
            raise Fatal(f"`{name}` in {path} must take one argument, the row") from None
        return function
