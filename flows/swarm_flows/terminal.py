"""Users' text on a terminal."""

import re

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    r"""With control characters spelled out, since a terminal would obey them.

    >>> print(printable("x\x1b[2J"))
    x\x1b[2J
    """
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)
