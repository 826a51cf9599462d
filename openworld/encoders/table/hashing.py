"""Coordinates for categories and free text, with no vocabulary to outgrow."""

import re
from collections.abc import Sequence

import numpy as np

from openworld.encoders.running import unit_length
from openworld.encoders.text.words import code

CODE_WIDTH = 32  # for categories that are rare or were never seen
TEXT_WIDTH = 128
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han put no spaces between words

_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]{{1,40}}")  # digits in free text are mostly ids and amounts


def category_block(column: str, words: Sequence[str], categories: Sequence[str]) -> np.ndarray:
    """A coordinate for each category, then CODE_WIDTH for a code made from the name of any other.

    Rows have unit length, and two different values are about equally far apart whether or not they were taught.
    """
    places = {category: place for place, category in enumerate(categories)}
    block = np.zeros((len(words), len(categories) + CODE_WIDTH), np.float32)
    for row, word in enumerate(words):
        if word in places:
            block[row, places[word]] = 1
        else:
            block[row, len(categories) :] = code(f"{column}={word}", CODE_WIDTH)
    return block


def text_block(texts: Sequence[str]) -> np.ndarray:
    """A random projection of each text's set of words: texts that share words are close."""
    block = np.zeros((len(texts), TEXT_WIDTH), np.float32)
    for row, text in enumerate(texts):
        for word in dict.fromkeys(_WORD.findall(text)):
            block[row] += code(word, TEXT_WIDTH)
    return unit_length(block)
