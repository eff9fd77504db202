"""What a dataset may be called."""

import re

from bootfit.errors import SpecError

MAX_NAME_LENGTH = 200
_NO_ADDRESS = re.compile(r"(^|/)\.{0,2}(/|$)|/description$")


def check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise SpecError(f"The name {name!r:.80} must be at most {MAX_NAME_LENGTH} printable characters.")


def check_new_name(name: str) -> None:
    check_name(name)
    if _NO_ADDRESS.search(name):
        cause = f"The name {name!r:.80} could not be used in an address."
        raise SpecError(cause, hint="Leave out a last '/description', and any empty, '.' or '..' part.")
