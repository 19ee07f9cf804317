"""Stand-ins for names that only the fix defines, which fail where used, not where imported."""

from __future__ import annotations

import sys
from opcode import opmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

IMPORT_FROM = opmap["IMPORT_FROM"]
USES = (
    "call getitem setitem iter len contains bool int float index str format enter instancecheck "
    "neg eq ne lt le gt ge add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod"
)


class Missing(type):
    """Stand-ins are exception classes, so that `except`, `raises` and subclassing accept them."""

    def fail(cls, *_: object, **__: object) -> NoReturn:
        raise NameError(f"name {cls.__missing_name__!r} is not defined")

    def __getattr__(cls, name: str) -> NoReturn:
        # Collectors probe every global for private markers and for marks.
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        cls.fail()

    def __repr__(cls) -> str:
        return f"<missing name {cls.__missing_name__!r}>"

    def __hash__(cls) -> int:
        return id(cls)


for _use in USES.split():
    setattr(Missing, f"__{_use}__", Missing.fail)


def stand_in(name: str) -> type:
    return Missing(name, (Exception,), {"__missing_name__": name, "__test__": False})


def is_being_imported() -> bool:
    """Whether the caller's caller is a `from module import name` statement."""
    frame = sys._getframe(2)
    return frame.f_code.co_code[frame.f_lasti] == IMPORT_FROM
