"""Runs `manage.py test`, with test databases that no two runs share."""

from __future__ import annotations

import os
import runpy
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

from django.db import connections
from django.test.runner import DiscoverRunner

from ..driver import Driver
from .command import take_over

# PostgreSQL cuts a name at 63 bytes, and MySQL refuses more than 64.
LONGEST_STEM = 50


def run_django(driver: Driver, settings: dict[str, Any]) -> str:
    """Returns only if Django stops early, with what is known of the cause."""
    folder = os.path.abspath(settings["framework"]["folder"])
    databases = _Databases(f"{zlib.crc32(driver.files.top.encode()):08x}")
    driver.before_finishing = databases.destroy
    usual_init = DiscoverRunner.__init__

    def init(runner: Any, *arguments: object, **keywords: object) -> None:
        interception.stop()
        usual_init(runner, *arguments, **keywords)
        _run_in_one_process(runner)
        databases.manage(runner)

    def manage() -> None:
        os.chdir(folder)
        sys.path[0] = folder
        sys.argv[:] = ["manage.py", "test", *settings["arguments"]]
        runpy.run_path(os.path.join(folder, "manage.py"), run_name="__main__")

    interception = mock.patch.object(DiscoverRunner, "__init__", init)
    interception.start()
    return take_over(driver, settings, "manage.py test", manage, databases.create)


def _run_in_one_process(runner: Any) -> None:
    usual = runner.build_suite

    def build_suite(*arguments: object, **keywords: object) -> object:
        runner.parallel = 1
        return usual(*arguments, **keywords)

    runner.build_suite = build_suite


class _Databases:
    """Decides when the test databases are made.

    Django makes them before it runs the suite, and so before the process holds and forks. That
    suits SQLite in memory, of which each fork gets a copy. But forks would share a file or a
    server's database, and see what the last one left there. So each run makes those for itself,
    before its first test.
    """

    def __init__(self, session: str) -> None:
        self.session = session
        self.postponed: list[Callable[[], object]] = []
        self.tear_down: Callable[[], object] | None = None

    def manage(self, runner: Any) -> None:
        runner.setup_databases = partial(self._set_up, runner, runner.setup_databases)

    def create(self) -> None:
        for step in self.postponed:
            step()

    def destroy(self) -> None:
        tear_down, self.tear_down = self.tear_down, None
        if tear_down:
            tear_down()

    def _set_up(self, runner: Any, usual: Any, **keywords: Any) -> object:
        aliases = keywords.get("aliases", connections)
        if all(_is_in_memory(connections[alias]) for alias in aliases):
            return usual(**keywords)
        # A database that a killed run has left is replaced without asking.
        runner.interactive = runner.keepdb = False
        real_names = {alias: self._point_at_test_database(alias) for alias in connections}
        usual_checks, usual_tear_down = runner.run_checks, runner.teardown_databases

        def create() -> None:
            for alias, name in real_names.items():
                connections[alias].settings_dict["NAME"] = name
            self.tear_down = partial(usual_tear_down, usual(**keywords))

        def postpone_checks(*arguments: object, **keywords: object) -> None:
            self.postponed.append(partial(usual_checks, *arguments, **keywords))

        self.postponed.append(create)
        runner.run_checks = postpone_checks
        runner.teardown_databases = lambda *_, **__: self.destroy()
        return []

    def _point_at_test_database(self, alias: str) -> object:
        """Until it is made, a query must fail rather than reach the real one, named in return."""
        connection = connections[alias]
        connection.close()
        settings = connection.settings_dict
        if connection.vendor in ("postgresql", "mysql"):
            # Several sessions use the server at once.
            stem = connection.creation._get_test_db_name()[:LONGEST_STEM]
            settings["TEST"]["NAME"] = f"{stem}_{self.session}"
        real_name, settings["NAME"] = settings["NAME"], connection.creation._get_test_db_name()
        return real_name


def _is_in_memory(connection: Any) -> bool:
    if connection.vendor != "sqlite":
        # A project with no database gets a dummy.
        return bool(connection.settings_dict["ENGINE"] == "django.db.backends.dummy")
    creation = connection.creation
    return bool(creation.is_in_memory_db(creation._get_test_db_name()))
