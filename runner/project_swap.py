"""Replaces a function's code in memory, which is far quicker than importing the project again."""

from __future__ import annotations
import __future__

import gc
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .project_imports import Files


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


class Swapper:
    def __init__(self, files: Files) -> None:
        self.functions: dict[tuple[str, int, str], list[FunctionType]] = {}
        self.examples: dict[str, CodeType] = {}
        for value in gc.get_objects():
            if type(value) is FunctionType and (file := files.relative(value.__code__.co_filename)):
                code = self.examples[file] = value.__code__
                self.functions.setdefault((file, code.co_firstlineno, code.co_name), []).append(
                    value
                )

    def swap(self, file: str, source: str) -> None:
        """Raises if the result might differ from importing the changed file."""
        example = self.examples[file]
        flags = example.co_flags & __future__.annotations.compiler_flag
        codes = [*_nested(compile(source, example.co_filename, "exec", flags, dont_inherit=True))]
        keys = [(file, code.co_firstlineno, code.co_name) for code in codes]
        live = [(key, code) for key, code in zip(keys, codes) if key in self.functions]
        if not live or len(dict(live)) < len(live):
            raise LookupError("the function cannot be told apart")
        for key, code in live:
            for function in self.functions[key]:
                if function.__code__.co_freevars != code.co_freevars:
                    raise LookupError("the function's closure differs")
                function.__code__ = code
