"""Runs a snippet's tests on one mutant after another, in one process.

That saves a fork for each, and compiling the parts of the code that it leaves as they are. Each
mutant gets a new module. If one may have left a trace outside it, the batch ends there.
"""

from __future__ import annotations

import builtins
import gc
import sys

from ..common.channel import Channel
from .run import CODE_FILE, Snippet, run_plain_tests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from types import CodeType
    from typing import Any

FUTURE_ANNOTATIONS = 0x1000000


class Code:
    """The code under test, compiled one top-level piece at a time."""

    def __init__(self, pieces: list[dict[str, Any]]) -> None:
        self.flags = 0
        self.pieces: list[CodeType] = []
        for piece in pieces:
            self.pieces.append(self._compile(piece))
            self.flags |= self.pieces[-1].co_flags & FUTURE_ANNOTATIONS

    def with_mutant(self, mutant: dict[str, Any]) -> list[CodeType] | None:
        """`None` if the result might differ from compiling all of the mutated code."""
        index, changed = mutant["piece"], self._compile(mutant["source"])
        piece: CodeType | None = changed
        if line := mutant["function_line"]:
            function = _function_at(changed, line)
            piece = function and _with_function(self.pieces[index], function)
        return piece and [*self.pieces[:index], piece, *self.pieces[index + 1 :]]

    def _compile(self, source: dict[str, Any]) -> CodeType:
        text = "\n" * source["lines_above"] + source["text"]
        code: CodeType = compile(text, CODE_FILE, "exec", self.flags, dont_inherit=True)
        return code


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if type(constant) is type(code)]


def _function_at(code: CodeType, line: int) -> CodeType | None:
    """The outermost function that starts on `line`. Lambdas and comprehensions do not count."""
    for inner in _inner(code):
        is_function = inner.co_flags & 1 and not inner.co_name.startswith("<")
        if is_function and inner.co_firstlineno == line:
            return inner
        if not is_function and (found := _function_at(inner, line)):
            return found
    return None


def _with_function(code: CodeType, new: CodeType) -> CodeType | None:
    """A copy of `code` with `new` in place of the function that it was made from."""
    old = _function_at(code, new.co_firstlineno)
    # The code around a function hands it its closure, and knows it by its name.
    if old is None or (old.co_name, old.co_freevars) != (new.co_name, new.co_freevars):
        return None

    def replaced(constant: Any) -> Any:
        if constant is old:
            return new
        if type(constant) is type(code) and _function_at(constant, new.co_firstlineno) is old:
            return constant.replace(co_consts=tuple(map(replaced, constant.co_consts)))
        return constant

    return replaced(code)  # type: ignore[no-any-return]


class Libraries:
    """What the built-ins and the imported modules hold: their names, classes and containers."""

    def __init__(self, packages: Iterable[str]) -> None:
        modules = [it for name, it in sys.modules.items() if name.partition(".")[0] in packages]
        self.modules = dict(sys.modules)
        self.finders = [*sys.meta_path]
        holders: list[Any] = [vars(builtins)]
        for module in modules:
            holders += vars(module), *self._holders_in(vars(module))
        self.holders = holders
        self.contents = [holder.copy() for holder in holders]

    @staticmethod
    def _holders_in(namespace: Mapping[str, object]) -> Iterable[object]:
        for name, value in namespace.items():
            if isinstance(value, type):
                yield vars(value)
            elif type(value) in (dict, list, set) and not name.startswith("_"):
                yield value

    def forget(self, aliases: list[str]) -> None:
        """Undoes what the runner did to let the test import the code."""
        sys.meta_path[:] = self.finders
        for name in aliases:
            while name:
                sys.modules.pop(name, None)
                if name in self.modules:
                    sys.modules[name] = self.modules[name]
                name = name.rpartition(".")[0]
        vars(builtins)["__claimcheck__"] = self.contents[0]["__claimcheck__"]

    def have_changed(self) -> bool:
        try:
            return self.holders != self.contents
        except Exception:
            return True  # Something new is there, and it cannot be compared.


class FaultsOnly(Channel):
    """Passes on only the results in which something went wrong. A mutant needs no others."""

    def queue(self, kind: str, body: Any) -> None:
        if kind != "ended" or "error" in body or "hindrances" in body:
            super().queue(kind, body)

    def send(self, kind: str, body: object) -> None:
        if kind != "started":
            super().send(kind, body)


class MutatedSnippet(Snippet):
    def __init__(self, channel: Channel, job: Any, code: list[CodeType], test: CodeType) -> None:
        super().__init__(channel, job)
        self.code, self.test = code, test

    def compile_code(self) -> list[CodeType]:
        return self.code

    def compile_test(self) -> CodeType:
        return self.test

    def watch_for_hindrances(self) -> None:
        """A process can be watched only once, so the batch does that."""


def run_mutants(first: Snippet) -> None:
    """`first` is not run. It lends the job, the compiled test and its watch for denials."""
    job, batch, channel = first.job, first.job["batch"], FaultsOnly(first.channel.descriptor)
    code, test = Code(batch["pieces"]), first.compile_test()
    first.watch_for_hindrances()
    for module in batch["libraries"]:
        __import__(module)
    if "unittest" in job["imports"]:
        from .with_unittest import disarm_main

        disarm_main()
    libraries = Libraries(job["imports"])
    # Each collection then looks only at what the last mutant made.
    gc.freeze()
    for mutant in batch["mutants"]:
        if not (pieces := code.with_mutant(mutant)):
            return
        libraries.forget(_run(MutatedSnippet(channel, job, pieces, test), first))
        channel.send("mutant_ended", None)
        gc.collect()
        if libraries.have_changed():
            return


def _run(snippet: Snippet, watched: Snippet) -> list[str]:
    """Returns the modules that stood for the code."""
    snippet.hindrances = snippet.results.hindrances = watched.hindrances
    watched.hindrances.of_set_up = []
    if test := snippet.load():
        snippet.run_top_level(test)
        run_plain_tests(snippet)
    return snippet.aliases.installed
