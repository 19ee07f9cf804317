"""Runs one snippet: loads the code, runs the test's top level, then the tests that it defines."""

from __future__ import annotations

import _ast
import sys

from ..common.checks import Checks
from ..common.errors import describe, steps
from ..common.hindrances import Hindrances
from ..common.results import Results
from .aliases import Aliases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, ModuleType
    from typing import Any

    from ..common.channel import Channel
else:
    ModuleType = type(sys)

CODE_MODULE = "code_under_test"
CODE_FILE = "code_under_test.py"
TEST_FILE = "test_code.py"
TOP_LEVEL = "(top level)"
COROUTINE = 0x80
# The ways to reach the system with no `import` statement.
REACHING_BUILTINS = ("open", "__import__", "eval", "exec")
USER_FILES = {CODE_FILE: CODE_FILE, TEST_FILE: TEST_FILE}


class Snippet:
    def __init__(self, channel: Channel, job: dict[str, Any]) -> None:
        self.channel = channel
        self.job = job
        self.hindrances = Hindrances(channel, USER_FILES.get)
        self.results = Results(channel, Checks(USER_FILES.__contains__), self.hindrances)
        self.results.seen.update(job["skip"])
        self.module = sys.modules[CODE_MODULE] = ModuleType(CODE_MODULE)
        self.module.__file__ = CODE_FILE
        self.aliases = Aliases(job["aliases"], self.module, job["code_names"])
        self.definitions = {*job["definitions"]}
        self.lines_run: set[int] = set()
        self.failed_by_hand: BaseException | None = None

    def load(self) -> CodeType | None:
        """Loads the code and compiles the test, or reports which of the two cannot be."""
        job = self.job
        source = TEST_FILE
        try:
            test = self.compile_test()
            source = CODE_FILE
            pieces = self.compile_code()
            if job["called_by_hand"]:
                self.results.checks.watch = self._watch  # type: ignore[attr-defined]
            if job["trace"]:
                self._trace()
            if job["imports"]:
                self._publish_sources()
            self.aliases.install(hide_real_modules=False)
            self.watch_for_hindrances()
            # Loggers and pickles go by the name that the test knows the code under.
            self.module.__name__ = next(iter(self.aliases.installed), CODE_MODULE)
            for piece in pieces:
                exec(piece, vars(self.module))
        except BaseException as error:
            facts = {"file": source, "error": describe(error, USER_FILES.get)}
            facts["hindrances"] = self.hindrances.take(has_failed=True)
            self.channel.queue("unloadable", facts)
            return None
        self.hindrances.keep_for_all_tests()
        return test

    def run_top_level(self, test: CodeType) -> None:
        self.results.begin(TOP_LEVEL)
        try:
            code = self.module
            self.aliases.install(hide_real_modules=True)
            if self.job["imports"] or self.job["definitions"]:
                sys.meta_path.append(self.aliases)  # type: ignore[arg-type]
            if self.aliases.installed:
                self.module = ModuleType("__main__")
                vars(self.module).update(vars(code))
            vars(self.module).update(__name__="__main__", __file__=TEST_FILE)
            sys.modules["__main__"] = self.module
            if "unittest" in self.job["imports"]:
                from .with_unittest import watching_cases

                with watching_cases(self.results):
                    exec(test, vars(self.module))
            else:
                exec(test, vars(self.module))
        except BaseException as error:
            if not _is_own_clean_exit(error):
                self.results.settle(error)
                self.results.note(from_test=error is self.failed_by_hand)
        self.results.end()

    def is_own_test(self, name: str, value: object) -> bool:
        """Whether a global is the test's, and not a helper or something of the code's."""
        if name in self.job["helpers"]:
            return False
        if name in self.definitions:
            return callable(value)
        code = getattr(value, "__code__", None) if callable(value) else None
        if code is not None:
            return (
                name.startswith("test_") and code.co_filename == TEST_FILE and not code.co_argcount
            )
        return isinstance(value, type) and value.__module__ == "__main__"

    def is_done(self) -> bool:
        """Whether the remaining tests are not wanted."""
        return self.results.has_failure and bool(self.job["stop_at_failure"])

    def compile_code(self) -> list[CodeType]:
        return [compile(self.job["code"], CODE_FILE, "exec", dont_inherit=True)]

    def compile_test(self) -> CodeType:
        source, watched = self.job["test"], self.job["called_by_hand"]
        if watched:
            # A decorator is added to the tree, because in the text it would move the lines.
            source = compile(source, TEST_FILE, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
            self._decorate(source, {line: test for test, line in watched})
        return compile(source, TEST_FILE, "exec", dont_inherit=True)

    def _decorate(self, node: Any, watched: dict[int, str]) -> None:
        if isinstance(node, (_ast.FunctionDef, _ast.AsyncFunctionDef)):
            if node.lineno in watched:
                call = "\n" * (node.lineno - 1) + f"__claimcheck__.watch({watched[node.lineno]!r})"
                tree: Any = compile(call, TEST_FILE, "eval", _ast.PyCF_ONLY_AST)
                node.decorator_list.append(tree.body)
            return
        for block in ("body", "orelse", "handlers", "finalbody"):
            for child in getattr(node, block, ()):
                self._decorate(child, watched)

    def _watch(self, test: str) -> Callable[[Any], Any]:
        """A decorator that records a test's result when the top level calls it."""
        from functools import wraps

        def decorate(function: Any) -> Any:
            def call(*arguments: object, **keywords: object) -> object:
                with _CallByHand(self, test):
                    return function(*arguments, **keywords)

            async def call_async(*arguments: object, **keywords: object) -> object:
                with _CallByHand(self, test):
                    return await function(*arguments, **keywords)

            return wraps(function)(call_async if function.__code__.co_flags & COROUTINE else call)

        return decorate

    def watch_for_hindrances(self) -> None:
        """Most snippets cannot ask the system for anything, and are spared the cost of watching."""
        imports = [name for name in self.job["imports"] if name not in self.aliases.installed]
        sources = self.job["code"] + self.job["test"]
        if imports or any(word in sources for word in REACHING_BUILTINS):
            from ..common.denials import watch_for_denials

            watch_for_denials(self.hindrances.denied)
        if "signal" in imports or "os" in imports:
            from ..common.signals import watch_for_signals

            watch_for_signals(self.hindrances.signal_sent)

    def _publish_sources(self) -> None:
        """Lets `inspect` and `traceback` find the lines, though no file holds them."""
        if "linecache" in sys.modules or {"inspect", "traceback"} & {*self.job["imports"]}:
            import linecache

            for file, source in (CODE_FILE, self.job["code"]), (TEST_FILE, self.job["plain_test"]):
                linecache.cache[file] = (len(source), None, source.splitlines(True), file)

    def _trace(self) -> None:
        import threading

        def on_event(frame: FrameType, event: str, _: object) -> Any:
            if frame.f_code.co_filename != CODE_FILE:
                return None
            if event == "line":
                self.lines_run.add(frame.f_lineno)
            return on_event

        threading.settrace(on_event)
        sys.settrace(on_event)


class _CallByHand:
    def __init__(self, snippet: Snippet, test: str) -> None:
        self.snippet = snippet
        self.test = test
        running = snippet.results.running
        self.counts = len(running) == 1 and running[0]["id"] == TOP_LEVEL

    def __enter__(self) -> None:
        if self.counts:
            self.snippet.results.begin(self.test)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self.counts:
            if error is not None:
                self.snippet.failed_by_hand = error
                self.snippet.results.settle(error)
            self.snippet.results.end()


def _is_own_clean_exit(error: BaseException) -> bool:
    """`exit(0)` in the test ends it. In the code, it cuts the test short."""
    files = [step.tb_frame.f_code.co_filename for step in steps(error)]
    return isinstance(error, SystemExit) and not error.code and CODE_FILE not in files


def run_plain_tests(snippet: Snippet) -> None:
    results, namespace = snippet.results, vars(snippet.module)
    own = {name: value for name, value in [*namespace.items()] if snippet.is_own_test(name, value)}
    for name, function in own.items():
        if snippet.is_done():
            return
        if name.startswith("test") and name not in results.seen and not isinstance(function, type):
            results.begin(name)
            try:
                if hasattr(returned := function(), "__await__"):
                    import asyncio

                    asyncio.run(returned)
            except BaseException as error:
                results.settle(error)
            results.end()
    if "unittest" in sys.modules and any(isinstance(value, type) for value in own.values()):
        from .with_unittest import run_cases

        run_cases(own.values(), results)
