"""What the three methods share: scikit-learn's outlier interface, input checks, and saving without pickle."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import fields
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt, TypeAdapter, ValidationError
from safetensors import SafetensorError
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from openworld.errors import OpenWorldError
from openworld.parts import Part

Seed = int | np.random.RandomState | None
Arrays = dict[str, np.ndarray]
Sizes = Annotated[Sequence[PositiveInt], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Contamination = Annotated[float, Field(gt=0, le=0.5)]

# Sums of squares of anything smaller stay finite in float64.
_LARGEST_VALUE = 1e100
# The training item that sets the threshold must stay inside it, however its batch rounds its score.
_ROUNDING = 1e-9


class DetectorError(OpenWorldError, ValueError):
    """Bad input or a bad setting. It is a ValueError too, which scikit-learn's tools expect."""


class Detector(OutlierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Takes a table of shape (n, d), or images of shape (n, H, W) or (n, H, W, C), at any scale.

    Each method is a dataclass of its settings, which `fit` checks against their annotations.
    """

    random_state: Seed
    arrays_: Arrays

    @abstractmethod
    def _fit(self, items: np.ndarray, rng: np.random.Generator) -> None:
        """Sets `arrays_`, which is all that was learned, and `offset_`. Images arrive as (n, C, H, W)."""

    @abstractmethod
    def _strangeness(self, items: np.ndarray) -> np.ndarray:
        """The paper's score: higher is stranger."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learns from items that are all, or nearly all, normal. `y` is ignored."""
        self._check_settings()
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        items = self._validated(X, reset=True)
        self.item_shape_: tuple[int, ...] = items.shape[1:]
        self._fit(_channels_first(items), np.random.default_rng(seed))
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The negated score of the paper, so that higher is more normal, as everywhere in scikit-learn."""
        items = self._items_to_score(X)
        return -self._strangeness(items).astype(np.float64)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Negative for anomalies."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for normal items and -1 for anomalies."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def to_part(self) -> Part:
        check_is_fitted(self, "offset_")
        meta = {
            "detector": type(self).__name__,
            "settings": {name: _plain(value) for name, value in self.get_params().items()},
            "offset": self.offset_,
            "item_shape": self.item_shape_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
        }
        return Part(self.arrays_, meta)

    @classmethod
    def from_part(cls, part: Part) -> Self:
        if (found := part.meta.get("detector")) != cls.__name__:
            raise DetectorError(f"this holds {found or 'no detector'}, not {cls.__name__}")
        settings = part.meta["settings"].items()
        detector = cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in settings})
        detector.arrays_, detector.offset_ = dict(part.arrays), part.meta["offset"]
        detector.item_shape_ = tuple(part.meta["item_shape"])
        detector.n_features_in_ = detector.item_shape_[0]
        if names := part.meta["feature_names"]:
            detector.feature_names_in_ = np.array(names, object)
        return detector

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one safetensors file, which `load` reads without running any of it."""
        try:
            Path(path).write_bytes(self.to_part().to_bytes())
        except OSError as error:
            raise OpenWorldError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            return cls.from_part(Part.from_bytes(Path(path).read_bytes()))
        except OSError as error:
            raise OpenWorldError(f"cannot read {path}: {error.strerror}") from error
        except (SafetensorError, KeyError) as error:
            raise DetectorError(f"{path} is damaged or was not written by {cls.__name__}.save") from error

    def _check_settings(self) -> None:
        for setting in fields(self):
            value, annotation = getattr(self, setting.name), cast(Hashable, setting.type)
            try:
                _validator(annotation).validate_python(_plain(value), strict=True)
            except ValidationError as error:
                raise DetectorError(f"{setting.name}={value!r} is not valid: {error.errors()[0]['msg']}") from None

    def _set_offset(self, strangeness: np.ndarray, share_outside: float) -> None:
        """At most that share of the scores lies beyond the threshold, and at least that share on or beyond it."""
        if not np.isfinite(strangeness).all():
            raise DetectorError("training diverged; lower learning_rate")
        outside = min(math.floor(round(share_outside * len(strangeness), 6)), len(strangeness) - 1)
        edge = float(np.sort(strangeness)[-1 - outside])
        self.offset_: float = -edge - _ROUNDING * max(edge, 1)

    def _items_to_score(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "offset_")
        items = self._validated(X, reset=False)
        if items.shape[1:] != self.item_shape_:
            raise DetectorError(f"items have shape {items.shape[1:]}, but fit saw {self.item_shape_}; resize them")
        return _channels_first(items)

    def _validated(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        try:
            items: np.ndarray = validate_data(self, X, reset=reset, dtype=np.float64, allow_nd=True)
        except ValueError as error:
            raise DetectorError(" ".join(str(error).split())) from error
        if items.ndim > 4 or not items.size:
            raise DetectorError(f"X has shape {items.shape}; give (n, d), (n, H, W) or (n, H, W, C)")
        if max(items.max(), -items.min()) > _LARGEST_VALUE:
            raise DetectorError(f"X holds values beyond ±{_LARGEST_VALUE:g}; rescale it")
        return items


@cache
def _validator(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config={"arbitrary_types_allowed": True})


def _channels_first(items: np.ndarray) -> np.ndarray:
    return items if items.ndim == 2 else np.moveaxis(items.reshape(*items.shape[:3], -1), -1, 1)


def _plain(setting: Any) -> Any:
    """A setting as JSON. A RandomState has already been drawn from, so it could not repeat the fit anyway."""
    return None if isinstance(setting, np.random.RandomState) else np.asarray(setting).tolist()
