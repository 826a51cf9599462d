"""What to show a person about a set of items."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from math import log

import numpy as np

from openworld.discovery.neighbours import squared_distances

REPRESENTATIVES = 8
OUTSKIRTS = 0.2  # share of a group, farthest from its centre, that never represents it
WORDS = 5
MIN_WORD_SHARE = 0.2  # of the group's texts
MIN_WORD_LIFT = 3  # times as common as elsewhere
_WORD = re.compile(r"[^\W\d_]{2,}(?:'[^\W\d_]+)?")


def most_typical_first(vectors: np.ndarray) -> np.ndarray:
    return np.argsort(np.square(vectors - vectors.mean(0)).sum(1), kind="stable")


def spread(vectors: np.ndarray) -> list[int]:
    """Rows that show the core and then the breadth of items ordered most typical first."""
    inner = vectors[: max(REPRESENTATIVES, round(len(vectors) * (1 - OUTSKIRTS)))]
    inner = inner - inner[0]
    chosen, gaps = [0], np.full(len(inner), np.inf)
    while len(chosen) < min(REPRESENTATIVES, len(inner)):
        gaps = np.minimum(gaps, squared_distances(inner[chosen[-1:]], inner)[0])
        gaps[chosen] = -np.inf
        chosen.append(int(gaps.argmax()))
    return chosen


def word_shares(texts: Iterable[str]) -> dict[str, float]:
    """The share of the texts in which each word appears."""
    each = [set(_WORD.findall(text.casefold())) for text in texts]
    return {word: count / len(each) for word, count in Counter(word for words in each for word in words).items()}


def telling_words(texts: Sequence[str], elsewhere: dict[str, float]) -> list[str]:
    """Ranked by what each adds to the divergence of these texts from the rest."""
    lifts = {word: (share, share / (elsewhere.get(word, 0) + 0.01)) for word, share in word_shares(texts).items()}
    telling = {
        w: share * log(lift) for w, (share, lift) in lifts.items() if share >= MIN_WORD_SHARE and lift >= MIN_WORD_LIFT
    }
    return sorted(telling, key=lambda word: (-telling[word], word))[:WORDS]
