"""The real projects that `mutate` and `pr` are timed on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fix:
    """One real change: these files as an earlier release has them, and then as the project does."""

    since: str
    # The first is the code, in which a function is later edited.
    files: tuple[str, ...]


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    # The folder or module that holds its code.
    source: str
    # The part of that to mutate.
    target: str
    packages: tuple[str, ...] = ("pytest==8.3.5",)
    fix: Fix | None = None
    # A small library's pytest settings are replaced, since some ask for coverage or doctests.
    is_small: bool = False
    # Test files that stop one of the tools, and so are taken from all of them.
    left_out: tuple[str, ...] = ()


def pins(names: str) -> tuple[str, ...]:
    return tuple(names.split())


PYJWT_PACKAGES = pins("pytest==8.4.2 cryptography==46.0.3")
PYJWT = Project("pyjwt", "2.12.1", "jwt", "jwt/api_jwt.py", PYJWT_PACKAGES)
OLDER_PYJWT = Project(
    "pyjwt",
    "2.10.1",
    "jwt",
    "jwt/api_jwt.py",
    PYJWT_PACKAGES,
    Fix("2.10.0", ("jwt/api_jwt.py", "tests/test_api_jwt.py")),
    # Two of its tests reach for the internet.
    left_out=("test_jwks_client.py",),
)
WERKZEUG = Project(
    "werkzeug",
    "3.1.8",
    "src/werkzeug",
    "src/werkzeug/datastructures/etag.py",
    pins(
        "pytest==9.0.2 pytest-timeout==2.4.0 markupsafe==3.0.3 cryptography==46.0.3 "
        "ephemeral-port-reserve==1.1.4 watchdog==6.0.0"
    ),
    Fix("3.1.7", ("src/werkzeug/sansio/utils.py", "tests/sansio/test_utils.py")),
)
STARLETTE = Project(
    "starlette",
    "0.47.3",
    "starlette",
    "starlette/config.py",
    pins(
        "pytest==8.4.1 anyio==4.9.0 trio==0.30.0 httpx==0.28.1 itsdangerous==2.2.0 "
        "jinja2==3.1.6 python-multipart==0.0.20 pyyaml==6.0.2"
    ),
    Fix("0.47.2", ("starlette/_utils.py", "tests/test__utils.py")),
    # One of its tests fails for root.
    left_out=("test_staticfiles.py",),
)
UVICORN = Project(
    "uvicorn",
    "0.32.1",
    "uvicorn",
    "uvicorn/middleware/proxy_headers.py",
    pins(
        "pytest==8.3.3 pytest-mock==3.14.0 anyio==3.7.1 click==8.4.2 h11==0.14.0 httpx==0.27.2 "
        "httptools==0.6.4 uvloop==0.19.0 watchfiles==0.22.0 watchgod==0.8.2 websockets==13.1 "
        "wsproto==1.2.0 a2wsgi==1.10.7 trustme==1.1.0 cryptography==43.0.1 "
        "python-dotenv==1.0.1 pyyaml==6.0.2"
    ),
    Fix(
        "0.32.0",
        (
            "uvicorn/protocols/http/h11_impl.py",
            "uvicorn/protocols/http/httptools_impl.py",
            "tests/protocols/test_http.py",
        ),
    ),
)
ATTRS = Project(
    "attrs",
    "25.3.0",
    "src/attr",
    "src/attr/_cmp.py",
    pins("pytest==8.3.5 hypothesis==6.130.0 cloudpickle==3.1.1 pympler==1.1"),
    Fix("25.2.0", ("src/attr/_make.py", "tests/test_hooks.py")),
    # One of its tests fails in this environment, and both peers need a green suite.
    left_out=("test_converters.py",),
)
PYPARSING = Project(
    "pyparsing",
    "3.2.3",
    "pyparsing",
    "pyparsing/actions.py",
    pins("pytest==8.3.5 jinja2==3.1.6 railroad-diagrams==3.0.1"),
    # The first needs matplotlib. The others would take the peers minutes to trace.
    left_out=("test_matplotlib_cases.py", "test_examples.py", "test_util.py"),
)


def small(
    name: str, version: str, source: str, target: str, others: str = "", left_out: str = ""
) -> Project:
    packages = pins(f"pytest==8.3.5 {others}")
    return Project(name, version, source, target, packages, is_small=True, left_out=pins(left_out))


SMALL = [
    small("cachetools", "5.5.2", "src/cachetools", "src/cachetools"),
    small("inflection", "0.5.1", "inflection", "inflection"),
    # mutmut runs the suite twice in one process, and this file fails then.
    small(
        "semver", "3.0.4", "src/semver", "src/semver/version.py", left_out="test_pysemver-cli.py"
    ),
    small("packaging", "24.2", "src/packaging", "src/packaging/utils.py", others="pretend"),
    # One file listens on a port, and the other fails if the project's path holds an f.
    small(
        "boltons",
        "24.1.0",
        "boltons",
        "boltons/iterutils.py",
        left_out="test_socketutils.py test_fileutils.py",
    ),
    small("more-itertools", "10.5.0", "more_itertools", "more_itertools/recipes.py"),
    small("parse", "1.20.2", "parse.py", "parse.py"),
    small("pygments", "2.18.0", "pygments", "pygments/modeline.py", others="wcag-contrast-ratio"),
]
TO_MUTATE = [PYJWT, WERKZEUG, STARLETTE, ATTRS, PYPARSING, *SMALL]
WITH_A_FIX = [OLDER_PYJWT, WERKZEUG, STARLETTE, UVICORN, ATTRS]
