"""One-class methods: they learn from "normal" alone. Each is imported on first use, since scikit-learn is slow to."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openworld.oneclass.deep_svdd import DeepSVDD
    from openworld.oneclass.goad import GOAD
    from openworld.oneclass.ocodm import OCODM

__all__ = ["GOAD", "OCODM", "DeepSVDD"]

_MODULES = {"DeepSVDD": "deep_svdd", "GOAD": "goad", "OCODM": "ocodm"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
