"""How examples fared when left out of a block's solve, and which block would have had the last word on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Trials(NamedTuple):
    """An entry for each example, with its best class in one block."""

    keys: np.ndarray
    winners: np.ndarray
    costs: np.ndarray
    signs: np.ndarray


def joined(trials: Sequence[Trials], firsts: Sequence[int]) -> Trials:
    """Those of all blocks, with classes numbered through them."""
    keys, winners, costs, signs = map(np.concatenate, zip(*trials, strict=True))
    return Trials(keys, winners + np.repeat(firsts, [len(one.keys) for one in trials]), costs, signs)


def with_rivals(at_home: Trials, abroad: Trials) -> Trials:
    """A fresh item that looks like another block's class is accepted there, so a left-out example must be too.

    Otherwise every mislabelled example would count as an alarm, and the threshold would let unknowns through.
    """
    if not len(abroad.keys):
        return at_home
    order = np.lexsort((abroad.costs, abroad.keys))
    doubtful = np.flatnonzero(at_home.costs > abroad.costs.min())
    rivals = order[abroad.keys[order].searchsorted(at_home.keys[doubtful]).clip(max=len(order) - 1)]
    better = (abroad.keys[rivals] == at_home.keys[doubtful]) & (abroad.costs[rivals] < at_home.costs[doubtful])
    for ours, theirs in zip(at_home, abroad, strict=True):
        ours[doubtful[better]] = theirs[rivals[better]]
    return at_home
