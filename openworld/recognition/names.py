"""What counts as a class name."""

import reprlib
from numbers import Integral, Real

import numpy as np

from openworld.errors import OpenWorldError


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
    try:
        return label.strip().encode().decode()
    except UnicodeEncodeError:
        raise OpenWorldError(f"{reprlib.repr(label)} is no class name; it is not valid Unicode") from None
