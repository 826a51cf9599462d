"""Small pieces of English that messages share."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def quoted(name: str) -> str:
    """On one line, and unable to turn the text around it. Unlike `repr`, it leaves joined emoji and Persian whole."""
    return "'" + _CONTROLS.sub(lambda found: repr(found[0])[1:-1], name) + "'"
