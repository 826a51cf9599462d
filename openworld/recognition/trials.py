"""How examples fared when left out of a block's solve, and which block would have had the last word on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openworld.recognition.kernel import Claims

CONTESTED = 0.7  # an item with a lower cost at home has over half of the sum there, and goes nowhere else


class Trials(NamedTuple):
    """One block's claims on some examples."""

    keys: np.ndarray
    claims: Claims


def outcomes(at_home: Sequence[Trials], abroad: Sequence[Trials], firsts: Sequence[int]) -> Claims:
    """The winning claim on each example, given each block's own and borrowed rows, and its first class's number.

    A fresh item that looks like another block's class is accepted there, so a left-out example must be too.
    Otherwise every mislabelled example would count as an alarm, and the threshold would let unknowns through.
    """
    (keys, claims), (rival_keys, rivals) = _joined(at_home, firsts), _joined(abroad, firsts)
    if not len(rival_keys):
        return claims
    order = np.lexsort((rivals.bids, rival_keys))
    rows = np.flatnonzero(claims.costs > CONTESTED)
    matches = order[rival_keys[order].searchsorted(keys[rows]).clip(max=len(order) - 1)]
    outbid = (rival_keys[matches] == keys[rows]) & (rivals.bids[matches] < claims.bids[rows])
    for ours, theirs in zip(claims, rivals, strict=True):
        ours[rows[outbid]] = theirs[matches[outbid]]
    return claims


def _joined(trials: Sequence[Trials], firsts: Sequence[int]) -> Trials:
    keys, claims = zip(*trials, strict=True)
    classes, *others = map(np.concatenate, zip(*claims, strict=True))
    return Trials(np.concatenate(keys), Claims(classes + np.repeat(firsts, [*map(len, keys)]), *others))
