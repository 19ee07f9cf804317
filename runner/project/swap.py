"""Replaces a function's code or a default in memory, which is far quicker than a new import."""

from __future__ import annotations
import __future__

import ast
import gc
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType
from typing import Any

from .identity import identity
from .imports import Files
from .watch.lines import LineTracer, nested_code

FRAME_OF = {
    identity(GeneratorType): "gi_frame",
    identity(CoroutineType): "cr_frame",
    identity(AsyncGeneratorType): "ag_frame",
}


class Swapper:
    def __init__(self, files: Files, tracer: LineTracer) -> None:
        self.files, self.tracer = files, tracer
        self.functions: dict[tuple[str, int, str], list[FunctionType]] = {}
        # Files with functions that were compiled from anything but their plain text.
        self.rewritten: set[str] = set()
        # The file and first line of each function that has a generator or a coroutine under way,
        # which would go on with the old code.
        self.under_way: set[tuple[str | None, int]] = set()

    def find_functions(self) -> None:
        modules = [code for codes in self.files.compiled.values() for code in codes]
        known = {*map(identity, (code for module in modules for code in nested_code(module)))}
        gc.unfreeze()
        for value in gc.get_objects():
            if (name := FRAME_OF.get(identity(type(value)))) and (frame := getattr(value, name)):
                file = self.files.relative(frame.f_code.co_filename)
                self.under_way.add((file, frame.f_code.co_firstlineno))
            elif type(value) is FunctionType and (
                file := self.files.relative(value.__code__.co_filename)
            ):
                code = value.__code__
                key = file, code.co_firstlineno, code.co_name
                self.functions.setdefault(key, []).append(value)
                if identity(code) not in known:
                    self.rewritten.add(file)

    def swap(self, swap: dict[str, Any]) -> None:
        """Raises if the result might differ from importing the changed file."""
        file = swap["file"]
        if file in self.rewritten:
            raise LookupError("the module was not loaded as it is written")
        if file not in self.files.compiled:
            return  # a test that imports it will find the change on disk
        if swap["kind"] == "default":
            self._swap_default(file, swap["line"], swap["parameter"], swap["value"])
        else:
            self._swap_code(file, swap["source"])

    def _refuse_if_under_way(self, file: str, first_lines: list[int]) -> None:
        if any((file, line) in self.under_way for line in first_lines):
            raise LookupError("the function has already been called, and has not finished")

    def _swap_default(self, file: str, line: int, parameter: str, source: str) -> None:
        functions = [
            function
            for (its_file, its_line, name), found in self.functions.items()
            if (its_file, its_line) == (file, line) and name != "<lambda>"
            for function in found
        ]
        self._refuse_if_under_way(file, [line])
        # There may be none, if a decorator has put something else in its place.
        [function] = functions
        value, code = ast.literal_eval(f"({source})"), function.__code__
        if parameter in (function.__kwdefaults__ or {}):
            function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), parameter: value}
            return
        defaults = [*(function.__defaults__ or ())]
        positional = code.co_varnames[: code.co_argcount]
        defaults[positional.index(parameter) - len(positional)] = value
        function.__defaults__ = tuple(defaults)

    def _swap_code(self, file: str, source: str) -> None:
        module = self.files.compiled[file][0]
        flags = module.co_flags & __future__.annotations.compiler_flag
        changed = compile(source, module.co_filename, "exec", flags, dont_inherit=True)
        self.tracer.include(changed)
        codes = [((file, it.co_firstlineno, it.co_name), it) for it in nested_code(changed)]
        self._refuse_if_under_way(file, [line for (_, line, _), _ in codes])
        live = [(key, code) for key, code in codes if key in self.functions]
        if not live or len(dict(live)) < len(live):
            raise LookupError("the function cannot be told apart")
        for key, code in live:
            for function in self.functions[key]:
                old = function.__code__
                if (old.co_freevars, old.co_flags) != (code.co_freevars, code.co_flags):
                    raise LookupError("the function has become one of another kind")
                function.__code__ = code
