"""The examples that would look odd as fresh items. They show discovery where odd items of known classes belong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openworld.recognition.calibration import Calibration
from openworld.recognition.sample import ClassSample, Role


class OddExamples(NamedTuple):
    vectors: np.ndarray
    p_values: np.ndarray
    labels: np.ndarray
    sizes: dict[str, float]  # how many examples of each class they were picked from


NONE = OddExamples(np.empty((0, 0), np.float32), np.empty(0), np.empty(0, object), {})


def pick(
    classes: Sequence[ClassSample], calibration: Calibration, rate: float, at_most: float, limit: int
) -> OddExamples:
    """`classes` are in the calibration's order. Guessed labels are no evidence, and are left out."""
    p_values, owners = calibration.left_out_p_values(rate), calibration.left_out.owners
    evidence = calibration.left_out.roles != Role.INFERRED
    odd = np.flatnonzero(evidence & (p_values <= at_most))
    keys = np.concatenate([one.rows.keys for one in classes])[odd]
    # A class keeps its lowest keys, so it is their other bytes that make an even sample.
    rows = odd[np.argsort(keys.byteswap(), kind="stable")[:limit]]
    places = rows - owners.searchsorted(owners[rows])
    vectors = [
        classes[owner].rows.vectors[place] for owner, place in zip(owners[rows].tolist(), places.tolist(), strict=True)
    ]
    names = np.array([one.name for one in classes], object)
    sizes = np.bincount(owners, evidence) * min(1, limit / max(1, len(odd)))
    return OddExamples(
        np.array(vectors, np.float32).reshape(len(rows), classes[0].rows.vectors.shape[1]),
        p_values[rows],
        names[owners[rows]],
        dict(zip(names, sizes.tolist(), strict=True)),
    )
