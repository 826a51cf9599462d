"""What counts as a class name."""

import re
import reprlib
from numbers import Integral, Real

import numpy as np

from openworld.errors import OpenWorldError

LONGEST_NAME = 500  # anything longer is an item in the wrong column
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # PostgreSQL refuses NUL, and UTF-8 has no lone surrogates


def class_name(label: object) -> str:
    """Any trimmed text is a name. A whole number has one spelling, be it 3, 3.0 or "3"."""
    if isinstance(label, bool | np.bool_):
        return str(label)
    if isinstance(label, Integral):
        return str(int(label))
    if isinstance(label, Real) and np.isfinite(number := float(label)):
        return str(int(number)) if number.is_integer() else str(label)
    if not isinstance(label, str) or not label.strip():
        raise OpenWorldError(f"{reprlib.repr(label)} is no class name; give a whole number or text that is not empty")
    name = str(label).strip()
    if len(name) > LONGEST_NAME:
        raise OpenWorldError(
            f"{reprlib.repr(name)} is too long for a class name; the limit is {LONGEST_NAME} characters"
        )
    if _UNSTORABLE.search(name):
        raise OpenWorldError(f"{reprlib.repr(name)} is no class name; remove the NUL or the lone surrogate")
    return name
