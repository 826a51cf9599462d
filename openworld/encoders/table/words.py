"""Coordinates for categories and free text, with no vocabulary to outgrow."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from openworld.encoders.running import unit_length

MAX_CATEGORIES = 64  # the commonest get a coordinate each
CODE_WIDTH = 16  # any other, rare or never seen, gets a code made from its name
TEXT_WIDTH = 128

_WORD = re.compile(r"[^\W\d]{1,40}")  # digits in free text are mostly ids and amounts


def commonest_categories(words: Sequence[str]) -> tuple[str, ...]:
    counts = Counter(words)
    return tuple(sorted(counts, key=lambda word: (-counts[word], word))[:MAX_CATEGORIES])


def category_block(words: Sequence[str], categories: Sequence[str]) -> np.ndarray:
    """Unit rows; two different values are about equally far apart whether or not they were taught."""
    places = {category: place for place, category in enumerate(categories)}
    block = np.zeros((len(words), len(categories) + CODE_WIDTH), np.float32)
    for row, word in enumerate(words):
        if word in places:
            block[row, places[word]] = 1
        else:
            block[row, len(categories) :] = _code(word, CODE_WIDTH)
    return block


def text_block(texts: Sequence[str]) -> np.ndarray:
    """A random projection of each text's set of words: texts that share words are close."""
    block = np.zeros((len(texts), TEXT_WIDTH), np.float32)
    for row, text in enumerate(texts):
        for word in dict.fromkeys(_WORD.findall(text)):
            block[row] += _word_code(word)
    return unit_length(block)


def _code(word: str, width: int) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(word.encode()).digest(width // 8), np.uint8))
    return np.asarray((2.0 * bits - 1) / width**0.5, np.float32)


@lru_cache(maxsize=20_000)
def _word_code(word: str) -> np.ndarray:
    return _code(word, TEXT_WIDTH)
