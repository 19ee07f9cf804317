"""Replaces a function's code in memory, which is far quicker than importing the project again."""

from __future__ import annotations
import __future__

import gc
from types import FunctionType

from .imports import Files
from .watch.lines import LineTracer, nested_code


class Swapper:
    def __init__(self, files: Files, tracer: LineTracer) -> None:
        self.files, self.tracer = files, tracer
        self.functions: dict[tuple[str, int, str], list[FunctionType]] = {}
        # Files with functions that were compiled from anything but their plain text.
        self.rewritten: set[str] = set()

    def find_functions(self) -> None:
        modules = [code for codes in self.files.compiled.values() for code in codes]
        known = {*map(id, (code for module in modules for code in nested_code(module)))}
        gc.unfreeze()
        for value in gc.get_objects():
            if type(value) is FunctionType and (
                file := self.files.relative(value.__code__.co_filename)
            ):
                code = value.__code__
                key = file, code.co_firstlineno, code.co_name
                self.functions.setdefault(key, []).append(value)
                if id(code) not in known:
                    self.rewritten.add(file)

    def swap(self, file: str, source: str) -> None:
        """Raises if the result might differ from importing the changed file."""
        if file in self.rewritten:
            raise LookupError("the module was not loaded as it is written")
        if file not in self.files.compiled:
            return  # a test that imports it will find the change on disk
        module = self.files.compiled[file][0]
        flags = module.co_flags & __future__.annotations.compiler_flag
        changed = compile(source, module.co_filename, "exec", flags, dont_inherit=True)
        self.tracer.include(changed)
        codes = [((file, it.co_firstlineno, it.co_name), it) for it in nested_code(changed)]
        live = [(key, code) for key, code in codes if key in self.functions]
        if not live or len(dict(live)) < len(live):
            raise LookupError("the function cannot be told apart")
        for key, code in live:
            for function in self.functions[key]:
                old = function.__code__
                if (old.co_freevars, old.co_flags) != (code.co_freevars, code.co_flags):
                    raise LookupError("the function has become one of another kind")
                function.__code__ = code
